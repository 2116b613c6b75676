//! One lobby: what comes in is listed, streamed and recorded.

use std::time::{Duration, Instant};

use serde_json::json;

use super::door::Door;
use super::late_join::LateJoin;
use super::listing::{self, Listing};
use super::outlet::Outlet;
use super::rooms;
use super::stream::Stream;
use super::tape::Tape;
use crate::protocols::liveview::mail::{Applicant, Down, LobbyId, Wish};
use crate::protocols::liveview::rpcs::{close_lobby, create_lobby, json_text, rpc};
use muster_model::{ConnectionId, Coverage, MatchId, NodeId, Person, RoomSeat, Secret};
use muster_wire::vtgr::{Rpc, Value, base_class, remove_secrets, sanitise_markup};

/// A lobby with no spectator for this long is left.
const IDLE_TIME: Duration = Duration::from_secs(5);
const REJOIN_INTERVAL: Duration = Duration::from_mins(1);

/// A viewer's order to record with nobody watching.
struct Vigil {
    applicant: Applicant,
    rejoin_at: Instant,
}

pub struct Lobby {
    id: LobbyId,
    /// Those that have listed it. It closes with the last.
    pub producers: Vec<ConnectionId>,
    /// A room's players, by seat.
    pub seats: Vec<RoomSeat>,
    /// It is removed once its delay has run out.
    pub is_closing: bool,
    coverage: Coverage,
    /// Timestamps count from here, and so never follow a change of the wall clock.
    origin: (Instant, i64),
    listing: Listing,
    is_listing_stale: bool,
    door: Door,
    stream: Stream,
    tape: Tape,
    /// The next batch. Each RPC has its size, and whether the lobby list has carried it.
    rpcs: Vec<Rpc>,
    notes: Vec<(usize, bool)>,
    vigil: Option<Vigil>,
    /// Such an order whose password is still on trial.
    candidate: Option<Applicant>,
    /// A delayed stream still holds what happened while the lobby was private.
    private_until: Instant,
    leave_at: Option<Instant>,
}

impl Lobby {
    /// A room of this server has a match.
    pub fn open(
        id: LobbyId,
        coverage: Coverage,
        match_id: Option<MatchId>,
        outlet: &mut Outlet,
    ) -> Self {
        if coverage.is_shown {
            outlet.list.push(create_lobby(&id));
            if outlet.lane.has_gateway() {
                outlet
                    .lane
                    .send(NodeId::ABROAD, Down::Abroad(id.clone(), outlet.lane.shard(), None));
            }
        }
        let mut tape = Tape::default();
        (tape.match_id, tape.is_match_public) = (match_id, coverage.is_public);
        Self {
            id,
            producers: Vec::new(),
            seats: Vec::new(),
            is_closing: false,
            coverage,
            origin: (outlet.now, outlet.unix_millis),
            listing: Listing::default(),
            is_listing_stale: true,
            door: Door::default(),
            stream: Stream::with_delay(coverage.delay),
            tape,
            rpcs: Vec::new(),
            notes: Vec::new(),
            vigil: None,
            candidate: None,
            private_until: outlet.now,
            leave_at: None,
        }
    }

    pub fn is_room(&self) -> bool {
        self.tape.match_id.is_some()
    }

    pub fn is_gone(&self) -> bool {
        self.is_closing && self.stream.is_drained()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.stream.deadline()
    }

    pub fn note_gap(&mut self) {
        self.tape.note_gap();
    }

