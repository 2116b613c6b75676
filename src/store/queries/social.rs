//! Queries on friends, ignores and offline mail.

use std::sync::Arc;

use super::Verdict;
use super::accounts::{read_id, read_person};
use crate::store::sql::{Result, Row, Sql};
use muster_model::{
    Friendship, Identity, Ignore, IgnoreLevel, Mail, Message, Person, Refusal, Relation,
    RelationAction, RelationChange, RelationshipKind, Relationships, Timestamp, UserId,
};

const PAIRS_PER_PAGE: u32 = 1000;
const RELATION: &str = "friendship, is_ignoring, ignore_level, ignore_reason";

/// Reads a relation's four columns, starting at `first_column`.
fn read_relation(row: &Row, first_column: usize) -> Result<Relation> {
    let stored: u8 = row.get(first_column)?;
    let known =
        [Friendship::Requested, Friendship::Friends].into_iter().find(|&kind| kind as u8 == stored);
    let (is_ignoring, stored): (bool, u8) =
        (row.get(first_column + 1)?, row.get(first_column + 2)?);
    let level =
        [IgnoreLevel::Avoid, IgnoreLevel::Block].into_iter().find(|&own| own as u8 == stored);
    let ignore = Ignore { level: level.unwrap_or_default(), reason: row.get(first_column + 3)? };
    Ok(Relation { friendship: known.unwrap_or_default(), ignore: is_ignoring.then_some(ignore) })
}

