use rustc_hash::FxHashSet;

use crate::domain::{Command, ConnectionId, Input, SpectatorCommand};
use crate::protocols::web::{Peer, Web};

/// The connections that the home knows of, and so must be told the end of.
#[derive(Default)]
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
