//! Gives connections access to lobbies, downloads and the home.

use std::time::Instant;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::downloads::Downloads;
use super::mail::{Up, shard_of};
use super::owners::Owners;
use super::settings::LiveViewSettings;
use crate::protocols::web::{Peer, Web};
use muster_engine::Mailbox;
use muster_model::{Command, ConnectionId, Input, SpectatorCommand};

/// What viewers, taps and HTTP routes share on one shard.
pub struct Services {
    pub settings: LiveViewSettings,
    pub up: Mailbox<Up>,
    pub owners: Owners,
    pub callers: Callers,
    pub downloads: Downloads,
}

impl Services {
    pub fn send_up(&mut self, lobby: &str, mail: Up) {
        self.up.send(self.owner(lobby), mail);
    }

    /// Flushes first, so that one turn's burst does not count while its receiver has room.
    pub fn is_congested(&mut self, shard: usize, now: Instant) -> bool {
        self.up.has_congestion() && {
            self.up.flush(now);
            self.up.is_congested(shard)
        }
    }

    pub fn owner(&self, lobby: &str) -> usize {
        self.owners.owner(lobby).unwrap_or_else(|| shard_of(lobby, &self.up))
    }
}

/// The connections that have sent a command. The home must be told when they close.
#[derive(Default, Serialize, Deserialize)]
pub struct Callers(FxHashSet<ConnectionId>);

impl Callers {
    pub fn ask(&mut self, web: &mut Web, peer: Peer, command: SpectatorCommand) {
        self.0.insert(peer.id);
        web.to_home
            .push(Input::Command { from: peer.caller(), command: Command::Spectator(command) });
    }

    pub fn closed(&mut self, web: &mut Web, peer: Peer) {
        if self.0.remove(&peer.id) {
            web.to_home.push(Input::Disconnected { from: peer.caller(), deliberate: true });
        }
    }
}
