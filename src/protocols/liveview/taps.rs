//! Taps pass one lobby's stream to another thread, such as the admin console's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use serde::{Deserialize, Serialize};

use super::mail::{Down, LobbyId, Requester, Up, ViewerRequest};
use super::services::Services;
use muster_model::{ConnectionId, ExportReader, ExportWriter, ImportError};

const TAPS_MAX: usize = 32;
/// A tap with more than either waiting is dropped. A busy lobby and the list make 120 pieces a second.
const PIECES_MAX: usize = 1024;
const BYTES_MAX: usize = 16 << 20;
/// How soon a dropped tap stops counting as a spectator.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The front number in a tap's connection id. No real front has it.
const FRONT: u8 = u8::MAX - 1;

pub(super) fn is_tap(viewer: ConnectionId) -> bool {
    viewer.front == FRONT
}

/// A lobby's state, in which each RPC has its time in milliseconds since the oldest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimedState {
    pub chunk: Arc<[u8]>,
    /// How far the stream has come, by the same clock.
    pub elapsed: Duration,
    pub delay: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    /// It comes first.
    State(TimedState),
    /// A batch, as a chunk.
    Game(Arc<[u8]>),
    /// A chunk of the lobby list, which is about other lobbies too.
    List(Arc<[u8]>),
    /// Why no producer was asked to join.
    Refusal(std::borrow::Cow<'static, str>),
    Closed,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TapRefusal {
    #[error("No such stream")]
    NoLobby,
    #[error("Too many streams are being followed, or the server is busy")]
    Busy,
}

/// Dropping it ends the subscription.
#[derive(Debug)]
pub struct Tap {
    pieces: Receiver<Piece>,
    waiting_bytes: Arc<AtomicUsize>,
}

struct TapSender {
    id: ConnectionId,
    lobby: LobbyId,
    has_state: bool,
    pieces: Sender<Piece>,
    waiting_bytes: Arc<AtomicUsize>,
    is_finished: bool,
}

#[derive(Default)]
pub struct Taps {
    senders: Vec<TapSender>,
    serial: u32,
}

impl Piece {
    fn bytes(&self) -> usize {
        match self {
            Self::State(TimedState { chunk, .. }) | Self::Game(chunk) | Self::List(chunk) => {
                chunk.len()
            }
            Self::Refusal(_) | Self::Closed => 0,
        }
    }
}

impl Tap {
    /// Fails as disconnected once the tap has fallen behind, or the server has stopped.
    pub fn next(&self, timeout: Duration) -> Result<Piece, RecvTimeoutError> {
        let piece = self.pieces.recv_timeout(timeout)?;
        self.waiting_bytes.fetch_sub(piece.bytes(), Relaxed);
        Ok(piece)
    }
}

impl TapSender {
    /// Ends the tap if the piece does not fit, so that a stream never has a gap.
    fn send(&mut self, piece: Piece) {
        let is_last = piece == Piece::Closed;
        self.is_finished = self.is_finished
            || self.waiting_bytes.fetch_add(piece.bytes(), Relaxed) > BYTES_MAX
            || self.pieces.try_send(piece).is_err()
            || is_last;
    }
}

impl Taps {
    /// With `joins`, producers are asked to enter the lobby, as a viewer would ask them.
    pub fn open(
        &mut self,
        lobby: LobbyId,
        joins: bool,
        services: &mut Services,
    ) -> Result<Tap, TapRefusal> {
        self.sweep(services);
        if self.senders.len() >= TAPS_MAX || services.up.is_congested(services.owner(&lobby)) {
            return Err(TapRefusal::Busy);
        }
        self.serial = self.serial.wrapping_add(1);
        let shard = services.up.shard() as u16;
        let id = ConnectionId { shard, front: FRONT, index: 0, serial: self.serial };
        let join = joins.then_some(ViewerRequest::Join);
        for request in [ViewerRequest::Subscribe].into_iter().chain(join) {
            let requester = Requester { viewer: id, sees_private: true, password: None };
            services.send_up(&lobby, Up::Request(lobby.clone(), request, requester));
        }
        let (sender, pieces) = bounded(PIECES_MAX);
        let tap = Tap { pieces, waiting_bytes: Arc::default() };
        self.senders.push(TapSender {
            id,
            lobby,
            has_state: false,
            pieces: sender,
            waiting_bytes: tap.waiting_bytes.clone(),
            is_finished: false,
        });
        Ok(tap)
    }

    pub fn receive(&mut self, mail: &Down, bytes: &[u8]) {
        let mut copy = None;
        let mut chunk = || copy.get_or_insert_with(|| Arc::<[u8]>::from(bytes)).clone();
        for sender in &mut self.senders {
            let piece = match mail {
                Down::TimedState(id, state) if *id == sender.id => {
                    sender.has_state = true;
                    Piece::State(state.clone())
                }
                Down::Frame(lobby) if sender.has_state && *lobby == sender.lobby => {
                    Piece::Game(chunk())
                }
                Down::ListFrame if sender.has_state => Piece::List(chunk()),
                Down::Refusal(id, reason) if *id == sender.id => Piece::Refusal(reason.clone()),
                Down::Listing(lobby, None) if *lobby == sender.lobby => Piece::Closed,
                Down::Gap(_) => {
                    sender.is_finished = true;
                    continue;
                }
                _ => continue,
            };
            sender.send(piece);
        }
    }

    pub fn export(&self, out: &mut ExportWriter) {
        out.put("taps", &Vec::from_iter(self.senders.iter().map(|tap| (tap.id, &tap.lobby))));
        out.put("last_tap", &self.serial);
    }

    /// The taps' readers end with the last build, so their lobbies are told.
    pub fn import(
        &mut self,
        from: ExportReader,
        services: &mut Services,
    ) -> Result<(), ImportError> {
        for (id, lobby) in from.get::<Vec<(_, LobbyId)>>("taps")? {
            services.send_up(&lobby, Up::Unsubscribe(lobby.clone(), id));
        }
        self.serial = from.get("last_tap")?;
        Ok(())
    }

    /// Returns when it must run again.
    pub fn turn(&mut self, services: &mut Services, now: Instant) -> Option<Instant> {
        self.sweep(services);
        (!self.senders.is_empty()).then_some(now + CHECK_INTERVAL)
    }

    fn sweep(&mut self, services: &mut Services) {
        let is_over = |sender: &mut TapSender| {
            sender.is_finished || Arc::strong_count(&sender.waiting_bytes) == 1
        };
        for TapSender { id, lobby, .. } in self.senders.extract_if(.., is_over) {
            services.send_up(&lobby, Up::Unsubscribe(lobby.clone(), id));
        }
    }
}
