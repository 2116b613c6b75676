//! What the operator and their staff may see and do.

mod imports;
mod origins;
mod overview;
mod players;

use std::time::Duration;

use muster_model::{
    Account, Caller, Field, JudgeCommand, MatchKey, Moderation, OperatorCommand, Principal,
    Problem, ProfileQuery, Push, Refusal, Reply, RoomEdit, Staff, StaffCommand, Timestamp, UserId,
    UserKey, query,
};

use crate::auth::PassKind;
use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{
    accounts, auth, chat, matchmaking, nodes, presence, ratings, recordings, results, store,
};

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
            auth::begin_attempt(cx, from, "console sign-in");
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
        OperatorCommand::ListQueues { skipped_tickets } => {
            reply(Reply::QueueOverviews(matchmaking::describe_queues(cx, skipped_tickets)))
        }
        OperatorCommand::ListLobbyOverviews { skipped } => overview::list_lobbies(cx, skipped),
        OperatorCommand::FindPlayers(text) => players::find(cx, from, text.trim()),
        OperatorCommand::FindProfiles(users) => {
            store::fetch(cx, from, query::FindProfiles(ProfileQuery::Ids(users)), Reply::Profiles)
        }
        OperatorCommand::BanOrigin(origin, until) => origins::ban(cx, from, &by, origin, until),
        OperatorCommand::ListOriginBans { skipped } => {
            let listing = query::OriginBans { skipped, now: cx.clock() };
            store::fetch(cx, from, listing, |(page, total)| Reply::OriginBans { page, total })
        }
        OperatorCommand::ListRegisteredRooms => {
            store::fetch(cx, from, query::RegisteredRooms {}, Reply::RegisteredRooms)
        }
        OperatorCommand::RegisterRoom { room, topic } => {
            chat::edit_room(cx, from, &by, &room, RoomEdit::Register { topic })
        }
        OperatorCommand::UnregisterRoom(room) => {
            chat::edit_room(cx, from, &by, &room, RoomEdit::Unregister)
        }
        OperatorCommand::SetRoomOperator { room, user, is_operator } => {
            auth::with_account(cx, from, user, move |cx, account| {
                by.check_may_act_on(&account)?;
                let user = account.person.id;
                let (action, edit) = match is_operator {
                    true => ("op", RoomEdit::AddOperator(user)),
                    false => ("deop", RoomEdit::RemoveOperator(user)),
                };
                store::audit(cx, from, &by, action, Some(user), room.clone());
                chat::edit_room(cx, from, &by, &room, edit)
            })
        }
        OperatorCommand::OnPlayer(key, order) => {
            auth::with_account(cx, from, key, move |cx, account| {
                players::act_on(cx, from, by, account, order)
            })
        }
        OperatorCommand::CreateAccount { name, password, role } => {
            auth::register(cx, from, name, None, password, Vec::new(), move |cx, person| {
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
            let page = query::Complaints { before, includes_closed, hidden: by.hidden_subject() };
            store::fetch(cx, from, page, Reply::Complaints)
        }
        OperatorCommand::ReadComplaint(number) => {
            store::ask(cx, from, query::ReadComplaint(number), move |_, found| {
                let (complaint, chat) = found.ok_or(Refusal::NoComplaint)?;
                Refusal::NotAdmin
                    .unless(by.hidden_subject() != Some(complaint.complaint.about.id))?;
                reply(Reply::Complaint(Box::new(complaint), chat))
            })
        }
        OperatorCommand::CloseComplaint(number) => close_complaint(cx, from, by, number),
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
        OperatorCommand::NoteHandOver | OperatorCommand::NoteUpgrade => DONE,
    }
}

fn close_complaint(cx: &mut impl Scope, from: Caller, by: Principal, number: u32) -> Outcome {
    store::ask(cx, from, query::ReadComplaint(number), move |cx, found| {
        let accused = found.ok_or(Refusal::NoComplaint)?.0.complaint.about.id;
        auth::with_account(cx, from, UserKey::Id(accused), move |cx, account| {
            by.check_may_act_on(&account)?;
            store::audit(cx, from, &by, "close-report", Some(accused), format!("report {number}"));
            store::ask(cx, from, query::CloseComplaint(number), |_, is_found| {
                Refusal::NoComplaint.unless(is_found).and(DONE)
            })
        })
    })
}

/// For a moderator's command that comes from a game's connection.
pub fn judge_as(cx: &mut impl Scope, from: Caller, user: UserId, command: JudgeCommand) -> Outcome {
    results::judge(cx, from, online_staff(cx, user, String::new())?, command)
}

/// For a moderator's order from a lobby client. Its answer may hold addresses.
pub fn run_as(
    cx: &mut impl Scope,
    from: Caller,
    command: StaffCommand,
    reason: String,
    is_over_tls: bool,
) -> Outcome {
    let by = online_staff(cx, cx.presence().login_of(from)?.user, reason)?;
    Refusal::NeedsTls.unless(is_over_tls)?;
    run(cx, from, by, command.into_operator_command(cx.clock()))
}

fn online_staff(cx: &impl Scope, user: UserId, reason: String) -> Result<Principal, Refusal> {
    let user = cx.presence().user(user);
    Refusal::NotModerator.unless(user.roles.is_staff()).map(|()| user.principal(reason))
}

fn as_staff(account: &Account, now: Timestamp) -> Result<Staff, Refusal> {
    account.check_ban(now)?;
    Refusal::NotModerator.unless(account.roles.is_staff())?;
    Ok(Staff { person: account.person.clone(), roles: account.roles })
}
