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
    /// Nobody can log in to it.
    CreatePlaceholder {
        name: String,
        uuid: Option<Uuid>,
    },
    /// The record of a match that is played elsewhere. It has no players, and so rates nobody.
    CreateMatch(Game, JsonObject),
    /// For a match that was played here, only the outcome is taken, as a report.
    UpdateMatch {
        id: MatchId,
        details: JsonObject,
        outcome: Option<MatchOutcome>,
    },
    Record(EventBatch),
}

/// Who asks the store for something about a match.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Agent {
    pub user: UserId,
    pub is_service: bool,
}

/// What an agent has to do with a match.
#[derive(Clone, Copy, Debug)]
pub struct Ties {
    pub is_host: bool,
    pub is_player: bool,
}

impl Agent {
    /// For a match that is played elsewhere.
    pub fn amend(
        self,
        is_host: bool,
        details: &JsonObject,
        patch: &JsonObject,
    ) -> Result<JsonObject, Refusal> {
        Refusal::NotYourMatch.unless(is_host || self.is_service)?;
        merge_details(details, patch)
    }

    /// Whether an event may be about that user. `ties` are with its match, if it has one. There a
    /// player may tell only of themself, and a stranger of nothing.
    pub fn may_tell_of(
        agent: Option<Self>,
        user: Option<UserId>,
        ties: Option<Ties>,
    ) -> Result<(), Refusal> {
        let is_in_charge =
            agent.is_some_and(|agent| agent.is_service) || ties.is_some_and(|ties| ties.is_host);
        Refusal::NotYourMatch.unless(is_in_charge || ties.is_none_or(|ties| ties.is_player))?;
        Refusal::NoUser
            .unless(user == agent.map(|agent| agent.user) || is_in_charge && user.is_some())
    }
}

pub fn merge_details(details: &JsonObject, patch: &JsonObject) -> Result<JsonObject, Refusal> {
    let details = details.merged(patch);
    Refusal::TooLarge.unless(json_bytes(&details) <= DETAILS_BYTES_MAX).map(|()| details)
}
