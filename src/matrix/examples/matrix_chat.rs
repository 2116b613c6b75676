use std::collections::HashSet;

use muster_matrix::{Channel, Departure, Game, Login, PeerId, Peers, Server};

/// Lets in whoever knows the password, and repeats each message to the others.
#[derive(Default)]
struct Chat(HashSet<PeerId>);

impl Game for Chat {
    fn login(&mut self, peers: &mut Peers, peer: PeerId, login: &Login) {
        if login.ticket == b"open sesame" && peers.welcome(peer, login.character_id) {
            self.0.insert(peer);
        } else {
            peers.close(peer);
        }
    }

    fn message(&mut self, peers: &mut Peers, from: PeerId, channel: Channel, message: &[u8]) {
        for &peer in self.0.iter().filter(|&&peer| peer != from) {
            // A peer that cannot keep up is closed, and `left` follows.
            let _ = peers.send(peer, channel, message);
        }
    }

    fn left(&mut self, _: &mut Peers, peer: PeerId, _: Departure) {
        self.0.remove(&peer);
    }
}

fn main() -> std::io::Result<()> {
    Server::on(([127, 0, 0, 1], 25000).into()).start(|_core| Chat::default())?.wait()
}
