//! A connection's state as plain data, from which another process can carry the connection on.
//!
//! Two releases exchange these types, so they are kept apart from the types that do the work. They
//! hold ages and no times, so the time between saving and restoring counts towards no timeout.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::{As, Bytes};

use super::connection::Departure;

/// It holds the key of a sealed connection, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct SavedConnection {
    pub(super) id: u32,
    pub(super) state: SavedState,
    pub(super) seal: Option<SavedSeal>,
    pub(super) senders: [SavedSender; 2],
    pub(super) receivers: [SavedReceiver; 2],
    pub(super) unreliable: SavedQueue,
    pub(super) next_unreliable_in: u16,
    pub(super) pace: SavedPace,
    pub(super) control_messages: Vec<u8>,
    pub(super) time_replies: u8,
    pub(super) messages_queued: u32,
    pub(super) silent_for: Duration,
    pub(super) logged_in: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum SavedState {
    Open,
    Draining { time_left: Duration },
    CloseDue(Departure),
    Ended(Departure),
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedSeal {
    pub key: [u8; 16],
    pub is_server: bool,
    pub sent: u32,
    pub newest_received: u32,
    pub received_below: u128,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedSender {
    pub queue: SavedQueue,
    pub peer_next: u16,
    pub resend_interval: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedQueue {
    pub first: u16,
    pub pieces: Vec<SavedPiece>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedPiece {
    #[serde(with = "As::<Bytes>")]
    pub payload: Vec<u8>,
    pub is_split: bool,
    pub order: u32,
    pub sendings: u8,
    pub sent_ago: Option<Duration>,
    pub is_acked: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedReceiver {
    pub next: u16,
    pub is_ack_due: bool,
    /// The packets beyond a gap. They have been acked, so the peer will not send them again.
    pub early: Vec<SavedEarlyPacket>,
    #[serde(with = "As::<Bytes>")]
    pub partial: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedEarlyPacket {
    pub sequence: u16,
    pub is_split: bool,
    /// Unmasked.
    #[serde(with = "As::<Bytes>")]
    pub payload: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedPace {
    pub round_trip: Option<Duration>,
    pub window_bytes: u64,
}
