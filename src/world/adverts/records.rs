//! Saves adverts and their players, and restores them in another world.

use std::sync::Arc;

use muster_model::{
    AdvertPresence, AdvertView, Automatch, MatchId, MatchRecord, PartyId, Peer, QueueId, UserId,
};
use serde::{Deserialize, Serialize};

use super::attendance::{JOIN_TIME, Turnout};
use super::automatch::Polling;
use super::{Advert, AdvertPlayer, Adverts, Scope, automatch};
use crate::context::Timer;
use crate::results;

/// Invitations are left out, since a client that is refused can be invited again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvertRecord {
    id: MatchId,
    pub view: Arc<AdvertView>,
    party: Option<PartyId>,
    automatch: Option<Arc<Automatch>>,
    joined: Vec<UserId>,
    record: Option<MatchRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlayerRecord {
    presence: AdvertPresence,
    party: Option<u32>,
    lobby: Option<u32>,
    is_polling: bool,
    races: Vec<(QueueId, i32)>,
    matched: Option<u32>,
    #[serde(default)]
    expected_in: Option<u32>,
}

impl PlayerRecord {
    pub fn adverts(&self) -> impl Iterator<Item = u32> + use<> {
        [self.party, self.lobby].into_iter().flatten()
    }
}

impl Adverts {
    pub fn record(&self, number: u32) -> Option<AdvertRecord> {
        let Advert { id, view, party, automatch, turnout, record, .. } = self.get(number).ok()?;
        let joined = view.users().filter(|&user| turnout.has(user)).collect();
        let (view, automatch, record) = (view.clone(), automatch.clone(), record.clone());
        Some(AdvertRecord { id: *id, view, party: *party, automatch, joined, record })
    }

    pub fn player_record(&self, user: UserId) -> Option<PlayerRecord> {
        let AdvertPlayer { presence, party, lobby, polling, .. } = self.player(user).ok()?;
        Some(PlayerRecord {
            presence: presence.clone(),
            party: *party,
            lobby: *lobby,
            is_polling: polling.is_active,
            races: polling.races.clone(),
            matched: polling.matched,
            expected_in: polling.expected_in,
        })
    }
}

/// The parties must have been restored. A membership counts only if the advert's record and the
/// player's agree on it.
pub fn restore(cx: &mut impl Scope, players: Vec<PlayerRecord>, adverts: Vec<AdvertRecord>) {
    let users = Vec::from_iter(players.iter().map(|player| player.presence.profile.user));
    for PlayerRecord { presence, party, lobby, is_polling, races, matched, expected_in } in players
    {
        let polling =
            Polling { is_active: is_polling, races, matched, expected_in, ..Polling::default() };
        let (user, observed, invitations_paid_until) = (presence.profile.user, None, cx.now());
        let player =
            AdvertPlayer { presence, party, lobby, observed, polling, invitations_paid_until };
        cx.adverts_mut().players.insert(user, player);
        automatch::expect_next_poll(cx, user);
    }
    adverts.into_iter().for_each(|record| restore_advert(cx, record));
    let Adverts { by_number, players, .. } = cx.adverts_mut();
    for user in users {
        let is_peer_of =
            |number: &u32| by_number.get(number).is_some_and(|one| one.view.peer(user).is_some());
        for own in
            players.get_mut(&user).into_iter().flat_map(|own| [&mut own.party, &mut own.lobby])
        {
            *own = own.filter(is_peer_of);
        }
    }
}

fn restore_advert(cx: &mut impl Scope, record: AdvertRecord) {
    let AdvertRecord { id, mut view, party, automatch, joined, record } = record;
    let (number, own) = (id.number(), Arc::make_mut(&mut view));
    results::skip_match_number(cx, number);
    own.observer_count = 0;
    own.peers.retain(|Peer { profile, .. }| {
        cx.adverts().player(profile.user).is_ok_and(|player| match party {
            Some(_) => {
                player.party == Some(number) && cx.presence().view(profile.user).party == party
            }
            None => player.lobby == Some(number),
        })
    });
    if let (Some(unstarted), None) = (&automatch, &record) {
        for user in unstarted.users() {
            cx.adverts_mut().change_polling(user, |own| own.unstarted = automatch.clone());
        }
        cx.after(JOIN_TIME, Timer::EndJoinTime(id));
    }
    if !view.peers.is_empty() {
        let (turnout, invitations) = (Turnout::new(joined, cx.now()), Vec::new());
        let advert = Advert { id, view, party, automatch, turnout, record, invitations };
        cx.adverts_mut().insert(advert);
    }
}
