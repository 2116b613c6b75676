//! One lobby: lists, streams and records what its producers send.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::{As, Same};

use super::late_join::{Change, LateJoin};
use super::listing::{self, Listing};
use super::output::Output;
use super::password_check::PasswordCheck;
use super::recording::Recording;
use super::rooms;
use super::stream::Stream;
use super::wrecks::LastPoses;
use crate::protocols::liveview::mail::{Down, LobbyId, Requester, ViewerRequest};
use crate::protocols::liveview::rpcs::{close_lobby, create_lobby, json_text, rpc};
use muster_model::{Age, BroadcastRules, ConnectionId, MatchId, NodeId, Person, RoomSeat, Secret};
use muster_wire::vtgr::{Rpc, Value, base_class, remove_secrets, sanitise_markup};

/// Producers are told to leave a lobby that has had no spectator for this long.
const IDLE_TIME: Duration = Duration::from_secs(5);
const REJOIN_INTERVAL: Duration = Duration::from_mins(1);

/// A viewer's order to record with nobody watching.
#[derive(Serialize, Deserialize)]
struct RecordOrder {
    requester: Requester,
    #[serde(with = "As::<Age>")]
    rejoin_at: Instant,
}

#[derive(Serialize, Deserialize)]
pub struct Lobby {
    id: LobbyId,
    /// The producers that have listed the lobby. It closes when the last has gone.
    pub producers: Vec<ConnectionId>,
    /// A room's players, by seat.
    pub seats: Vec<RoomSeat>,
    /// A closing lobby is removed once its delayed batches have been sent.
    pub is_closing: bool,
    broadcast_rules: BroadcastRules,
    /// Timestamps count from here, and so never follow a change of the wall clock.
    #[serde(with = "As::<(Age, Same)>")]
    origin: (Instant, i64),
    listing: Listing,
    is_listing_stale: bool,
    password: PasswordCheck,
    stream: Stream,
    pub recording: Recording,
    last_poses: LastPoses,
    /// The next batch. Each RPC has its size, and whether the lobby list has carried it.
    rpcs: Vec<Rpc>,
    notes: Vec<(usize, bool)>,
    record_order: Option<RecordOrder>,
    /// A viewer who asked to record, and whose password is still being checked.
    candidate: Option<Requester>,
    /// Until then, the delayed stream still holds events from when the lobby was private.
    #[serde(with = "As::<Age>")]
    private_until: Instant,
    #[serde(with = "As::<Option<Age>>")]
    leave_at: Option<Instant>,
}

impl Lobby {
    /// `match_id` is set if the lobby shows one of this server's relay rooms.
    pub fn open(
        id: LobbyId,
        broadcast_rules: BroadcastRules,
        match_id: Option<MatchId>,
        output: &mut Output,
    ) -> Self {
        if broadcast_rules.is_shown {
            output.list.push(create_lobby(&id));
            let shard = output.lane.shard();
            output.broadcast(|| Down::Owner(id.clone(), shard, None), &[]);
        }
        let mut recording = Recording::default();
        (recording.match_id, recording.is_match_public) = (match_id, broadcast_rules.is_public);
        Self {
            id,
            producers: Vec::new(),
            seats: Vec::new(),
            is_closing: false,
            broadcast_rules,
            origin: (output.now, output.unix_millis),
            listing: Listing::default(),
            is_listing_stale: true,
            password: PasswordCheck::default(),
            stream: Stream::with_delay(broadcast_rules.delay),
            recording,
            last_poses: LastPoses::default(),
            rpcs: Vec::new(),
            notes: Vec::new(),
            record_order: None,
            candidate: None,
            private_until: output.now,
            leave_at: None,
        }
    }

    pub fn is_room(&self) -> bool {
        self.recording.match_id.is_some()
    }

    pub fn is_gone(&self) -> bool {
        self.is_closing && self.stream.is_drained()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.stream.deadline()
    }

    pub fn note_gap(&mut self) {
        self.recording.note_gap();
    }

    pub fn receive(&mut self, mut call: Rpc, bytes: usize, is_for_list: bool, output: &mut Output) {
        let (was_connected, was_private) = (self.listing.is_connected(), self.listing.is_private());
        let is_about_lobby = base_class(&call.class_name) == "VTOLLobby";
        if is_about_lobby {
            remove_secrets(&mut call);
            sanitise_markup(&mut call);
            if self.listing.note(&call, bytes) {
                self.is_listing_stale = true;
                self.stream.note_listing_changed();
            }
            match &*call.method {
                "CloseLobby" => return self.close(output),
                "ConnectionResult" => self
                    .note_result(call.args.first().and_then(Value::as_bool) == Some(true), output),
                _ => {}
            }
        }
        let is_open = !self.listing.is_private() && self.stream.delay.is_zero();
        let is_listed = is_for_list
            && self.broadcast_rules.is_shown
            && (is_open || listing::is_public(&call.method));
        output.list.extend(is_listed.then(|| call.clone()));
        call.timestamp = Some(self.millis(output.now) as f64);
        self.rpcs.push(call);
        self.notes.push((bytes, is_listed));

        if self.listing.is_private() && !was_private {
            self.stream.remove_untrusted(&self.id, output);
        } else if was_private {
            self.private_until = output.now + self.stream.delay;
        }
        if self.listing.is_connected() != was_connected {
            self.leave_at = (!was_connected).then_some(output.now + IDLE_TIME);
            if was_connected {
                self.password.forget();
            }
            self.stop_recording(output);
            self.start_recording(output);
        }
    }

