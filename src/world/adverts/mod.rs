//! Adverts: lobbies for a game that plays through a relay of its own, which the server only names.
//!
//! Unlike a lobby, an advert outlives its host, has no slots or secrets, and may stand for a party.
//! Its parties, queues, matches and results are the same as everyone's.

mod attendance;
mod automatch;
mod commands;
mod invitations;
mod matches;
mod membership;
mod players;
mod records;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use muster_model::{
    AdvertEvent, AdvertPresence, AdvertView, Age, Automatch, MatchId, MatchRecord, PartyId, Push,
    Refusal, UserId,
};
use serde::{Deserialize, Serialize};
use serde_with::As;

use self::attendance::Turnout;
use self::automatch::Polling;
use self::invitations::Invitation;
use crate::context::{Changes, TrackedMap, TrackedOrderedMap};
use crate::{chat, matchmaking, presence};

pub use self::automatch::{choose_host, note_silence, open_automatch};
pub use self::commands::run;
pub use self::matches::end_join_time;
pub use self::players::{add_player, remove_user, update_profile};
pub use self::records::{AdvertRecord, PlayerRecord, restore};

pub trait Scope: chat::Scope + matchmaking::Scope {
    fn adverts(&self) -> &Adverts;
    fn adverts_mut(&mut self) -> &mut Adverts;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Adverts {
    by_number: TrackedOrderedMap<u32, Advert>,
    players: TrackedMap<UserId, AdvertPlayer>,
    /// How many of the adverts stand for a party.
    party_count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
struct Advert {
    id: MatchId,
    view: Arc<AdvertView>,
    /// Set if the advert stands for a party.
    party: Option<PartyId>,
    /// Set if a queue has made its match.
    automatch: Option<Arc<Automatch>>,
    turnout: Turnout,
    /// Set once its match has started or is taken as played. Until then there is nothing to report.
    record: Option<MatchRecord>,
    /// Oldest first.
    invitations: Vec<Invitation>,
}

/// A user of adverts, while they are online. Each number is an advert's.
#[derive(Debug, Serialize, Deserialize)]
struct AdvertPlayer {
    presence: AdvertPresence,
    party: Option<u32>,
    lobby: Option<u32>,
    observed: Option<u32>,
    polling: Polling,
    #[serde(with = "As::<Age>")]
    invitations_paid_until: Instant,
}

impl Advert {
    fn view_mut(&mut self) -> &mut AdvertView {
        Arc::make_mut(&mut self.view)
    }
}

impl Adverts {
    pub fn count(&self) -> usize {
        self.by_number.len()
    }

    /// This and `lobby_views` leave out the adverts that stand for a party.
    pub fn lobby_count(&self) -> usize {
        self.count() - self.party_count
    }

    pub fn lobby_views(&self) -> impl Iterator<Item = &Arc<AdvertView>> {
        self.by_number.values().filter(|advert| advert.party.is_none()).map(|advert| &advert.view)
    }

    pub fn alias_of(&self, user: UserId) -> Option<&str> {
        Some(&self.players.get(&user)?.presence.profile.alias)
    }

    pub fn lobby_of(&self, user: UserId) -> Option<u32> {
        self.players.get(&user)?.lobby
    }

    /// Those who share an advert with the user.
    pub fn mates_of(&self, user: UserId) -> BTreeSet<UserId> {
        let numbers = self.players.get(&user).into_iter().flat_map(|own| [own.party, own.lobby]);
        let adverts = numbers.flatten().filter_map(|number| self.by_number.get(&number));
        adverts.flat_map(|advert| advert.view.users()).filter(|&peer| peer != user).collect()
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        let (players, adverts) = (self.players.take_changed(), self.by_number.take_changed());
        for Advert { view, .. } in adverts.into_iter().filter_map(|number| self.get(number).ok()) {
            // One peer's record takes the advert to all. A newcomer's shard needs the others' too.
            let may_have_newcomer = view.users().any(|peer| players.contains(&peer));
            changes.users.extend(view.users().take(if may_have_newcomer { usize::MAX } else { 1 }));
        }
        changes.users.extend(players);
    }

    fn insert(&mut self, advert: Advert) {
        self.remove(advert.view.number);
        self.party_count += usize::from(advert.party.is_some());
        self.by_number.insert(advert.view.number, advert);
    }

    fn remove(&mut self, number: u32) -> Option<Advert> {
        let advert = self.by_number.remove(&number)?;
        self.party_count -= usize::from(advert.party.is_some());
        Some(advert)
    }

    fn get(&self, number: u32) -> Result<&Advert, Refusal> {
        self.by_number.get(&number).ok_or(Refusal::NoLobby)
    }

    fn edit(&mut self, number: u32) -> Result<&mut Advert, Refusal> {
        self.by_number.get_mut(&number).ok_or(Refusal::NoLobby)
    }

    fn joined_by(&self, user: UserId, number: u32) -> Result<&Advert, Refusal> {
        let advert = self.get(number)?;
        Refusal::NotInLobby.unless(advert.view.peer(user).is_some()).map(|()| advert)
    }

    fn edit_as_host(&mut self, user: UserId, number: u32) -> Result<&mut Advert, Refusal> {
        Refusal::NotHost.unless(self.get(number)?.view.host() == user)?;
        self.edit(number)
    }

    fn player(&self, user: UserId) -> Result<&AdvertPlayer, Refusal> {
        self.players.get(&user).ok_or(Refusal::Offline)
    }

    fn edit_player(&mut self, user: UserId) -> Result<&mut AdvertPlayer, Refusal> {
        self.players.get_mut(&user).ok_or(Refusal::Offline)
    }

    /// Does nothing for a user who is offline.
    fn change_polling(&mut self, user: UserId, change: impl FnOnce(&mut Polling)) {
        if let Ok(player) = self.edit_player(user) {
            change(&mut player.polling);
        }
    }
}

fn tell(cx: &mut impl Scope, users: impl IntoIterator<Item = UserId>, event: AdvertEvent) {
    presence::push(cx, users, Push::Advert(event));
}
