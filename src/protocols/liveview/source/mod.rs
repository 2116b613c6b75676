//! The lobbies that one shard owns.

mod door;
mod late_join;
mod line;
mod listing;
mod lobby;
mod outlet;
mod rooms;
mod stream;
mod tape;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

pub use self::door::{NEEDS_PASSWORD, WRONG_PASSWORD};
pub use self::line::Address;
use self::lobby::Lobby;
pub use self::outlet::Outlet;
pub use self::rooms::lobby_id as room_lobby_id;
use super::mail::{LobbyId, Up, shard_of};
use muster_engine::earliest;
use muster_model::{ConnectionId, Coverage, MatchId, RoomEvent};
use muster_wire::vtgr::{Rpc, Value, base_class};

const BATCH_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / 60);
const CARE_INTERVAL: Duration = Duration::from_secs(1);
const ID_BYTES_MAX: usize = 64;
/// What an RPC takes in memory beyond its text.
const RPC_BYTES: usize = 128;

pub struct Lobbies {
    lobbies: BTreeMap<LobbyId, Lobby>,
    pub outlet: Outlet,
    /// This shard's share of the producers' lobbies.
    capacity: usize,
    records: bool,
    /// The earliest that the next batch may leave.
    batch_at: Instant,
    /// When there is something to send.
    wanted_at: Option<Instant>,
    care_at: Instant,
}

impl Lobbies {
    pub fn new(outlet: Outlet, capacity: usize, records: bool) -> Self {
        let now = outlet.now;
        Self {
            lobbies: BTreeMap::new(),
            outlet,
            capacity,
            records,
            batch_at: now,
            wanted_at: None,
            care_at: now,
        }
    }

    pub fn receive(&mut self, mail: Up, bytes: &[u8]) {
        self.wanted_at = Some(self.outlet.now);
        match mail {
            Up::Line { producer, delay, lobby } => match serde_json::from_slice(bytes) {
                Ok(call) => self.hear(producer, delay, lobby, call, bytes.len() + RPC_BYTES),
                Err(_) => self.outlet.dropped_count += 1,
            },
            Up::ProducerLeft(producer) => self.disown(producer, |_| true),
            Up::Room(room, event) => self.witness(room, event, bytes),
            Up::RoomGap(room) => {
                self.room(room).into_iter().for_each(|(lobby, _)| lobby.note_gap())
            }
            Up::Wish(id, wish, applicant) => {
                if let Some(lobby) = self.lobbies.get_mut(&id) {
                    lobby.grant(wish, applicant, &mut self.outlet);
                }
            }
            Up::Kick(id, player) if self.lobbies.contains_key(&id) => {
                self.outlet.tell_producers(&format!("crash_{id}_{player}"))
            }
            Up::Kick(..) => {}
            Up::Erased(person) => {
                self.lobbies.values_mut().for_each(|lobby| lobby.rename(&person, &mut self.outlet))
            }
            Up::Link(node, is_up) => self
                .lobbies
                .values_mut()
                .for_each(|lobby| lobby.note_link(node, is_up, &mut self.outlet)),
            Up::Unsubscribe(id, viewer) => {
                self.lobbies.get_mut(&id).into_iter().for_each(|lobby| lobby.unsubscribe(viewer))
            }
        }
    }

    /// Returns when it must run again.
    pub fn turn(&mut self) -> Option<Instant> {
        let now = self.outlet.now;
        if now >= self.care_at {
            self.care_at = now + CARE_INTERVAL;
            self.lobbies.values_mut().for_each(|lobby| lobby.look_after(&mut self.outlet));
        }
        if self.wanted_at.is_some_and(|time| now >= time.max(self.batch_at)) {
            self.flush();
            // On a fixed beat, so that a late turn does not delay those after it.
            let lateness = (now - self.batch_at).as_nanos() % BATCH_INTERVAL.as_nanos();
            self.batch_at = now + BATCH_INTERVAL - Duration::from_nanos(lateness as u64);
        }
        let care_at = (!self.lobbies.is_empty()).then_some(self.care_at);
        earliest([self.wanted_at.map(|time| time.max(self.batch_at)), care_at])
    }

    pub fn stop(&mut self) {
        self.lobbies.values_mut().for_each(|lobby| lobby.close(&mut self.outlet));
    }

    fn flush(&mut self) {
        let outlet = &mut self.outlet;
        self.lobbies.values_mut().for_each(|lobby| lobby.publish_listing(outlet));
        outlet.flush_list();
        self.lobbies.retain(|_, lobby| {
            lobby.flush(outlet);
            if lobby.is_gone() {
                lobby.withdraw_listing(outlet);
            }
            !lobby.is_gone()
        });
        outlet.flush_list();
        self.wanted_at = self.lobbies.values().filter_map(Lobby::deadline).min();
    }

