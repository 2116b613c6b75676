//! What clients can ask of a lobby.

use std::sync::Arc;

use muster_model::{
    Caller, Cause, LobbyCommand, LobbyId, LobbyView, Push, Refusal, Reply, Secret, Setup,
    SetupEdit, SlotEdit, UserId, query,
};

use super::{Scope, applications, hosted_by, lobby_of, matches, membership, set_slot, update_view};
use crate::bans::{self, Place};
use crate::context::{DONE, Event, Outcome, reply};
use crate::presence::Login;
use crate::{parties, presence, store, throttle};

const LISTED_MAX: usize = 1000;

pub fn run(cx: &mut impl Scope, from: Caller, command: LobbyCommand) -> Outcome {
    let Login { user, game, .. } = cx.presence().login_of(from)?;
    match command {
        LobbyCommand::Query { filter, limit } => {
            filter.check()?;
            throttle::charge_scan(cx, cx.lobbies().count() * (1 + filter.term_count()));
            let is_listed = |view: &&Arc<LobbyView>| {
                view.game == game && is_shown_to(cx, view, user) && filter.admits(view)
            };
            let fitting = cx.lobbies().views().filter(is_listed);
            let listed = cx.presence().order_fairly(fitting, |view| view.host_id()).into_iter();
            return reply(Reply::Lobbies(listed.take(limit.min(LISTED_MAX)).cloned().collect()));
        }
        LobbyCommand::Open(settings) => {
            applications::check_is_free(cx, user, &settings)?;
            presence::check_mute(cx, user)?;
            settings.check()?;
            let id = membership::open(cx, game, Some(user), *settings, None);
            return reply(Reply::Lobby(membership::welcome(cx, id, user, None, true)));
        }
        LobbyCommand::Join { number, id, password, secret } => {
            let view = cx.lobbies().by_number.get(&number).map(|lobby| lobby.view.clone());
            let view = view.filter(|view| view.game == game && id.is_none_or(|id| id == view.id));
            let view = view.ok_or(Refusal::NoLobby)?;
            // A lobby is public until its host says otherwise, so its id is no secret.
            if is_shown_to(cx, &view, user) || view.settings.password.is_some() {
                return applications::ask_to_join(cx, user, &view, password, secret);
            }
            return join_as_friend(cx, from, view.id, secret);
        }
        LobbyCommand::Describe => {
            return reply(Reply::Lobby(membership::entry(cx, of_caller(cx, from)?.id, user)));
        }
        LobbyCommand::Leave => {
            let lobby = of_caller(cx, from)?;
            membership::leave(cx, user);
            if lobby.host.is_none() {
                cx.emit(Event::RoomLobbyLeft(user));
            }
        }
        LobbyCommand::SetOwnSlot(edit) => {
            return set_own_slot(cx, of_caller(cx, from)?.id, user, edit);
        }
        LobbyCommand::EditSetup(edit) => edit_setup(cx, &*of_caller(cx, from)?, user, edit)?,
        LobbyCommand::Edit(edit) => {
            let lobby = hosted_by_caller(cx, from)?;
            let settings = edit.apply(&lobby.settings)?;
            if settings.listed_text() != lobby.settings.listed_text() {
                presence::check_mute(cx, user)?;
            }
            update_view(cx, lobby.id, |view| view.settings = Arc::new(settings));
        }
        LobbyCommand::Close => membership::close(cx, hosted_by_caller(cx, from)?.id),
        LobbyCommand::AnswerApplication { user: applicant, refusal } => {
            let is_muted = presence::check_mute(cx, user).is_err();
            let refusal =
                refusal.map(|text| if is_muted { "Denied by the host".to_owned() } else { text });
            applications::answer(cx, hosted_by_caller(cx, from)?.id, applicant, refusal)
        }
        LobbyCommand::SetSlot(member, edit) => {
            let lobby = hosting_member(cx, from, member)?;
            edit.check()?;
            let edit = if lobby.is_reserved() { edit.without_placement() } else { edit };
            set_slot(cx, lobby.id, member, Cause::Host, edit);
        }
        LobbyCommand::Kick(member) => {
            let id = hosting_member(cx, from, member)?.id;
            Refusal::TargetIsSelf.unless(member != user)?;
            presence::push(cx, [member], Push::Kicked(id));
            cx.emit(Event::MemberKicked(id, member));
            // A player who is kicked has not abandoned the match.
            cx.lobbies_mut().edit(id).assigned.retain(|own| own.0 != member);
            membership::leave(cx, member);
            bans::bar(cx, member, Place::Lobby(id));
        }
        LobbyCommand::StartMatch => {
            return matches::start(cx, from, hosted_by_caller(cx, from)?.id);
        }
        LobbyCommand::EndMatch(result) => {
            return matches::end(cx, from, hosted_by_caller(cx, from)?.id, result);
        }
    }
    DONE
}