impl Sql<'_> {
    pub fn ignored(self, user: UserId) -> Result<Vec<UserId>> {
        self.all(
            "SELECT other_id FROM bonds WHERE user_id = ? AND is_ignoring = 1 ORDER BY other_id",
            [user.0],
            read_id,
        )
    }

    pub fn relationships(self, user: UserId) -> Result<Relationships> {
        let incoming = self.all(
            "SELECT id, uuid, name FROM bonds JOIN accounts ON id = user_id
             WHERE other_id = ? AND friendship = ? ORDER BY user_id",
            (user.0, Friendship::Requested as u8),
            read_person,
        )?;
        let bonds = self.all(
            &format!(
                "SELECT id, uuid, name, {RELATION} FROM bonds JOIN accounts ON id = other_id
             WHERE user_id = ? ORDER BY other_id"
            ),
            [user.0],
            |row| Ok((read_person(row)?, read_relation(row, 3)?)),
        )?;
        let those = |is_chosen: fn(&Relation) -> bool| {
            bonds
                .iter()
                .filter(|(_, relation)| is_chosen(relation))
                .map(|(person, _)| person.clone())
                .collect()
        };
        Ok(Relationships {
            friends: those(|relation| relation.friendship == Friendship::Friends),
            outgoing: those(|relation| relation.friendship == Friendship::Requested),
            ignored: bonds
                .into_iter()
                .filter_map(|(person, relation)| Some((person, relation.ignore?)))
                .collect(),
            incoming,
        })
    }

    /// A friendship comes once, from the account with the lower id.
    pub fn relationships_after(
        self,
        (user, other): (u32, u32),
    ) -> Result<Vec<(Person, Person, Vec<RelationshipKind>)>> {
        let sql = format!(
            "SELECT own.id, own.uuid, own.name, other.id, other.uuid, other.name, {RELATION}
             FROM bonds JOIN accounts AS own ON own.id = user_id JOIN accounts AS other ON other.id = other_id
             WHERE (user_id, other_id) > (?, ?) ORDER BY user_id, other_id LIMIT ?"
        );
        self.all(&sql, (user, other, PAIRS_PER_PAGE), |row| {
            let (user, relation) = (read_person(row)?, read_relation(row, 6)?);
            let other = Identity { id: UserId(row.get(3)?), uuid: row.get(4)?, name: row.get(5)? };
            let is_friend = relation.friendship == Friendship::Friends && user.id < other.id;
            let kinds = [
                is_friend.then_some(RelationshipKind::Friend),
                relation.ignore.map(RelationshipKind::Ignore),
            ];
            Ok((user, Arc::new(other), kinds.into_iter().flatten().collect()))
        })
    }

    pub fn relate(
        self,
        user: UserId,
        other: UserId,
        action: RelationAction,
        reason: Option<&str>,
    ) -> Verdict<Box<RelationChange>> {
        let before = [self.relation(user, other)?, self.relation(other, user)?];
        let [mut own, mut others] = before.clone();
        let action = match action.apply(&mut own, &mut others, reason) {
            Ok(action) => action,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let limit = i64::from(Relation::PER_USER_MAX);
        let is_new = before[0] == Relation::default() && own != before[0];
        let is_new_request =
            own.friendship == Friendship::Requested && before[0].friendship != own.friendship;
        let requests = "SELECT count(*) FROM bonds WHERE other_id = ? AND friendship = ?";
        if is_new && self.number("SELECT count(*) FROM bonds WHERE user_id = ?", [user.0])? >= limit
            || is_new_request
                && self.number(requests, (other.0, Friendship::Requested as u8))? >= limit
        {
            return Ok(Err(Refusal::TooMany));
        }
        let has_changed = [&own, &others] != before.each_ref();
        let concerns_both =
            [own.friendship, others.friendship] != before.map(|relation| relation.friendship);
        if has_changed {
            self.set_relation(user, other, own)?;
            self.set_relation(other, user, others)?;
        }
        Ok(Ok(Box::new(RelationChange {
            action,
            own: has_changed.then(|| self.relationships(user)).transpose()?,
            other: concerns_both.then(|| self.relationships(other)).transpose()?,
        })))
    }

    fn relation(self, user: UserId, other: UserId) -> Result<Relation> {
        let sql = format!("SELECT {RELATION} FROM bonds WHERE user_id = ? AND other_id = ?");
        Ok(self.first(&sql, [user.0, other.0], |row| read_relation(row, 0))?.unwrap_or_default())
    }

    fn set_relation(self, user: UserId, other: UserId, relation: Relation) -> Result<()> {
        if relation == Relation::default() {
            return self
                .run("DELETE FROM bonds WHERE user_id = ? AND other_id = ?", [user.0, other.0]);
        }
        let (is_ignoring, Ignore { level, reason }) =
            (relation.ignore.is_some(), relation.ignore.unwrap_or_default());
        self.run(
            "INSERT INTO bonds (user_id, other_id, friendship, is_ignoring, ignore_level, ignore_reason)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (user_id, other_id)
             DO UPDATE SET friendship = ?3, is_ignoring = ?4, ignore_level = ?5, ignore_reason = ?6",
            (user.0, other.0, relation.friendship as u8, is_ignoring, level as u8, reason),
        )
    }

    pub fn store_mail(
        self,
        to: UserId,
        Message { sender, text, is_action, sent_at }: &Message,
    ) -> Result<bool> {
        if self.relation(to, sender.id)?.ignore.is_some() {
            return Ok(true);
        }
        let kept = self.change(
            "INSERT INTO mail (recipient_id, sender_id, text, is_action, sent_at) SELECT ?1, ?2, ?3, ?4, ?5
             WHERE (SELECT count(*) < ?6 AND count(*) FILTER (WHERE sender_id = ?2) < ?7
                        AND coalesce(sum(octet_length(text)), 0) < ?8
                        AND coalesce(sum(octet_length(text)) FILTER (WHERE sender_id = ?2), 0) < ?9
                    FROM mail WHERE recipient_id = ?1)",
            (to.0, sender.id.0, text, is_action, sent_at.0, Mail::PER_RECIPIENT_MAX, Mail::PER_PAIR_MAX, Mail::BYTES_PER_RECIPIENT_MAX, Mail::BYTES_PER_PAIR_MAX),
        )?;
        Ok(kept > 0)
    }

    pub fn mail(self, user: UserId) -> Result<Vec<Mail>> {
        let sql = "SELECT accounts.id, uuid, name, mail.id, text, is_action, sent_at
                   FROM mail JOIN accounts ON accounts.id = sender_id WHERE recipient_id = ? ORDER BY mail.id";
        self.all(sql, [user.0], |row| {
            let (sender, sent_at) = (read_person(row)?, Timestamp(row.get(6)?));
            Ok(Mail {
                id: row.get(3)?,
                message: Message { sender, text: row.get(4)?, is_action: row.get(5)?, sent_at },
            })
        })
    }

    pub fn delete_mail(self, user: UserId, through: i64) -> Result<()> {
        self.run("DELETE FROM mail WHERE recipient_id = ? AND id <= ?", (user.0, through))
    }
}