    fn hear(
        &mut self,
        producer: ConnectionId,
        delay: Duration,
        lobby: Option<LobbyId>,
        call: Rpc,
        bytes: usize,
    ) {
        let (is_for_list, first) = (lobby.is_none(), call.args.first());
        let id = match (lobby, base_class(&call.class_name), &*call.method, first) {
            (Some(id), ..) => id,
            (_, "Application", "CreateLobby", Some(Value::Text(id))) => {
                return self.open(producer, delay, id);
            }
            // Viewers would take it to close the lobbies of other producers.
            (_, "Application", "SyncLobbies", Some(Value::Array(ids))) => {
                let ids = BTreeSet::from_iter(ids.iter().filter_map(Value::as_str));
                self.disown(producer, |id| !ids.contains(id));
                return ids.into_iter().for_each(|id| self.open(producer, delay, id));
            }
            // A producer's own `Client` calls, such as `pong`, are for nobody else.
            (_, "Application", "CreateLobby" | "SyncLobbies", _) | (_, "Client", ..) => return,
            (_, "VTOLLobby", ..) => call.id.as_deref().unwrap_or_default().into(),
            _ => return self.outlet.list.extend(self.owns("").then_some(call)),
        };
        if let Some(lobby) =
            self.lobbies.get_mut(&id).filter(|lobby| !lobby.is_room() && !lobby.is_closing)
        {
            lobby.raise_delay(delay);
            lobby.receive(call, bytes, is_for_list, &mut self.outlet);
        }
    }

    fn owns(&self, id: &str) -> bool {
        shard_of(id, &self.outlet.lane) == self.outlet.lane.shard()
    }

    fn open(&mut self, producer: ConnectionId, delay: Duration, id: &str) {
        if !self.owns(id) {
            return;
        }
        // One that was closed in this same batch goes first.
        if self.lobbies.get(id).is_some_and(|lobby| lobby.is_closing) {
            self.flush();
        }
        if !self.lobbies.contains_key(id) {
            let is_usable = (1..=ID_BYTES_MAX).contains(&id.len())
                && id.bytes().all(|byte| byte.is_ascii_graphic());
            if !is_usable
                || self.lobbies.values().filter(|lobby| !lobby.is_room()).count() >= self.capacity
            {
                return self.outlet.dropped_count += 1;
            }
            let coverage =
                Coverage { is_recorded: self.records, is_shown: true, delay, is_public: true };
            self.lobbies
                .insert(id.into(), Lobby::open(id.into(), coverage, None, &mut self.outlet));
            self.wanted_at = Some(self.outlet.now);
        }
        if let Some(lobby) = self
            .lobbies
            .get_mut(id)
            .filter(|lobby| !lobby.is_room() && !lobby.producers.contains(&producer))
        {
            lobby.producers.push(producer);
            lobby.raise_delay(delay);
            if lobby.is_closing {
                lobby.reopen(&mut self.outlet);
                self.wanted_at = Some(self.outlet.now);
            }
        }
    }

    fn disown(&mut self, producer: ConnectionId, is_meant: impl Fn(&str) -> bool) {
        for (id, lobby) in &mut self.lobbies {
            if lobby.producers.contains(&producer) && is_meant(id) {
                lobby.producers.retain(|&other| other != producer);
                if lobby.producers.is_empty() {
                    lobby.close(&mut self.outlet);
                }
            }
        }
    }

    fn room(&mut self, room: MatchId) -> Option<(&mut Lobby, &mut Outlet)> {
        Some((self.lobbies.get_mut(&*rooms::lobby_id(room))?, &mut self.outlet))
    }

    fn witness(&mut self, room: MatchId, event: RoomEvent, message: &[u8]) {
        if let RoomEvent::Opened(billing, seats) = &event {
            let id = LobbyId::from(rooms::lobby_id(room));
            let mut lobby = Lobby::open(id.clone(), billing.coverage, Some(room), &mut self.outlet);
            for call in rooms::opening(room, billing, seats) {
                lobby.receive(call, RPC_BYTES, true, &mut self.outlet);
            }
            for call in rooms::aircraft(&id, seats) {
                lobby.receive(call, 2 * RPC_BYTES, false, &mut self.outlet);
            }
            lobby.seats = seats.clone();
            self.lobbies.insert(id, lobby);
        } else if let Some((lobby, outlet)) = self.room(room) {
            let id = rooms::lobby_id(room);
            let Some(call) = rooms::call(&id, &event, message) else { return lobby.close(outlet) };
            lobby.receive(call, 2 * message.len() + 2 * RPC_BYTES, false, outlet);
            if let Some(call) = rooms::log_message(&id, &event, &lobby.seats) {
                lobby.receive(call, 2 * RPC_BYTES, false, outlet);
            }
        }
    }
}
