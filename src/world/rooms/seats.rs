//! Tickets to a room's seats, and the connections that take and leave them.

use std::sync::Arc;

use muster_model::{
    ConnectionId, LobbyView, NodeId, Output, Push, Refusal, RoomKey, RoomOrder, RoomTicket, UserId,
};

use super::{Occupancy, Place, Room, Rooms, Scope, Seat, attendance, order, review, send_deadline};
use crate::context::{DONE, Outcome};
use crate::{lobbies, presence};

pub fn rejoin(cx: &mut impl Scope, user: UserId) -> Outcome {
    let place = *cx.rooms().places.get(&user).ok_or(Refusal::NoMatch)?;
    issue_ticket(cx, place, lobby_view(cx, place));
    cx.rooms_mut().edit_seat(place).is_key_wanted = true;
    DONE
}

/// For a user who has logged in. A seat that seems held gets a ticket too, since a client's crash
/// shows only after a timeout.
pub fn offer_seat_again(cx: &mut impl Scope, user: UserId) {
    let Some(&place) = cx.rooms().places.get(&user) else { return };
    let Seat { occupancy, team, .. } = *cx.rooms().seat(place);
    if occupancy != Occupancy::Left {
        let lobby = lobby_view(cx, place).id;
        let newcomer = lobbies::lobby_of(cx, user).is_err().then(|| cx.presence().person(user));
        issue_ticket(cx, place, lobbies::view_with(cx, lobby, newcomer.clone()));
        if newcomer.is_some() {
            lobbies::assign_place(cx, lobby, user, place.1.into(), team);
        }
    }
}

/// Gives a seat to the connection that shows its key.
pub fn redeem(cx: &mut impl Scope, peer: ConnectionId, key: RoomKey, is_sealed: bool) {
    let Rooms { by_match, places, keys } = cx.rooms();
    let place = keys.get(&key).filter(|(_, expiry)| cx.now() < *expiry).map(|own| places[&own.0]);
    let is_on_this_node = |(id, _): &Place| {
        NodeId::of_shard(by_match[id].details.shard) == NodeId::of_shard(peer.shard)
    };
    let is_exposed =
        place.is_some_and(|(id, _)| by_match[&id].details.requires_sealing && !is_sealed);
    let Some(place @ (match_id, seat)) =
        place.filter(|place| is_on_this_node(place) && !is_exposed)
    else {
        // Whoever saw the key could otherwise take the seat with it, over WebSocket.
        place.filter(|_| is_exposed).into_iter().for_each(|place| replace_key(cx, place, None));
        let order = RoomOrder::Refuse { peer };
        return cx.output(Output::Room { shard: peer.shard.into(), order });
    };
    cx.rooms_mut().keys.remove(&key);
    cx.rooms_mut().edit_seat(place).occupancy = Occupancy::Held(peer);
    order(cx, match_id, RoomOrder::Seat { match_id, seat, peer });
    attendance::note_arrival(cx, place);
    send_deadline(cx, match_id);
    review(cx, match_id);
}

pub fn note_vacated(cx: &mut impl Scope, place: Place, peer: ConnectionId, has_dropped: bool) {
    let seat = cx.rooms().find(place.0).map(|_| cx.rooms().seat(place));
    // The seat may have been given to a newer connection already.
    let Some(seat) = seat.filter(|seat| seat.occupancy == Occupancy::Held(peer)) else { return };
    let key = seat.key.and_then(|key| cx.rooms().keys.get(&key));
    let has_key = key.is_some_and(|&(_, expiry)| cx.now() < expiry);
    if has_dropped || has_key && seat.is_key_wanted {
        cx.rooms_mut().edit_seat(place).occupancy = Occupancy::Awaited;
        if !has_key {
            issue_ticket(cx, place, lobby_view(cx, place));
        }
    } else {
        cx.rooms_mut().edit_seat(place).occupancy = Occupancy::Left;
        replace_key(cx, place, None);
    }
    attendance::note_departure(cx, place);
    review(cx, place.0);
}

pub fn forfeit_seat(cx: &mut impl Scope, user: UserId) {
    let Some(place @ (match_id, seat)) = cx.rooms_mut().places.remove(&user) else { return };
    replace_key(cx, place, None);
    cx.rooms_mut().edit_seat(place).occupancy = Occupancy::Forfeited;
    order(cx, match_id, RoomOrder::Vacate { match_id, seat, dropped: false });
    attendance::note_departure(cx, place);
    review(cx, match_id);
}

/// The seat's older ticket, if unused, stops working.
pub fn issue_ticket(cx: &mut impl Scope, place @ (match_id, seat): Place, lobby: Arc<LobbyView>) {
    let (key, life) = (RoomKey(cx.random_bytes()), cx.rules().room_ticket_life);
    replace_key(cx, place, Some(key));
    let own = cx.rooms_mut().edit_seat(place);
    own.is_key_wanted = false;
    if own.occupancy == Occupancy::Left {
        own.occupancy = Occupancy::Awaited;
    }
    let (user, team, expiry) = (own.person.id, own.team, cx.now() + life);
    cx.rooms_mut().keys.insert(key, (user, expiry));
    let Room { details, seats, .. } = &cx.rooms().by_match[&match_id];
    let ticket = RoomTicket {
        queue: details.queue.clone(),
        lobby,
        match_id,
        key,
        seat,
        seat_count: seats.len() as u8,
        team,
        map: details.map.clone(),
        region: details.region.clone(),
        address: cx.nodes().address(details.shard, details.region.as_deref()),
        url: cx.nodes().room_url(details.shard),
        requires_sealing: details.requires_sealing,
        expires_at: cx.clock() + life,
    };
    let shard = details.shard;
    for address in cx.presence().addresses_of(user) {
        cx.output(Output::ExpectPlayer { shard, address });
    }
    presence::push(cx, [user], Push::RoomTicket(ticket));
    review(cx, match_id);
}

fn replace_key(cx: &mut impl Scope, place: Place, key: Option<RoomKey>) {
    let old = std::mem::replace(&mut cx.rooms_mut().edit_seat(place).key, key);
    old.and_then(|key| cx.rooms_mut().keys.remove(&key));
}

fn lobby_view(cx: &impl Scope, (id, _): Place) -> Arc<LobbyView> {
    cx.lobbies().view(cx.rooms().by_match[&id].details.lobby)
}