    pub fn close(&mut self, output: &mut Output) {
        self.stop_recording(output);
        (self.is_closing, self.record_order) = (true, None);
        self.producers.clear();
    }

    /// Resets a closing lobby that has been listed again. Only its spectators stay.
    pub fn reopen(&mut self, output: &mut Output) {
        self.receive(rpc("VTOLLobby", "SyncLeaveLobby", Some(&self.id), []), 0, false, output);
        if self.listing.is_private() {
            self.private_until = output.now + self.stream.delay;
        }
        (self.listing, self.password) = Default::default();
        (self.is_closing, self.is_listing_stale) = (false, true);
    }

    /// Replaces the name of a room's player whose account has been erased.
    pub fn rename(&mut self, new: &Person, output: &mut Output) {
        let Some(seat) = self.seats.iter_mut().find(|seat| seat.person.id == new.id) else {
            return;
        };
        let old = std::mem::replace(&mut seat.person, new.clone());
        let rename = |call: &mut Rpc| rooms::rename(call, &old, new);
        self.rpcs.iter_mut().chain(self.recording.state.rpcs_mut()).for_each(rename);
        self.stream.edit_state(rename);
        if let Some(mut info) = self.listing.info().cloned() {
            rename(&mut info);
            self.receive(info, super::RPC_BYTES, true, output);
        }
    }

    /// A lobby that several producers share has the longest of their delays.
    pub fn raise_delay(&mut self, delay: Duration) {
        self.stream.delay = self.stream.delay.max(delay);
    }

    fn stop_recording(&mut self, output: &mut Output) {
        self.cut_batch(output);
        self.recording.stop(self.millis(output.now), output);
    }

    pub fn grant(&mut self, request: ViewerRequest, requester: Requester, output: &mut Output) {
        let (viewer, is_trusted) = (requester.viewer, self.password.admits(&requester));
        let is_open = !self.listing.is_private() && output.now >= self.private_until;
        // Asked to join again, a producer repeats `ConnectionResult`. Viewers then subscribe a
        // second time, and lose every entity that they already have.
        let is_producer_staying = self.listing.is_connected() && self.leave_at.is_some();
        match request {
            _ if !self.broadcast_rules.is_shown => {}
            ViewerRequest::Subscribe if is_trusted || is_open => {
                self.stream.subscribe(viewer, is_trusted)
            }
            ViewerRequest::Subscribe => {
                self.stream.unsubscribe(viewer);
                output.send(viewer.shard, Down::ShutOut(self.id.clone(), viewer), &[])
            }
            ViewerRequest::Join | ViewerRequest::Record if self.is_room() => {}
            ViewerRequest::Join if is_producer_staying && self.stream.has_subscriber(viewer) => {}
            ViewerRequest::Record if is_producer_staying && (is_trusted || is_open) => {
                self.keep_recording(requester, output)
            }
            ViewerRequest::Join | ViewerRequest::Record => match self.join(&requester, output) {
                Err(reason) => output.send(viewer.shard, Down::Refusal(viewer, reason.into()), &[]),
                Ok(()) if request == ViewerRequest::Join => {}
                Ok(()) if is_trusted || is_open => self.keep_recording(requester, output),
                Ok(()) => self.candidate = Some(requester),
            },
        }
    }

    pub fn unsubscribe(&mut self, viewer: ConnectionId) {
        self.stream.unsubscribe(viewer);
    }

    pub fn note_link(&mut self, node: NodeId, is_up: bool, output: &mut Output) {
        if !is_up {
            self.stream.unsubscribe_node(node);
        } else if self.broadcast_rules.is_shown {
            let lines = self.listing.lines(&self.id, self.record_order.is_some());
            let owner = Down::Owner(self.id.clone(), output.lane.shard(), Some(lines));
            output.send(node.every_shard(), owner, &[]);
        }
    }

    /// Call this with the list's batch, so that a new connection is told each change once.
    pub fn publish_listing(&mut self, output: &mut Output) {
        if std::mem::take(&mut self.is_listing_stale) && self.broadcast_rules.is_shown {
            let lines = self.listing.lines(&self.id, self.record_order.is_some());
            output.broadcast(|| Down::Listing(self.id.clone(), Some(lines.clone())), &[]);
        }
    }

    pub fn repeat_listing(&self, shard: usize, output: &mut Output) {
        if self.broadcast_rules.is_shown {
            let lines = self.listing.lines(&self.id, self.record_order.is_some());
            output.send(shard, Down::Owner(self.id.clone(), output.lane.shard(), None), &[]);
            output.send(shard, Down::Listing(self.id.clone(), Some(lines)), &[]);
        }
    }

