//! Stores the match details and events that services send.

use super::Verdict;
use crate::store::sql::{Sql, parse_column};
use muster_model::{JsonObject, MatchId, MatchRole, Refusal, ServiceCaller, StoredEvent, UserKey};

impl Sql<'_> {
    /// Merges `patch` into the details of a match with no players. Returns whether it has any.
    pub fn amend_match(
        self,
        id: MatchId,
        agent: ServiceCaller,
        patch: &JsonObject,
    ) -> Verdict<bool> {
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
            Some((details, is_host, false)) => agent.amend(is_host, &details, patch),
        };
        if let Ok(details) = &merged {
            self.run("UPDATE matches SET details = ? WHERE id = ?", (details.text(), id.number()))?;
        }
        Ok(merged.map(|_| false))
    }

    /// Stores all events or none. An event that names no user is about the caller.
    pub fn save_events(
        self,
        agent: Option<ServiceCaller>,
        events: &[(StoredEvent, Option<UserKey>)],
    ) -> Verdict<()> {
        let mut resolved = Vec::new();
        for (event, about) in events {
            match self.resolve_event(agent, event, about.as_ref())? {
                Ok(event) => resolved.push(event),
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        resolved.iter().try_for_each(|event| self.save_event(event)).map(Ok)
    }

    fn resolve_event(
        self,
        agent: Option<ServiceCaller>,
        event: &StoredEvent,
        about: Option<&UserKey>,
    ) -> Verdict<StoredEvent> {
        let (own, mut role) = (agent.map(|agent| agent.user), None);
        if let Some((id, _)) = event.moment {
            let sql = "SELECT host_id IS NOT DISTINCT FROM ?3,
                           EXISTS (SELECT 1 FROM match_players WHERE match_id = id AND user_id = ?3)
                       FROM matches WHERE id = ?1 AND uuid = ?2";
            role = self.first(sql, (id.number(), id.0, own.map(|id| id.0)), |row| {
                Ok(MatchRole { is_host: row.get(0)?, is_player: row.get(1)? })
            })?;
            if role.is_none() {
                return Ok(Err(Refusal::NotYourMatch));
            }
        }
        let user = match about {
            Some(key) => self.person(key)?.map(|person| person.id),
            None => own,
        };
        Ok(ServiceCaller::check_event_subject(agent, user, role)
            .map(|()| StoredEvent { user, ..event.clone() }))
    }
}