    pub fn receive(&mut self, mut call: Rpc, bytes: usize, is_for_list: bool, outlet: &mut Outlet) {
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
                "CloseLobby" => return self.close(outlet),
                "ConnectionResult" => self
                    .hear_result(call.args.first().and_then(Value::as_bool) == Some(true), outlet),
                _ => {}
            }
        }
        let is_open = !self.listing.is_private() && self.stream.delay.is_zero();
        let is_listed =
            is_for_list && self.coverage.is_shown && (is_open || listing::is_public(&call.method));
        outlet.list.extend(is_listed.then(|| call.clone()));
        call.timestamp = Some(self.millis(outlet.now) as f64);
        self.rpcs.push(call);
        self.notes.push((bytes, is_listed));

        if self.listing.is_private() && !was_private {
            self.stream.shut_out_strangers(&self.id, outlet);
        } else if was_private {
            self.private_until = outlet.now + self.stream.delay;
        }
        if self.listing.is_connected() != was_connected {
            self.leave_at = (!was_connected).then_some(outlet.now + IDLE_TIME);
            if was_connected {
                self.door.forget();
            }
            self.stop_recording(outlet);
            self.start_recording(outlet);
        }
    }

    pub fn close(&mut self, outlet: &mut Outlet) {
        self.stop_recording(outlet);
        (self.is_closing, self.vigil) = (true, None);
        self.producers.clear();
    }

    /// For one that is listed again before its delay has run out. Only its spectators stay.
    pub fn reopen(&mut self, outlet: &mut Outlet) {
        self.receive(rpc("VTOLLobby", "SyncLeaveLobby", Some(&self.id), []), 0, false, outlet);
        self.private_until = if self.listing.is_private() {
            outlet.now + self.stream.delay
        } else {
            self.private_until
        };
        (self.listing, self.door) = Default::default();
        (self.is_closing, self.is_listing_stale) = (false, true);
    }

    /// For a player of a room, whose account has been erased.
    pub fn rename(&mut self, new: &Person, outlet: &mut Outlet) {
        let Some(seat) = self.seats.iter_mut().find(|seat| seat.person.id == new.id) else {
            return;
        };
        let old = std::mem::replace(&mut seat.person, new.clone());
        let rename = |call: &mut Rpc| rooms::rename(call, &old, new);
        self.rpcs.iter_mut().chain(self.tape.state.rpcs_mut()).for_each(rename);
        self.stream.edit_state(rename);
        if let Some(mut info) = self.listing.info().cloned() {
            rename(&mut info);
            self.receive(info, super::RPC_BYTES, true, outlet);
        }
    }

    /// A lobby that several producers share has the longest of their delays.
    pub fn raise_delay(&mut self, delay: Duration) {
        self.stream.delay = self.stream.delay.max(delay);
    }

    fn stop_recording(&mut self, outlet: &mut Outlet) {
        self.cut_batch(outlet);
        self.tape.stop(self.millis(outlet.now), outlet);
    }

    pub fn grant(&mut self, wish: Wish, applicant: Applicant, outlet: &mut Outlet) {
        let (viewer, is_trusted) = (applicant.viewer, self.door.admits(&applicant));
        let is_open = !self.listing.is_private() && outlet.now >= self.private_until;
        // Asked to join again, a producer repeats `ConnectionResult`. Viewers then subscribe a
        // second time, and lose every entity that they already have.
        let is_producer_staying = self.listing.is_connected() && self.leave_at.is_some();
        match wish {
            _ if !self.coverage.is_shown => {}
            Wish::Subscribe if is_trusted || is_open => self.stream.subscribe(viewer, is_trusted),
            Wish::Subscribe => {
                self.stream.unsubscribe(viewer);
                outlet.lane.send(viewer.shard.into(), Down::ShutOut(self.id.clone(), viewer))
            }
            Wish::Join | Wish::Record if self.is_room() => {}
            Wish::Join if is_producer_staying && self.stream.has_subscriber(viewer) => {}
            Wish::Record if is_producer_staying && (is_trusted || is_open) => {
                self.keep_vigil(applicant, outlet)
            }
            Wish::Join | Wish::Record => match self.join(&applicant, outlet) {
                Err(reason) => {
                    outlet.lane.send(viewer.shard.into(), Down::Refusal(viewer, reason.into()))
                }
                Ok(()) if wish == Wish::Join => {}
                Ok(()) if is_trusted || is_open => self.keep_vigil(applicant, outlet),
                Ok(()) => self.candidate = Some(applicant),
            },
        }
    }

    pub fn unsubscribe(&mut self, viewer: ConnectionId) {
        self.stream.unsubscribe(viewer);
    }

    pub fn note_link(&mut self, node: NodeId, is_up: bool, outlet: &mut Outlet) {
        if !is_up {
            self.stream.unsubscribe_node(node);
        } else if self.coverage.is_shown {
            let lines = self.listing.lines(&self.id, self.vigil.is_some());
            outlet.lane.send(
                node.every_shard(),
                Down::Abroad(self.id.clone(), outlet.lane.shard(), Some(lines)),
            );
        }
    }

    /// Goes with the list's batch, so that a new connection is told each change once.
    pub fn publish_listing(&mut self, outlet: &mut Outlet) {
        if std::mem::take(&mut self.is_listing_stale) && self.coverage.is_shown {
            let lines = self.listing.lines(&self.id, self.vigil.is_some());
            outlet.broadcast(|| Down::Listing(self.id.clone(), Some(lines.clone())), &[]);
        }
    }

    pub fn withdraw_listing(&self, outlet: &mut Outlet) {
        if self.coverage.is_shown {
            outlet.list.push(close_lobby(&self.id));
            outlet.broadcast(|| Down::Listing(self.id.clone(), None), &[]);
        }
    }

    pub fn flush(&mut self, outlet: &mut Outlet) {
        self.cut_batch(outlet);
        self.stream.release(&self.id, &self.listing, outlet);
    }

    /// Runs about once a second.
    pub fn look_after(&mut self, outlet: &mut Outlet) {
        let now = outlet.now;
        if self.tape.is_due_for_change(self.millis(now)) {
            self.stop_recording(outlet);
        }
        self.start_recording(outlet);
        if self.is_room() || self.is_closing {
            return;
        }
        if !self.listing.is_connected() {
            if let Some(mut vigil) =
                self.vigil.take_if(|vigil| vigil.rejoin_at <= now && self.listing.has_players())
            {
                // If another attempt is under way, that one serves as well.
                let _ = self.join(&vigil.applicant, outlet);
                vigil.rejoin_at = now + REJOIN_INTERVAL;
                self.vigil = Some(vigil);
            }
        } else if self.stream.is_watched() || self.vigil.is_some() {
            self.leave_at = Some(now + IDLE_TIME);
        } else if self.leave_at.take_if(|time| *time <= now).is_some() {
            outlet.command(&json!({ "type": "LeaveLobby", "lobbyId": self.id }));
        }
    }

    fn hear_result(&mut self, is_success: bool, outlet: &mut Outlet) {
        self.door.hear_result(is_success, outlet.now);
        if let Some(applicant) = self.candidate.take().filter(|one| self.door.admits(one)) {
            self.keep_vigil(applicant, outlet);
        }
        // Not at once, which could become a flood. A private lobby takes one attempt at a time.
        if let Some(vigil) =
            self.vigil.as_mut().filter(|_| !is_success && !self.listing.is_private())
        {
            vigil.rejoin_at = vigil.rejoin_at.min(outlet.now + IDLE_TIME);
        }
    }

    fn keep_vigil(&mut self, applicant: Applicant, outlet: &mut Outlet) {
        self.vigil = Some(Vigil { applicant, rejoin_at: outlet.now + REJOIN_INTERVAL });
        self.is_listing_stale = true;
        let mark = json_text(&listing::recording_mark(&self.id));
        outlet.broadcast(|| Down::ListText, mark.as_bytes());
    }

    fn join(&mut self, applicant: &Applicant, outlet: &mut Outlet) -> Result<(), &'static str> {
        if self.listing.is_private()
            && !self.door.knock(applicant, self.listing.is_connected(), outlet.now)?
        {
            return Ok(());
        }
        outlet.command(&match applicant.password.as_ref().map(Secret::text) {
            Some(password) => {
                json!({ "type": "JoinPasswordLobby", "lobbyId": self.id, "password": password })
            }
            None => json!({ "type": "JoinLobby", "lobbyId": self.id }),
        });
        Ok(())
    }

    fn start_recording(&mut self, outlet: &mut Outlet) {
        if !self.coverage.is_recorded
            || !self.listing.is_connected()
            || self.is_closing
            || self.tape.is_running()
        {
            return;
        }
        self.cut_batch(outlet);
        let id = self.tape.start(
            &self.id,
            &self.listing,
            (self.millis(outlet.now), self.stream.delay),
            outlet,
        );
        if let Some(id) = id.filter(|_| !self.is_room()) {
            outlet.command(&json!({ "type": "LobbyReplayId", "lobbyId": self.id, "replayId": id }));
        }
    }

    fn cut_batch(&mut self, outlet: &mut Outlet) {
        if self.rpcs.is_empty() {
            return;
        }
        let noted = self.rpcs.iter().zip(&self.notes);
        let changes = noted.clone().filter(|(call, _)| LateJoin::is_changed_by(call));
        let changes = Vec::from_iter(changes.map(|(call, &(bytes, _))| (call.clone(), bytes)));
        if self.coverage.is_recorded {
            changes.iter().for_each(|(call, bytes)| self.tape.state.apply(call, *bytes));
        }
        if self.coverage.is_shown {
            let unsent = noted.filter(|(_, (_, is_listed))| !is_listed).map(|(call, _)| call);
            // With no delay, an opponent could read them while they still matter.
            let shows_all =
                !self.is_room() || self.coverage.is_public && !self.stream.delay.is_zero();
            let shown = unsent.filter(|call| shows_all || !rooms::is_confidential(call));
            self.stream.add(shown, changes, outlet);
        }
        let bytes = self.notes.drain(..).map(|(bytes, _)| bytes).sum();
        self.tape.append(std::mem::take(&mut self.rpcs), bytes, outlet);
    }

    fn millis(&self, now: Instant) -> i64 {
        self.origin.1 + now.duration_since(self.origin.0).as_millis() as i64
    }
}
