//! Rooms that outlast the world that opened them.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Occupancy, RelayMatch, Seat, Visit};
use crate::alarms::Alarm;
use crate::ids::{LobbyId, MatchId};
use crate::matchmaking::QueueRef;
use crate::output::{Output, RoomOrder};
use crate::world::World;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomRecord {
    pub match_id: MatchId,
    pub lobby: LobbyId,
    pub shard: usize,
    queue: QueueRef,
    map: Arc<str>,
    region: Option<Arc<str>>,
    /// Each with the Unix time at which its key expires, unless that has been used.
    seats: Vec<(Seat, Option<Duration>)>,
}

impl World {
    pub(crate) fn pack_room(&self, match_id: MatchId) -> Option<RoomRecord> {
        let RelayMatch { lobby, queue, map, region, shard, seats, .. } =
            self.relay_matches.matches.get(&match_id)?.clone();
        let with_expiry = |seat: Seat| {
            let key = seat.key.and_then(|key| self.relay_matches.keys.get(&key));
            (seat, key.map(|&(_, expiry)| self.unix_time + (expiry - self.now)))
        };
        Some(RoomRecord {
            match_id,
            lobby,
            shard,
            queue,
            map,
            region,
            seats: seats.into_iter().map(with_expiry).collect(),
        })
    }

    /// After its lobby. Whoever has a seat elsewhere by now loses this one.
    pub(crate) fn adopt_room(&mut self, record: RoomRecord) {
        let RoomRecord { match_id, lobby, shard, queue, map, region, seats } = record;
        if self.lobbies.ongoing_match(Some(lobby)) != Some(match_id) {
            return self.outputs.push(Output::Room { shard, order: RoomOrder::Close { match_id } });
        }
        let mut own_seats = Vec::new();
        for (number, (mut seat, expiry)) in (0..=u8::MAX).zip(seats) {
            let user = seat.person.id;
            if seat.occupancy == Occupancy::Forfeited
                || self.relay_matches.seats.contains_key(&user)
            {
                (seat.occupancy, seat.key) = (Occupancy::Forfeited, None);
                self.outputs.push(Output::Room {
                    shard,
                    order: RoomOrder::Vacate { match_id, seat: number, dropped: false },
                });
            } else {
                self.relay_matches.seats.insert(user, (match_id, number));
                let expiry =
                    expiry.map(|time| (user, self.now + time.saturating_sub(self.unix_time)));
                self.relay_matches.keys.extend(seat.key.zip(expiry));
            }
            // Whoever has not come may have been kept out by the change of home.
            if seat.visit == Visit::Expected {
                seat.visit = Visit::Excused;
            }
            own_seats.push(seat);
        }
        self.add_room(
            match_id,
            RelayMatch {
                lobby,
                queue,
                map,
                region,
                shard,
                seats: own_seats,
                abandonment: None,
                is_decided: false,
                return_alarms: Default::default(),
            },
        );
        self.alarms.set(self.now + self.rules.room_ticket_life, Alarm::ArrivalsDue(match_id));
        self.record_seated_players_of(match_id);
        self.review_room(match_id);
    }

    /// Their rooms were on a node that is gone.
    pub(crate) fn close_lobbies_without_room(&mut self) {
        for id in Vec::from_iter(self.lobbies.ids()) {
            let view = self.lobbies.view(id);
            if view.host.is_none() && !self.relay_matches.matches.contains_key(&view.match_id) {
                self.close_lobby(id);
            }
        }
    }
}
