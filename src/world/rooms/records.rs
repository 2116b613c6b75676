//! Saves rooms, and restores them in another home's world.

use std::time::Duration;

use muster_model::{MatchId, Output, RoomOrder};
use serde::{Deserialize, Serialize};

use super::attendance::Participation;
use super::{Details, Occupancy, Room, Scope, Seat, add, attendance, review};
use crate::lobbies;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomRecord {
    pub details: Details,
    /// Each with the Unix time at which its key expires, unless the key has been used.
    seats: Vec<(Seat, Option<Duration>)>,
}

pub fn record(cx: &impl Scope, id: MatchId) -> Option<RoomRecord> {
    let Room { details, seats, .. } = cx.rooms().by_match.get(&id)?;
    let with_expiry = |seat: &Seat| {
        let key = seat.key.and_then(|key| cx.rooms().keys.get(&key));
        (seat.clone(), key.map(|&(_, expiry)| cx.unix_time() + (expiry - cx.now())))
    };
    Some(RoomRecord { details: details.clone(), seats: seats.iter().map(with_expiry).collect() })
}

/// The room's lobby must have been restored. Whoever has a seat elsewhere by now loses this one.
pub fn restore(cx: &mut impl Scope, RoomRecord { details, mut seats }: RoomRecord) {
    let Details { match_id, lobby, shard, .. } = details;
    if !cx.lobbies().is_playing(lobby, match_id) {
        return cx.output(Output::Room { shard, order: RoomOrder::Close { match_id } });
    }
    for (number, (seat, expiry)) in (0..=u8::MAX).zip(&mut seats) {
        let user = seat.person.id;
        if seat.occupancy == Occupancy::Forfeited || cx.rooms().places.contains_key(&user) {
            (seat.occupancy, seat.key) = (Occupancy::Forfeited, None);
            let order = RoomOrder::Vacate { match_id, seat: number, dropped: false };
            cx.output(Output::Room { shard, order });
        } else {
            let expiry = expiry.map(|time| (user, cx.now() + time.saturating_sub(cx.unix_time())));
            cx.rooms_mut().places.insert(user, (match_id, number));
            cx.rooms_mut().keys.extend(seat.key.zip(expiry));
        }
        // Whoever has not come may have been kept out by the change of home.
        if seat.participation == Participation::Expected {
            seat.participation = Participation::Excused;
        }
    }
    add(cx, details, seats.into_iter().map(|(seat, _)| seat).collect());
    attendance::record_seated_players(cx, vec![match_id]);
    review(cx, match_id);
}

/// The rooms of such lobbies were on a node that is gone.
pub fn close_lobbies_without_room(cx: &mut impl Scope) {
    let hostless = cx.lobbies().views().filter(|view| view.host.is_none());
    let orphans = hostless.filter(|view| cx.rooms().find(view.match_id).is_none());
    Vec::from_iter(orphans.map(|view| view.id)).into_iter().for_each(|id| lobbies::close(cx, id));
}
