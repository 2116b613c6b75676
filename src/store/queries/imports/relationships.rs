//! Imports friends and ignores. Repeating an import changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::store::queries::accounts::read_id;
use crate::store::sql::{Result, Sql};
use muster_model::{
    Friendship, Ignore, ImportedRelationship, Relation, RelationshipKind, RowProblem, Rows, UserId,
};

/// One direction of a relationship.
pub(super) struct Bond<'a> {
    row: u32,
    user: UserId,
    other: UserId,
    kind: &'a RelationshipKind,
}

impl Sql<'_> {
    pub(super) fn check_relationships<'a>(
        self,
        rows: &'a Rows<ImportedRelationship>,
        problems: &mut Vec<RowProblem>,
    ) -> Result<Vec<Bond<'a>>> {
        let users = self.people_named(rows.iter().map(|(_, own)| &own.name))?;
        let others = self.people_named(rows.iter().map(|(_, own)| &own.other))?;
        let mut bonds = Vec::new();
        for (&(row, ImportedRelationship { ref kind, .. }), pair) in
            rows.iter().zip(users.into_iter().zip(others))
        {
            match pair {
                (Err(problem), _) | (_, Err(problem)) => problems.push(RowProblem { row, problem }),
                (Ok(user), Ok(other)) if user.id == other.id => {
                    let problem = "both names are of one account".to_owned();
                    problems.push(RowProblem { row, problem });
                }
                (Ok(user), Ok(other)) => {
                    bonds.push(Bond { row, user: user.id, other: other.id, kind });
                    if matches!(kind, RelationshipKind::Friend) {
                        bonds.push(Bond { row, user: other.id, other: user.id, kind });
                    }
                }
            }
        }
        self.check_bond_counts(&bonds, problems)?;
        Ok(bonds)
    }

    /// Names the last row of each user who would have too many.
    fn check_bond_counts(self, bonds: &[Bond], problems: &mut Vec<RowProblem>) -> Result<()> {
        let mut by_user = BTreeMap::<UserId, (u32, BTreeSet<UserId>)>::new();
        for bond in bonds {
            let (last_row, others) = by_user.entry(bond.user).or_default();
            *last_row = bond.row;
            others.insert(bond.other);
        }
        let (sql, limit) = ("SELECT count(*) FROM bonds WHERE user_id = ?", Relation::PER_USER_MAX);
        let counts =
            self.first_of_each(sql, by_user.keys().map(|user| [user.0]), |row| row.get(0))?;
        for ((user, (row, mut others)), stored) in by_user.into_iter().zip(counts) {
            if others.len() as u32 + stored.unwrap_or(0_u32) > limit {
                let sql = "SELECT other_id FROM bonds WHERE user_id = ?";
                others.extend(self.all(sql, [user.0], read_id)?);
            }
            if others.len() as u32 > limit {
                let problem = format!("account {user} would have over {limit} friends and ignores");
                problems.push(RowProblem { row, problem });
            }
        }
        Ok(())
    }

    /// Returns each user who now ignores another, with that other.
    pub(super) fn write_relationships(self, bonds: Vec<Bond>) -> Result<Vec<(UserId, UserId)>> {
        let mut ignores = Vec::new();
        for Bond { user, other, kind, .. } in bonds {
            match kind {
                RelationshipKind::Friend => self.run(
                    "INSERT INTO bonds (user_id, other_id, friendship, is_ignoring) VALUES (?1, ?2, ?3, 0)
                     ON CONFLICT (user_id, other_id) DO UPDATE SET friendship = ?3",
                    (user.0, other.0, Friendship::Friends as u8),
                )?,
                RelationshipKind::Ignore(Ignore { level, reason }) => {
                    ignores.push((user, other));
                    self.run(
                        "INSERT INTO bonds (user_id, other_id, friendship, is_ignoring, ignore_level, ignore_reason)
                         VALUES (?1, ?2, 0, 1, ?3, ?4) ON CONFLICT (user_id, other_id)
                         DO UPDATE SET is_ignoring = 1, ignore_level = ?3, ignore_reason = ?4",
                        (user.0, other.0, *level as u8, reason),
                    )?
                }
            }
        }
        Ok(ignores)
    }
}
