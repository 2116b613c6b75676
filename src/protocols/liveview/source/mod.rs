//! Runs the lobbies that one shard owns, and routes producers' lines to them.

mod late_join;
mod line;
mod listing;
mod lobby;
mod output;
mod password_check;
mod recording;
mod rooms;
mod stream;
mod wrecks;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

pub use self::line::Address;
use self::lobby::Lobby;
pub use self::output::Output;
pub use self::password_check::{NEEDS_PASSWORD, WRONG_PASSWORD};
use super::mail::{Down, LobbyId, Up, shard_of};
use muster_engine::earliest;
use muster_model::{
    BroadcastRules, ConnectionId, ExportReader, ExportWriter, ImportError, MatchId, RoomEvent,
};
use muster_wire::vtgr::{Rpc, Value, base_class};

const BATCH_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / 60);
const CARE_INTERVAL: Duration = Duration::from_secs(1);
const ID_BYTES_MAX: usize = 64;
/// What an RPC takes in memory beyond its text.
const RPC_BYTES: usize = 128;

pub struct Lobbies {
    lobbies: BTreeMap<LobbyId, Lobby>,
    pub output: Output,
    /// This shard's share of the producers' lobbies.
    capacity: usize,
    records: bool,
    /// The earliest that the next batch may leave.
    batch_at: Instant,
    /// When a lobby next has something to send.
    wanted_at: Option<Instant>,
    care_at: Instant,
}

impl Lobbies {
    pub fn new(output: Output, capacity: usize, records: bool) -> Self {
        let now = output.now;
        let lobbies = BTreeMap::new();
        Self { lobbies, output, capacity, records, batch_at: now, wanted_at: None, care_at: now }
    }

    pub fn receive(&mut self, mail: Up, bytes: &[u8]) {
        self.wanted_at = Some(self.output.now);
        match mail {
            Up::Line { producer, delay, lobby } => match serde_json::from_slice(bytes) {
                Ok(call) => {
                    self.receive_message(producer, delay, lobby, call, bytes.len() + RPC_BYTES)
                }
                Err(_) => self.output.dropped_count += 1,
            },
            Up::ProducerLeft(producer) => self.disown(producer, |_| true),
            Up::Room(room, event) => self.room_event(room, event, bytes),
            Up::RoomGap(room) => {
                self.room(room).into_iter().for_each(|(lobby, _)| lobby.note_gap())
            }
            Up::Request(id, request, requester) => {
                if let Some(lobby) = self.lobbies.get_mut(&id) {
                    lobby.grant(request, requester, &mut self.output);
                }
            }
            Up::Kick(id, player) if self.lobbies.contains_key(&id) => {
                self.output.tell_producers(&format!("crash_{id}_{player}"))
            }
            Up::Kick(..) => {}
            Up::Erased(person) => {
                self.lobbies.values_mut().for_each(|lobby| lobby.rename(&person, &mut self.output))
            }
            Up::Link(node, is_up) => self
                .lobbies
                .values_mut()
                .for_each(|lobby| lobby.note_link(node, is_up, &mut self.output)),
            Up::Unsubscribe(id, viewer) => {
                self.lobbies.get_mut(&id).into_iter().for_each(|lobby| lobby.unsubscribe(viewer))
            }
        }
    }

    /// Returns when it must run again.
    pub fn turn(&mut self) -> Option<Instant> {
        let now = self.output.now;
        if now >= self.care_at {
            self.care_at = now + CARE_INTERVAL;
            self.lobbies.values_mut().for_each(|lobby| lobby.maintain(&mut self.output));
        }
        if self.wanted_at.is_some_and(|time| now >= time.max(self.batch_at)) {
            self.flush();
            // Batches keep to a fixed schedule, so that a late turn does not delay those after it.
            let lateness = (now - self.batch_at).as_nanos() % BATCH_INTERVAL.as_nanos();
            self.batch_at = now + BATCH_INTERVAL - Duration::from_nanos(lateness as u64);
        }
        let care_at = (!self.lobbies.is_empty()).then_some(self.care_at);
        earliest([self.wanted_at.map(|time| time.max(self.batch_at)), care_at])
    }

    /// Stops sending to the shards that are overrun, and starts afresh with those that read again.
    /// Call this after a flush. Returns whether it has sent mail.
    pub fn review_overruns(&mut self) -> bool {
        let Output { lane, overrun, .. } = &mut self.output;
        overrun.extend(lane.stalled().filter(|&shard| lane.is_overrun(shard)));
        let recovered = Vec::from_iter(overrun.extract_if(.., |&shard| !lane.is_overrun(shard)));
        for &shard in &recovered {
            self.output.send(shard, Down::Gap(self.output.lane.shard()), &[]);
            self.lobbies.values().for_each(|lobby| lobby.repeat_listing(shard, &mut self.output));
        }
        !recovered.is_empty()
    }

    pub fn export(&self, out: &mut ExportWriter) {
        out.put("lobbies", &self.lobbies);
        out.put("list", &self.output.list);
        out.put("overrun", &self.output.overrun);
    }

