//! What a program may do with only a token, and so without being present.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::accounts::Role;
use super::credentials::Secret;
use super::ids::{MatchId, UserId};
use super::input::Caller;
use super::lobbies::MatchRecord;
use super::output::Reply;
use super::records::{Account, Request};
use super::refusal::Refusal;
use super::results::{MatchKey, MatchOutcome};
use super::rules::Game;
use super::telemetry::EventBatch;
use super::world::{DONE, Outcome, World};
use super::{JsonObject, json_bytes};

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
    CreateMatch(JsonObject),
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

fn merge_details(details: &JsonObject, patch: &JsonObject) -> Result<JsonObject, Refusal> {
    let details = details.merged(patch);
    Refusal::TooLarge.unless(json_bytes(&details) <= DETAILS_BYTES_MAX).map(|()| details)
}

impl World {
    pub(super) fn run_service(
        &mut self,
        from: Caller,
        token: &Secret,
        command: ServiceCommand,
    ) -> Outcome {
        self.check_token(from, token, move |world, account: Account| {
            account.check_ban(world.clock).or(Err(Refusal::BadToken))?;
            let agent =
                Agent { user: account.person.id, is_service: account.roles.has(Role::Service) };
            let is_result = matches!(command, ServiceCommand::UpdateMatch { outcome: Some(_), .. });
            let is_solvent = world.bill_account(from, account.person.id, account.roles);
            Refusal::TooManyAttempts.unless(is_solvent || is_result && agent.is_service)?;
            match command {
                ServiceCommand::CheckToken => DONE,
                ServiceCommand::CreatePlaceholder { name, uuid } => {
                    world.create_placeholder(from, name, uuid)
                }
                ServiceCommand::CreateMatch(details) => {
                    world.create_outside_match(from, agent, &details)
                }
                ServiceCommand::UpdateMatch { id, details, outcome } => world.ask(
                    from,
                    Request::AmendMatch { id, agent, details },
                    move |world, has_players: Result<bool, Refusal>| {
                        if !has_players? {
                            return DONE;
                        }
                        world.report(
                            from,
                            agent.user,
                            MatchKey::Id(id),
                            outcome.ok_or(Refusal::NoChanges)?.into(),
                        )
                    },
                ),
                ServiceCommand::Record(batch) => world.record_batch(from, Some(agent), batch),
            }
        })
    }

    fn create_outside_match(
        &mut self,
        from: Caller,
        agent: Agent,
        details: &JsonObject,
    ) -> Outcome {
        let details = merge_details(&JsonObject::default(), details)?;
        if !agent.is_service {
            self.spend_start(agent.user, Some(from))?;
        }
        let text = |key| details.get::<String>(key);
        let record = MatchRecord {
            id: self.new_match_id(),
            game: Game::Angen,
            queue: None,
            host: Some(agent.user),
            name: text("name").unwrap_or_default(),
            map: None,
            match_type: text("type"),
            ladder: None,
            started_at: self.clock,
            players: Vec::new(),
            details: Some(details.text().to_owned()),
            end: None,
        };
        let id = record.id;
        self.ask(from, Request::SaveMatch(record), move |_, ()| Ok(Reply::MatchCreated(id).into()))
    }
}
