//! What the operator and their staff may see and do.

mod imports;
mod overview;
mod players;

use std::time::Duration;

use muster_model::{
    Account, Caller, Field, JudgeCommand, MatchKey, Moderation, OperatorCommand, Principal,
    Problem, Push, Refusal, Reply, Staff, Timestamp, UserId, UserKey, query,
};

use crate::auth::PassKind;
use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{accounts, auth, matchmaking, nodes, presence, ratings, recordings, results, store};

const NOTICE_CHARACTERS_MAX: usize = 500;
const CONSOLE_PASS_LIFE: Duration = Duration::from_hours(7 * 24);

pub fn run(cx: &mut impl Scope, from: Caller, by: Principal, command: OperatorCommand) -> Outcome {
    presence::note_connection(cx, from.connection);
    Refusal::NotAdmin.unless(by.is_admin() || !command.needs_admin())?;
    if let Some((action, details)) = command.audit_action() {
        store::audit(cx, from, &by, action, None, details);
    }
    match command {
        OperatorCommand::SignIn(name, password) => {
            auth::authenticate(cx, from, UserKey::Name(name), password, move |cx, account| {
                as_staff(&account, cx.clock())?;
                auth::issue_pass(cx, from, account, PassKind::Console, CONSOLE_PASS_LIFE)
            })
        }
        // The role is read anew for each request, so losing it counts at once.
        OperatorCommand::Identify(pass) => {
            auth::check_code(cx, from, PassKind::Console.hash(&pass), |cx, account| {
                reply(Reply::Staff(as_staff(&account, cx.clock())?))
            })
        }
        OperatorCommand::SignOut(pass) => {
            store::ask(cx, from, query::DeleteToken(PassKind::Console.hash(&pass)), |_, ()| DONE)
        }
        OperatorCommand::Statistics => {
            reply(Reply::Statistics(Box::new(overview::count(cx, from))))
        }
        OperatorCommand::ListNodes => reply(Reply::Nodes(nodes::describe(cx))),
        OperatorCommand::CheckStore => store::ask(cx, from, query::Probe {}, |_, ()| DONE),
        OperatorCommand::ListQueues => {
            reply(Reply::QueueOverviews(matchmaking::describe_queues(cx)))
        }
        OperatorCommand::ListLobbyOverviews { skipped } => overview::list_lobbies(cx, skipped),
        OperatorCommand::FindPlayers(text) => players::find(cx, from, text.trim()),
        OperatorCommand::OnPlayer(key, order) => {
            auth::with_account(cx, from, key, move |cx, account| {
                players::act_on(cx, from, by, account, order)
            })
        }
        OperatorCommand::CreateAccount { name, password, role } => {
            auth::register(cx, from, name, None, password, move |cx, person| {
                let details = role.map(|role| role.name().to_owned()).unwrap_or_default();
                store::audit(cx, from, &by, "add-account", Some(person.id), details);
                role.map_or(DONE, |role| {
                    accounts::moderate(cx, from, &person, Moderation::Grant(role))
                })
            })
        }
        OperatorCommand::Announce(text) => {
            Field::Content.refuse(Problem::of_text(&text, NOTICE_CHARACTERS_MAX))?;
            presence::push(cx, Vec::from_iter(cx.presence().ids()), Push::Notice(text));
            DONE
        }
        OperatorCommand::ListComplaints { before, includes_closed } => {
            store::fetch(cx, from, query::Complaints { before, includes_closed }, Reply::Complaints)
        }
        OperatorCommand::CloseComplaint(number) => {
            store::ask(cx, from, query::CloseComplaint(number), |_, is_found| {
                Refusal::NoComplaint.unless(is_found).and(DONE)
            })
        }
        OperatorCommand::ListDisputes { after } => {
            results::judge(cx, from, by, JudgeCommand::ListDisputes { after })
        }
        OperatorCommand::Rule(number, outcome, seen) => {
            results::rule(cx, from, &by, MatchKey::Number(number), outcome, seen)
        }
        OperatorCommand::ListMatches(search) => {
            search.ladder.iter().try_for_each(|name| cx.ratings().ladder(name).map(drop))?;
            store::fetch(cx, from, query::ListMatches(search), Reply::Cases)
        }
        OperatorCommand::Rating(command) => ratings::run(cx, from, command),
        OperatorCommand::ListPredictions { ladder } => {
            let name = cx.ratings().ladder(&ladder)?.rules.name.clone();
            store::fetch(cx, from, query::Predictions(name), Reply::Predictions)
        }
        OperatorCommand::BeginSeason { ladder, ending } => {
            ratings::begin_season(cx, from, &ladder, ending)
        }
        OperatorCommand::ListArrivals { queue, after } => {
            matchmaking::list_arrivals(cx, from, &queue, after.unwrap_or_default())
        }
        OperatorCommand::FindRecordings(search) => recordings::find(cx, from, search),
        OperatorCommand::ImportRecording(recording) => recordings::import(cx, from, *recording),
        OperatorCommand::ListAudit(search) => {
            store::ask(cx, from, query::ReadAudit(search), |_, log| reply(Reply::Audit(log?)))
        }
        OperatorCommand::IssueToken { login, address } => {
            // A service asks at every login, so only staff are logged.
            if by.staff.is_some() {
                store::audit(cx, from, &by, "issue-token", None, String::new());
            }
            auth::issue_external_token(cx, from, login, address)
        }
        OperatorCommand::StartMatch { queue, teams } => {
            matchmaking::start_match(cx, from, queue, teams)
        }
        OperatorCommand::ListAllocations { after } => {
            matchmaking::list_allocations(cx, from, after)
        }
        OperatorCommand::AssignServer(id, server) => {
            matchmaking::assign_server(cx, from, id, server)
        }
        OperatorCommand::RefuseMatch(id) => matchmaking::refuse_match(cx, id),
        OperatorCommand::ReportHosted(id, outcome) => {
            // Staff must use `rule`, which is logged and which they cannot use on their own matches.
            Refusal::HostedByService.unless(by.staff.is_none())?;
            results::report_hosted(cx, from, id, outcome)
        }
        OperatorCommand::ReadFeed { after } => {
            store::ask(cx, from, query::ReadFeed { after }, |_, events| reply(Reply::Feed(events?)))
        }
        OperatorCommand::Import(import) => imports::run(cx, from, import),
        OperatorCommand::ExportRelationships { after } => {
            store::fetch(cx, from, query::RelationshipsAfter(after), Reply::RelationshipPage)
        }
        OperatorCommand::ExportAccounts { after, .. } => {
            store::ask(cx, from, query::AccountsAfter(after), |cx, page| {
                let ratings = Vec::from_iter(page.iter().map(|one| cx.ratings().of(one.person.id)));
                reply(Reply::Accounts(page.into_iter().zip(ratings).collect()))
            })
        }
        OperatorCommand::OpenLadders(mut wanted) => {
            wanted.retain(|rules| cx.ratings().ladder(&rules.name).is_err());
            store::ask(cx, from, query::OpenLadders(wanted), |cx, opened| {
                opened.into_iter().for_each(|ladder| ratings::add_ladder(cx, ladder.into()));
                results::plan_upkeep(cx, Duration::ZERO);
                DONE
            })
        }
        OperatorCommand::Redeliver(reports) => results::redeliver(cx, from, reports),
        OperatorCommand::NoteHandOver => DONE,
    }
}

/// For a moderator's command that comes from a game's connection.
pub fn judge_as(cx: &mut impl Scope, from: Caller, user: UserId, command: JudgeCommand) -> Outcome {
    let (person, roles) = (cx.presence().person(user), cx.presence().user(user).roles);
    Refusal::NotModerator.unless(roles.is_staff())?;
    let by = Principal { staff: Some(Staff { person, roles }), reason: String::new() };
    results::judge(cx, from, by, command)
}

fn as_staff(account: &Account, now: Timestamp) -> Result<Staff, Refusal> {
    account.check_ban(now)?;
    Refusal::NotModerator.unless(account.roles.is_staff())?;
    Ok(Staff { person: account.person.clone(), roles: account.roles })
}
