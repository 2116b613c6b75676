//! Spectators with no socket: each hands one lobby's stream to another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::mail::{Applicant, Down, LobbyId, Up, Wish};
use super::services::Services;
use muster_model::ConnectionId;

const TAPS_MAX: usize = 32;
/// A tap with more than either waiting is dropped. A busy lobby and the list make 120 pieces a second.
const PIECES_MAX: usize = 1024;
const BYTES_MAX: usize = 16 << 20;
/// How soon a tap that was let go of stops counting as a spectator.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// No protocol has this number.
const FRONT: u8 = u8::MAX - 1;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    /// A chunk: first the lobby's state, then each batch.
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

struct Spout {
    id: ConnectionId,
    lobby: LobbyId,
    has_state: bool,
    pieces: Sender<Piece>,
    waiting_bytes: Arc<AtomicUsize>,
    is_finished: bool,
}

#[derive(Default)]
pub struct Taps {
    spouts: Vec<Spout>,
    serial: u32,
}

impl Piece {
    fn bytes(&self) -> usize {
        if let Self::Game(chunk) | Self::List(chunk) = self { chunk.len() } else { 0 }
    }
}

impl Tap {
    /// It is disconnected once it has fallen behind, or the server has stopped.
    pub fn next(&self, patience: Duration) -> Result<Piece, RecvTimeoutError> {
        let piece = self.pieces.recv_timeout(patience)?;
        self.waiting_bytes.fetch_sub(piece.bytes(), Relaxed);
        Ok(piece)
    }
}

impl Spout {
    /// Nothing follows a piece that did not fit, so that a stream has no gap.
    fn pour(&mut self, piece: Piece) {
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
        if self.spouts.len() >= TAPS_MAX || services.up.is_congested() {
            return Err(TapRefusal::Busy);
        }
        self.serial = self.serial.wrapping_add(1);
        let shard = services.up.shard() as u16;
        let id = ConnectionId { shard, front: FRONT, index: 0, serial: self.serial };
        for wish in [Wish::Subscribe].into_iter().chain(joins.then_some(Wish::Join)) {
            let applicant = Applicant { viewer: id, sees_private: true, password: None };
            services.send_up(&lobby, Up::Wish(lobby.clone(), wish, applicant), &[]);
        }
        let (sender, pieces) = bounded(PIECES_MAX);
        let tap = Tap { pieces, waiting_bytes: Arc::default() };
        self.spouts.push(Spout {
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
        for spout in &mut self.spouts {
            let piece = match mail {
                Down::State(_, id, state) if *id == spout.id => {
                    spout.has_state = true;
                    Piece::Game(state.clone())
                }
                Down::Frame(lobby) if spout.has_state && *lobby == spout.lobby => {
                    Piece::Game(chunk())
                }
                Down::ListFrame if spout.has_state => Piece::List(chunk()),
                Down::Refusal(id, reason) if *id == spout.id => Piece::Refusal(reason.clone()),
                Down::Listing(lobby, None) if *lobby == spout.lobby => Piece::Closed,
                _ => continue,
            };
            spout.pour(piece);
        }
    }

    /// Returns when it must run again.
    pub fn turn(&mut self, services: &mut Services, now: Instant) -> Option<Instant> {
        self.sweep(services);
        (!self.spouts.is_empty()).then_some(now + CHECK_INTERVAL)
    }

    fn sweep(&mut self, services: &mut Services) {
        let is_over =
            |spout: &mut Spout| spout.is_finished || Arc::strong_count(&spout.waiting_bytes) == 1;
        for Spout { id, lobby, .. } in self.spouts.extract_if(.., is_over) {
            services.send_up(&lobby, Up::Unsubscribe(lobby.clone(), id), &[]);
        }
    }
}
