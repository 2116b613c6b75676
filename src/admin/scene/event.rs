//! The lines of a scene. Scripts depend on them, so a key is never removed or renamed.

use serde::Serialize;

use super::lobby::LobbyInfo;

/// East, north and up in metres, then the heading in degrees.
pub type Place = [i32; 4];

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Player,
    Air,
    Ground,
    Missile,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    /// The recording is over, or the lobby has closed.
    Finished,
    Damaged,
    /// The scene has reached its size limit.
    Full,
    /// The reader fell behind, or the server is stopping.
    Dropped,
    Forbidden,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    Start { duration: Option<u64> },
    Live { delay: u64 },
    Lobby(LobbyInfo),
    Spawn { id: i64, kind: Kind, name: String, owner: String, at: Place },
    Move { to: Vec<(i64, Place)> },
    Die { id: i64, at: Place },
    Gone { id: i64, at: Place },
    Log { text: String },
    Join { seat: u8 },
    Leave { seat: u8, dropped: bool },
    Messages { counts: Vec<(u8, u32)> },
    Beat,
    End { why: Ending },
}

#[derive(Serialize)]
pub struct Line {
    /// Milliseconds since the scene's start.
    pub t: u64,
    #[serde(flatten)]
    pub event: Event,
}
