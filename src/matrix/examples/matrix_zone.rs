//! The start of a Firefall server: it takes each client from Login into a zone.

use muster_matrix::{Channel, Game, Login, MessageKind, PeerId, Peers, Server, Zone};

pub struct Emulator {
    zone: Zone,
}

impl Default for Emulator {
    fn default() -> Self {
        // The timestamp is that of build 1869's map. An instance's low byte is its controller, 251.
        Self { zone: Zone::new(448, c"New Eden", 1_423_683_554_911, 0x01FB) }
    }
}

impl Game for Emulator {
    fn login(&mut self, peers: &mut Peers, peer: PeerId, login: &Login) {
        // A real server checks `login.ticket` against its web login first.
        if peers.welcome(peer, login.character_id) {
            let _ = peers.enter_zone(peer, &self.zone);
        }
    }

    fn message(&mut self, peers: &mut Peers, peer: PeerId, channel: Channel, message: &[u8]) {
        let (Channel::Matrix, Some(build)) = (channel, peers.build(peer)) else { return };
        match build.kind_of(message) {
            Some(MessageKind::ClientStatus) => {
                _ = peers.send(peer, channel, &build.matrix_status())
            }
            // The keyframes of the player's character go next, on `Channel::Reliable`.
            Some(MessageKind::EnterZoneAck) => println!("{peer:?} has loaded {:?}", self.zone.name),
            _ => {}
        }
    }
}

fn main() -> std::io::Result<()> {
    Server::on(([127, 0, 0, 1], 25000).into())
        .max_backlog_bytes(4 << 20)
        .flush_interval(std::time::Duration::from_millis(10))
        .start(|_core| Emulator::default())?
        .wait()
}