/// A user's connection for one game cannot act in their lobby of another.
fn of_caller(cx: &impl Scope, from: Caller) -> Result<Arc<LobbyView>, Refusal> {
    let login = cx.presence().login_of(from)?;
    let lobby = lobby_of(cx, login.user)?;
    Refusal::NotInLobby.unless(login.can_play(lobby.game)).map(|()| lobby)
}

pub fn hosted_by_caller(cx: &impl Scope, from: Caller) -> Result<Arc<LobbyView>, Refusal> {
    of_caller(cx, from).and_then(|_| hosted_by(cx, cx.presence().user_behind(from)?))
}

/// The lobby that the caller hosts, if `member` is in it.
fn hosting_member(
    cx: &impl Scope,
    from: Caller,
    member: UserId,
) -> Result<Arc<LobbyView>, Refusal> {
    let lobby = hosted_by_caller(cx, from)?;
    Refusal::NotInLobby.unless(cx.lobbies().has_member(lobby.id, member)).map(|()| lobby)
}

/// A lobby that is not public is shown only to those who are in it, and to their parties.
fn is_shown_to(cx: &impl Scope, lobby: &LobbyView, user: UserId) -> bool {
    let is_inside = |mate: &UserId| cx.presence().view(*mate).lobby == Some(lobby.id);
    lobby.settings.is_public || parties::members_with(cx, user).iter().any(is_inside)
}

fn join_as_friend(
    cx: &mut impl Scope,
    from: Caller,
    id: LobbyId,
    secret: Option<Secret>,
) -> Outcome {
    let user = cx.presence().user_behind(from)?;
    store::ask(cx, from, query::ListRelationships(user), move |cx, lists| {
        let view = cx.lobbies().find(id).ok_or(Refusal::NoLobby)?.view.clone();
        Refusal::NoLobby.unless(lists.friends.iter().any(|one| Some(one.id) == view.host_id()))?;
        applications::ask_to_join(cx, cx.presence().user_behind(from)?, &view, None, secret)
    })
}

/// If nothing changes no push shows the slot, so the reply does.
fn set_own_slot(cx: &mut impl Scope, id: LobbyId, user: UserId, mut edit: SlotEdit) -> Outcome {
    edit.check()?;
    edit.handicap = None;
    if cx.lobbies().get(id).is_assigned(user) {
        edit = edit.without_placement();
    }
    if set_slot(cx, id, user, Cause::Own, edit) {
        cx.emit(Event::SlotChanged(id));
        return DONE;
    }
    reply(Reply::User(cx.presence().view(user).clone()))
}

fn edit_setup(
    cx: &mut impl Scope,
    lobby: &LobbyView,
    user: UserId,
    mut edit: SetupEdit,
) -> Result<(), Refusal> {
    Refusal::LobbyLocked.unless(!(lobby.is_reserved() && matches!(edit, SetupEdit::AddAi(_))))?;
    if let SetupEdit::AddAi(_) = edit {
        presence::check_mute(cx, user)?;
    }
    let mut setup = Setup::clone(&cx.lobbies().get(lobby.id).setup);
    throttle::add_cost(cx, throttle::costs::BYTE * setup.bytes() as u32);
    setup.apply(&mut edit, user, lobby.host_id() == Some(user))?;
    cx.lobbies_mut().edit(lobby.id).setup = Arc::new(setup);
    presence::push(cx, lobby.audience(), Push::SetupEdited { lobby: lobby.id, edit });
    Ok(())
}
