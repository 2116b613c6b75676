//! How a user comes and goes with their connections.

use super::User;
use crate::alarms::Alarm;
use crate::ids::{ConnectionId, UserId};
use crate::input::{Caller, ClientInfo};
use crate::output::{Dismissal, Push, Reply};
use crate::records::Account;
use crate::refusal::Refusal;
use crate::rules::Game;
use crate::user_view::{Cause, Slot, Status, UserView};
use crate::world::{Outcome, World};

/// One more replaces the oldest.
const CONNECTIONS_PER_USER_MAX: usize = 16;
const CLIENT_NAME_BYTES_MAX: usize = 64;

impl World {
    /// The last step of every kind of login.
    pub(crate) fn enter(
        &mut self,
        from: Caller,
        account: Account,
        mut client: ClientInfo,
    ) -> Outcome {
        Refusal::NotLoggedIn.unless(self.presence.is_connected(from.connection))?;
        account.check_ban(self.clock)?;
        let id = account.person.id;
        client.name.truncate(client.name.floor_char_boundary(CLIENT_NAME_BYTES_MAX));
        let is_full = self.presence.connections_of(id).count() >= CONNECTIONS_PER_USER_MAX;
        self.dismiss(id, Dismissal::Replaced, |index, other| {
            client.is_exclusive && other.is_exclusive || is_full && index == 0
        });
        if self.presence.get(id).is_none() {
            self.complete_departure(id);
            self.add_user(&account, &client);
        }
        self.update_time_played(id, |_| account.played);
        self.attach(from, id, client);
        let view = self.presence.user(id).view.clone();

        self.place_reply_here();
        self.repeat_rooms(id, from.connection);
        self.repeat_parties(id, from.connection);
        self.repeat_ready_check(id, from.connection);
        self.welcome_back(id);
        self.offer_seat_again(id);
        self.tell_of_stop(vec![from.connection]);
        if account.has_mail {
            self.deliver_mail(id);
        }
        Ok(Reply::LoggedIn(view).into())
    }

    /// For a user who is present.
    pub(crate) fn attach(&mut self, from: Caller, id: UserId, client: ClientInfo) {
        self.presence.connections.insert(from.connection, Some((id, client.game)));
        // Before the connection is listed, since it must hear nothing before its reply.
        self.update_user(id, Cause::Connection, |view| view.is_connected = true);
        let resumes_all = self.lobby_of(id).map_or(true, |lobby| client.game.can_play(lobby.game));
        let user = self.presence.get_mut(id).expect("the user is present");
        self.alarms.cancel(user.grace.take_if(|_| resumes_all));
        user.connections.push((from, client));
        self.touch_circle(id);
    }

    fn add_user(&mut self, account: &Account, client: &ClientInfo) {
        let ranked = Status { rank: Status::rank_after(account.played), ..Status::default() };
        let (person, status) = (account.person.clone(), account.roles.show_in(ranked));
        let view = UserView {
            person: person.clone(),
            status,
            is_connected: true,
            last_disconnected: None,
            party: None,
            lobby: None,
            is_host: false,
            slot: Slot::default(),
            revision: 0,
        };
        let user = User {
            ignored: account.ignored.iter().copied().collect(),
            muted_until: account.muted_until,
            roles: account.roles,
            clan: account.clan.clone(),
            ..User::new(view, client.name.as_str().into(), self.now)
        };
        // Such a player can neither see nor talk to those of other games.
        if client.game != Game::Rlink {
            self.announce(user.arrival());
        }
        self.presence.add(user);
        self.recall_dodges(person.id, account.dodges);
    }

    pub(crate) fn disconnect(&mut self, connection: ConnectionId, deliberate: bool) {
        let Some(Some((id, game))) = self.presence.connections.remove(&connection) else { return };
        self.touch(id);
        let Some(user) = self.presence.get_mut(id) else { return };
        let removed = user.connections.extract_if(.., |(from, _)| from.connection == connection);
        let Some((_, client)) = removed.last() else { return };
        let (is_final, is_last) =
            (deliberate || client.grace.is_zero(), user.connections.is_empty());
        if !is_final && !user.can_play(game) {
            let alarm = self.alarms.set(self.now + client.grace, Alarm::GraceEnded(id));
            self.alarms.cancel(user.grace.replace(alarm));
        }
        if is_last && is_final {
            self.remove_user(id);
        } else if is_last {
            self.abandon_search(id);
            let since = Some(self.clock);
            self.update_user(id, Cause::Connection, |view| {
                (view.is_connected, view.last_disconnected) = (false, since);
            });
        } else if !user.can_play(game) {
            // The user stays for another game, but has no way left to take part in this one.
            self.leave_queues_of(id, game);
            if is_final {
                self.leave_lobby_of(id, game);
            }
        }
    }

    /// Closes those of a user's connections that `is_chosen` picks. The oldest has index 0.
    pub(crate) fn dismiss(
        &mut self,
        id: UserId,
        reason: Dismissal,
        is_chosen: impl Fn(usize, &ClientInfo) -> bool,
    ) {
        let connections = self.presence.get(id).into_iter().flat_map(|user| &user.connections);
        let chosen =
            connections.enumerate().filter(|(index, (_, client))| is_chosen(*index, client));
        let chosen = Vec::from_iter(chosen.map(|(_, (from, _))| from.connection));
        self.push_to_connections(chosen.clone(), Push::Dismissed(reason));
        chosen.into_iter().for_each(|connection| self.disconnect(connection, true));
    }

    pub(crate) fn end_grace(&mut self, id: UserId) {
        if !self.presence.is_reachable(id) {
            self.remove_user(id);
        } else if self.lobby_of(id).is_ok_and(|lobby| !self.presence.user(id).can_play(lobby.game))
        {
            self.leave_lobby(id);
        }
    }

    /// Ends a user's presence. A seat in a relay room outlives it.
    pub(crate) fn remove_user(&mut self, id: UserId) {
        if self.presence.get(id).is_none() {
            return;
        }
        let is_listed = !self.adverts.visitors.contains_key(&id);
        self.abandon_search(id);
        self.remove_visitor(id);
        self.leave_parties(id);
        self.leave_lobby(id);
        if let Some(user) = self.presence.users.remove(&id) {
            self.presence.by_uuid.remove(&user.view.person.uuid);
            self.alarms.cancel(user.grace);
        }
        if is_listed {
            self.gather_departure(id);
        }
    }
}
