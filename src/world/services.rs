//! What a program may do with only a token, without logging in.

use muster_model::{
    Caller, Game, JsonObject, MatchKey, MatchRecord, Refusal, Reply, Role, Secret, ServiceCaller,
    ServiceCommand, merge_details, query,
};

use crate::context::{DONE, Outcome, reply};
use crate::telemetry::Scope;
use crate::{auth, bans, lobbies, results, store, telemetry, throttle};

pub fn run(cx: &mut impl Scope, from: Caller, token: &Secret, command: ServiceCommand) -> Outcome {
    auth::check_code(cx, from, token.hash(), move |cx, account| {
        bans::check_account(cx, from, &account, None).or(Err(Refusal::BadToken))?;
        auth::check_verified(cx, &account)?;
        let agent =
            ServiceCaller { user: account.person.id, is_service: account.roles.has(Role::Service) };
        let is_result = matches!(command, ServiceCommand::UpdateMatch { outcome: Some(_), .. });
        let is_solvent = throttle::bill_account(cx, from, agent.user, account.roles);
        Refusal::TooManyAttempts.unless(is_solvent || is_result && agent.is_service)?;
        match command {
            ServiceCommand::CheckToken => DONE,
            ServiceCommand::CreatePlaceholder { name, uuid } => {
                if !agent.is_service {
                    auth::check_registration(cx, from)?;
                }
                auth::create_placeholder(cx, from, name, uuid)
            }
            ServiceCommand::CreateMatch(game, details) => {
                create_match(cx, from, agent, game, &details)
            }
            ServiceCommand::UpdateMatch { id, details, outcome } => store::ask(
                cx,
                from,
                query::AmendMatch { id, agent, details },
                move |cx, has_players| {
                    if !has_players? {
                        return DONE;
                    }
                    let claim = outcome.ok_or(Refusal::NoChanges)?.into();
                    lobbies::report(cx, from, agent.user, MatchKey::Id(id), claim)
                },
            ),
            ServiceCommand::Record(batch) => telemetry::record_batch(cx, from, Some(agent), batch),
        }
    })
}

fn create_match(
    cx: &mut impl Scope,
    from: Caller,
    agent: ServiceCaller,
    game: Game,
    details: &JsonObject,
) -> Outcome {
    let details = merge_details(&JsonObject::default(), details)?;
    if !agent.is_service {
        throttle::spend_match_start(cx, agent.user, Some(from))?;
    }
    let id = results::new_match_id(cx);
    let record = MatchRecord {
        id,
        game,
        queue: None,
        host: Some(agent.user),
        name: details.get("name").unwrap_or_default(),
        map: None,
        match_type: details.get("type"),
        ladder: None,
        started_at: cx.clock(),
        players: Vec::new(),
        details: Some(details.text().to_owned()),
        end: None,
    };
    store::ask(cx, from, query::SaveMatch(record), move |_, ()| reply(Reply::MatchCreated(id)))
}
