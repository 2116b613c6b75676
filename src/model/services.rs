//! What a program may do with only a token, without logging in.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::client::Game;
use crate::ids::{MatchId, UserId};
use crate::json::{JsonObject, json_bytes};
use crate::refusal::Refusal;
use crate::results::MatchOutcome;
use crate::telemetry::EventBatch;

const DETAILS_BYTES_MAX: usize = 8192;

#[derive(Debug, Serialize, Deserialize)]
pub enum ServiceCommand {
    CheckToken,
    /// Creates an account that nobody can log in to.
    CreatePlaceholder {
        name: String,
        uuid: Option<Uuid>,
    },
    /// Records a match that is played elsewhere. It has no players, and so rates nobody.
    CreateMatch(Game, JsonObject),
    /// If the match has players, `details` is ignored and `outcome` counts as a report.
    UpdateMatch {
        id: MatchId,
        details: JsonObject,
        outcome: Option<MatchOutcome>,
    },
    Record(EventBatch),
}

/// The account behind a service command's token.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ServiceCaller {
    pub user: UserId,
    pub is_service: bool,
}

/// A caller's role in a match.
#[derive(Clone, Copy, Debug)]
pub struct MatchRole {
    pub is_host: bool,
    pub is_player: bool,
}

impl ServiceCaller {
    /// Merges `patch` into the details of a match played elsewhere. Needs its host or a service.
    pub fn amend(
        self,
        is_host: bool,
        details: &JsonObject,
        patch: &JsonObject,
    ) -> Result<JsonObject, Refusal> {
        Refusal::NotYourMatch.unless(is_host || self.is_service)?;
        merge_details(details, patch)
    }

    /// Checks that the caller may record an event about `user`. Only a service or the match's host
    /// may name another user, and only a service may record in a match that it has no role in.
    pub fn check_event_subject(
        agent: Option<Self>,
        user: Option<UserId>,
        role: Option<MatchRole>,
    ) -> Result<(), Refusal> {
        let is_in_charge =
            agent.is_some_and(|agent| agent.is_service) || role.is_some_and(|role| role.is_host);
        Refusal::NotYourMatch.unless(is_in_charge || role.is_none_or(|role| role.is_player))?;
        Refusal::NoUser
            .unless(user == agent.map(|agent| agent.user) || is_in_charge && user.is_some())
    }
}

pub fn merge_details(details: &JsonObject, patch: &JsonObject) -> Result<JsonObject, Refusal> {
    let details = details.merged(patch);
    Refusal::TooLarge.unless(json_bytes(&details) <= DETAILS_BYTES_MAX).map(|()| details)
}
