//! Several nodes: simulated in the first two, and with real PostgreSQL and NATS in the rest.

mod failover;
mod faults;
mod servers;
mod sharing;
mod silence;

use crate::support::angen::Gamer;
use crate::support::mesh::Mesh;
use crate::support::simulated::Simulated;

const NAMES: [&str; 6] = ["ada", "bob", "eve", "cat", "dan", "fay"];
const CONFIG: &str = "spring.silence_seconds = 10000\n";

fn mesh(config: &str) -> (Mesh, Simulated) {
    Mesh::start(|_| [CONFIG, config].concat(), &NAMES)
}

impl Mesh {
    fn gamer(&self, simulated: &mut Simulated, node: usize, name: &str) -> Gamer {
        self.go_to(simulated, node);
        simulated.gamer(name)
    }

    /// Follows the gamer's newest ticket. Returns their Matrix client, and the room's node.
    fn enter_room(&self, simulated: &mut Simulated, gamer: &Gamer) -> (usize, usize) {
        let room = simulated.pushes(gamer.line, "lobby/joined").pop().unwrap()["lobby"]["host_data"]["room"].take();
        let node = room["address"].as_str().unwrap()["198.51.100.".len()..][..1].parse().unwrap();
        self.go_to(simulated, node);
        (simulated.enter(room["ticket"].as_str().unwrap()), node)
    }
}