    pub fn withdraw_listing(&self, output: &mut Output) {
        if self.broadcast_rules.is_shown {
            output.list.push(close_lobby(&self.id));
            output.broadcast(|| Down::Listing(self.id.clone(), None), &[]);
        }
    }

    pub fn flush(&mut self, output: &mut Output) {
        self.cut_batch(output);
        self.stream.release(&self.id, &self.listing, self.millis(output.now), output);
    }

    /// Runs about once a second.
    pub fn maintain(&mut self, output: &mut Output) {
        let now = output.now;
        if self.recording.is_due_for_change(self.millis(now)) {
            self.stop_recording(output);
        }
        self.start_recording(output);
        if self.is_room() || self.is_closing {
            return;
        }
        if !self.listing.is_connected() {
            let is_due =
                |order: &mut RecordOrder| order.rejoin_at <= now && self.listing.has_players();
            if let Some(mut order) = self.record_order.take_if(is_due) {
                // If another attempt is under way, that one serves as well.
                let _ = self.join(&order.requester, output);
                order.rejoin_at = now + REJOIN_INTERVAL;
                self.record_order = Some(order);
            }
        } else if self.stream.is_watched() || self.record_order.is_some() {
            self.leave_at = Some(now + IDLE_TIME);
        } else if self.leave_at.take_if(|time| *time <= now).is_some() {
            output.command(&json!({ "type": "LeaveLobby", "lobbyId": self.id }));
        }
    }

    fn note_result(&mut self, is_success: bool, output: &mut Output) {
        self.password.note_result(is_success, output.now);
        if let Some(requester) = self.candidate.take().filter(|one| self.password.admits(one)) {
            self.keep_recording(requester, output);
        }
        // The retry waits, or failures could become a flood. A private lobby takes one attempt at a
        // time.
        let may_retry = !is_success && !self.listing.is_private();
        if let Some(order) = self.record_order.as_mut().filter(|_| may_retry) {
            order.rejoin_at = order.rejoin_at.min(output.now + IDLE_TIME);
        }
    }

    fn keep_recording(&mut self, requester: Requester, output: &mut Output) {
        self.record_order =
            Some(RecordOrder { requester, rejoin_at: output.now + REJOIN_INTERVAL });
        self.is_listing_stale = true;
        let mark = json_text(&listing::recording_mark(&self.id));
        output.broadcast(|| Down::ListText, mark.as_bytes());
    }

    fn join(&mut self, requester: &Requester, output: &mut Output) -> Result<(), &'static str> {
        if self.listing.is_private()
            && !self.password.attempt_join(requester, self.listing.is_connected(), output.now)?
        {
            return Ok(());
        }
        output.command(&match requester.password.as_ref().map(Secret::text) {
            Some(password) => {
                json!({ "type": "JoinPasswordLobby", "lobbyId": self.id, "password": password })
            }
            None => json!({ "type": "JoinLobby", "lobbyId": self.id }),
        });
        Ok(())
    }

    fn start_recording(&mut self, output: &mut Output) {
        if !self.broadcast_rules.is_recorded
            || !self.listing.is_connected()
            || self.is_closing
            || self.recording.is_running()
        {
            return;
        }
        self.cut_batch(output);
        let timing = (self.millis(output.now), self.stream.delay);
        let id = self.recording.start(&self.id, &self.listing, timing, output);
        if let Some(id) = id.filter(|_| !self.is_room()) {
            output.command(&json!({ "type": "LobbyReplayId", "lobbyId": self.id, "replayId": id }));
        }
    }

    fn cut_batch(&mut self, output: &mut Output) {
        if self.rpcs.is_empty() {
            return;
        }
        let noted = self.rpcs.iter().zip(&self.notes);
        let changes = Vec::from_iter(noted.clone().filter_map(|(call, &(bytes, _))| {
            let wreck = self.last_poses.note(call);
            LateJoin::is_changed_by(call).then(|| Change { rpc: call.clone(), bytes, wreck })
        }));
        if self.broadcast_rules.is_recorded {
            changes.iter().for_each(|change| self.recording.state.apply(change));
        }
        if self.broadcast_rules.is_shown {
            let unsent = noted.filter(|(_, (_, is_listed))| !is_listed).map(|(call, _)| call);
            // With no delay, an opponent could read team messages while they still matter.
            let shows_all =
                !self.is_room() || self.broadcast_rules.is_public && !self.stream.delay.is_zero();
            let shown = unsent.filter(|call| shows_all || !rooms::is_confidential(call));
            self.stream.add(shown, changes, output);
        }
        let bytes = self.notes.drain(..).map(|(bytes, _)| bytes).sum();
        self.recording.append(std::mem::take(&mut self.rpcs), bytes, output);
    }

    fn millis(&self, now: Instant) -> i64 {
        self.origin.1 + now.duration_since(self.origin.0).as_millis() as i64
    }
}
