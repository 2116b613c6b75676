//! What programs store about matches and events.

use super::Verdict;
use super::sql::{Sql, parse_column};
use crate::domain::{Agent, Json, MatchId, Refusal, StoredEvent, UserId, UserKey, merge_details};

impl Sql<'_> {
    /// Changes only a match that has no players. Returns whether it has any.
    pub fn amend_match(self, id: MatchId, agent: Agent, patch: &Json) -> Verdict<bool> {
        let sql = "SELECT coalesce(details, '{}'), host_id IS NOT DISTINCT FROM ?3,
                       EXISTS (SELECT 1 FROM match_players WHERE match_id = id)
                   FROM matches WHERE id = ?1 AND uuid = ?2";
        let found = self.first(sql, (id.number(), id.0, agent.user.0), |row| {
            Ok((
                parse_column(row, 0, |text| serde_json::from_str(text))?,
                row.get::<bool>(1)?,
                row.get(2)?,
            ))
        })?;
        let merged = match found {
            None => Err(Refusal::UnknownMatch),
            Some((_, _, true)) => return Ok(Ok(true)),
            Some((details, is_host, false)) if is_host || agent.is_service => {
                merge_details(details, patch)
            }
            Some(_) => Err(Refusal::NotYourMatch),
        };
        if let Ok(details) = &merged {
            let text = serde_json::Value::from(details.clone()).to_string();
            self.run("UPDATE matches SET details = ? WHERE id = ?", (text, id.number()))?;
        }
        Ok(merged.map(|_| false))
    }

    /// All or none. Each event comes with the user that it is about, unless that is the agent.
    pub fn save_events(
        self,
        agent: Option<Agent>,
        events: &[(StoredEvent, Option<UserKey>)],
    ) -> Verdict<()> {
        let mut resolved = Vec::new();
        for (event, about) in events {
            let (own, mut may_name_others) =
                agent.map(|agent| (agent.user, agent.is_service)).unzip();
            if let Some((id, _)) = event.moment {
                let sql = "SELECT host_id IS NOT DISTINCT FROM ?3,
                               EXISTS (SELECT 1 FROM match_players WHERE match_id = id AND user_id = ?3)
                           FROM matches WHERE id = ?1 AND uuid = ?2";
                let ties = self.first(sql, (id.number(), id.0, own.map(|id| id.0)), |row| {
                    Ok((row.get(0)?, row.get(1)?))
                })?;
                match (ties, may_name_others) {
                    (Some((true, _)), _) | (Some(_), Some(true)) => may_name_others = Some(true),
                    (Some((false, true)), _) => {}
                    _ => return Ok(Err(Refusal::NotYourMatch)),
                }
            }
            let user: Option<UserId> = match about {
                Some(key) => self.person(key)?.map(|person| person.id),
                None => own,
            };
            if user != own && (user.is_none() || may_name_others != Some(true)) {
                return Ok(Err(Refusal::NoUser));
            }
            resolved.push(StoredEvent { user, ..event.clone() });
        }
        resolved.iter().try_for_each(|event| self.save_event(event)).map(Ok)
    }
}