    pub fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        (self.lobbies, self.wanted_at) = (from.get("lobbies")?, Some(from.now));
        (self.output.list, self.output.overrun) = (from.get("list")?, from.get("overrun")?);
        self.lobbies.values_mut().for_each(|lobby| lobby.recording.resume(&self.output));
        Ok(())
    }

    pub fn stop(&mut self) {
        self.lobbies.values_mut().for_each(|lobby| lobby.close(&mut self.output));
    }

    fn flush(&mut self) {
        let output = &mut self.output;
        self.lobbies.values_mut().for_each(|lobby| lobby.publish_listing(output));
        output.flush_list();
        self.lobbies.retain(|_, lobby| {
            lobby.flush(output);
            if lobby.is_gone() {
                lobby.withdraw_listing(output);
            }
            !lobby.is_gone()
        });
        output.flush_list();
        self.wanted_at = self.lobbies.values().filter_map(Lobby::deadline).min();
    }

    fn receive_message(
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
            // Not forwarded, since viewers would close the lobbies of other producers.
            (_, "Application", "SyncLobbies", Some(Value::Array(ids))) => {
                let ids = BTreeSet::from_iter(ids.iter().filter_map(Value::as_str));
                self.disown(producer, |id| !ids.contains(id));
                return ids.into_iter().for_each(|id| self.open(producer, delay, id));
            }
            // A producer's own `Client` calls, such as `pong`, are for nobody else.
            (_, "Application", "CreateLobby" | "SyncLobbies", _) | (_, "Client", ..) => return,
            (_, "VTOLLobby", ..) => call.id.as_deref().unwrap_or_default().into(),
            _ => return self.output.list.extend(self.owns("").then_some(call)),
        };
        let is_live = |lobby: &&mut Lobby| !lobby.is_room() && !lobby.is_closing;
        if let Some(lobby) = self.lobbies.get_mut(&id).filter(is_live) {
            lobby.raise_delay(delay);
            lobby.receive(call, bytes, is_for_list, &mut self.output);
        }
    }

    fn owns(&self, id: &str) -> bool {
        shard_of(id, &self.output.lane) == self.output.lane.shard()
    }

    fn open(&mut self, producer: ConnectionId, delay: Duration, id: &str) {
        if !self.owns(id) {
            return;
        }
        // A lobby that closed in this same batch must be dealt with first.
        if self.lobbies.get(id).is_some_and(|lobby| lobby.is_closing) {
            self.flush();
        }
        if !self.lobbies.contains_key(id) {
            let is_usable = (1..=ID_BYTES_MAX).contains(&id.len())
                && id.bytes().all(|byte| byte.is_ascii_graphic());
            if !is_usable
                || self.lobbies.values().filter(|lobby| !lobby.is_room()).count() >= self.capacity
            {
                return self.output.dropped_count += 1;
            }
            let is_recorded = self.records;
            let rules = BroadcastRules { is_recorded, is_shown: true, delay, is_public: true };
            self.lobbies.insert(id.into(), Lobby::open(id.into(), rules, None, &mut self.output));
            self.wanted_at = Some(self.output.now);
        }
        if let Some(lobby) = self.lobbies.get_mut(id)
            && !lobby.is_room()
            && !lobby.producers.contains(&producer)
        {
            lobby.producers.push(producer);
            lobby.raise_delay(delay);
            if lobby.is_closing {
                lobby.reopen(&mut self.output);
                self.wanted_at = Some(self.output.now);
            }
        }
    }

    fn disown(&mut self, producer: ConnectionId, is_meant: impl Fn(&str) -> bool) {
        for (id, lobby) in &mut self.lobbies {
            if lobby.producers.contains(&producer) && is_meant(id) {
                lobby.producers.retain(|&other| other != producer);
                if lobby.producers.is_empty() {
                    lobby.close(&mut self.output);
                }
            }
        }
    }

    fn room(&mut self, room: MatchId) -> Option<(&mut Lobby, &mut Output)> {
        Some((self.lobbies.get_mut(&*rooms::lobby_id(room))?, &mut self.output))
    }

    fn room_event(&mut self, room: MatchId, event: RoomEvent, message: &[u8]) {
        if let RoomEvent::Opened(broadcast, seats) = &event {
            let id = LobbyId::from(rooms::lobby_id(room));
            let mut lobby =
                Lobby::open(id.clone(), broadcast.broadcast_rules, Some(room), &mut self.output);
            for call in rooms::opening(room, broadcast, seats) {
                lobby.receive(call, RPC_BYTES, true, &mut self.output);
            }
            for call in rooms::aircraft(&id, seats) {
                lobby.receive(call, 2 * RPC_BYTES, false, &mut self.output);
            }
            lobby.seats = seats.clone();
            self.lobbies.insert(id, lobby);
        } else if let Some((lobby, output)) = self.room(room) {
            let id = rooms::lobby_id(room);
            let Some(call) = rooms::call(&id, &event, message) else { return lobby.close(output) };
            lobby.receive(call, 2 * message.len() + 2 * RPC_BYTES, false, output);
            if let Some(call) = rooms::log_message(&id, &event, &lobby.seats) {
                lobby.receive(call, 2 * RPC_BYTES, false, output);
            }
        }
    }
}
