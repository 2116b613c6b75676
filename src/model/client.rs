//! What a client's program is, and what it can do. Rules ask for these capabilities, so that none
//! of them has to know a protocol.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::origins::Origin;

/// Every lobby and queue belongs to one game, and takes only clients that can play it. The
/// variants' names and discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Game {
    /// Any game that is played in this server's relay rooms.
    Relay = 0,
    Spring = 1,
    Angen = 2,
    Rlink = 3,
    /// Any game that is played on a studio's own servers.
    Service = 4,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Capabilities {
    /// The client can take a ticket, and so join the queues of [`Game::Relay`] and [`Game::Service`].
    pub enters_rooms: bool,
    /// Nobody else can read the connection, so it may be sent the secret that seals a room.
    #[serde(default)]
    pub is_private: bool,
    /// The user is shown to others, and takes messages and party invitations from anyone.
    pub is_listed: bool,
    /// The client is told of everyone who is online, so its shard follows the public state.
    pub lists_everyone: bool,
}

/// What a protocol states about a connection that logs in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientInfo {
    /// The program's name, shown to other users.
    pub name: String,
    pub game: Game,
    #[serde(default)]
    pub machine: Option<Origin>,
    #[serde(default)]
    pub capabilities: Capabilities,
    /// The connection replaces the user's other exclusive connection, if there is one.
    pub is_exclusive: bool,
    /// How long the user stays present if this is their last connection and it drops.
    pub grace: Duration,
}

impl Capabilities {
    /// Whether a client of the game `own` can take part in a lobby or queue of `game`.
    pub fn can_play(self, own: Game, game: Game) -> bool {
        game == own || matches!(game, Game::Relay | Game::Service) && self.enters_rooms
    }
}

impl ClientInfo {
    pub fn can_play(&self, game: Game) -> bool {
        self.capabilities.can_play(self.game, game)
    }
}
