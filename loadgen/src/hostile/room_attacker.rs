//! One hostile Matrix client. It keeps its window full, in a room if it has a ticket.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use muster_wire::matrix::{Channel, Client, ClientState, Inbox};

use super::Shared;
use super::connection::Connection;
use super::script::{Facts, Script, expand};
use crate::net::source_address;

const WINDOW_BYTES: usize = 256 << 10;
const POLL_TIME: Duration = Duration::from_millis(10);

pub fn script() -> Script {
    Script::new(include_str!("scripts/matrix.txt"))
}

/// Gets the players matched in duels, where a member's share of the room's traffic is largest.
/// Returns their tickets.
pub fn take_seats(players: &mut [Connection]) -> io::Result<Vec<String>> {
    for player in players.iter_mut() {
        player.call("matchmaking/join_queue", r#"{"queue_id":1}"#)?;
    }
    for player in players.iter_mut() {
        player.read_after("matchmaking/match_found")?;
        player.send(b"{\"name\":\"matchmaking/accept\",\"command\":{}}\n")?;
    }
    players.iter_mut().map(|player| player.read_after("\"ticket\":\"")).collect()
}

/// After its ticket has been used, it reconnects as a connection test.
pub fn run(
    shared: &Shared,
    server: SocketAddr,
    source: usize,
    mut ticket: String,
) -> io::Result<()> {
    let own = source_address(server, source).unwrap_or(Ipv4Addr::LOCALHOST.into());
    let socket = UdpSocket::bind((own, 0))?;
    socket.connect(server)?;
    socket.set_read_timeout(Some(POLL_TIME))?;
    let (mut inbox, mut datagram, mut received) = (Inbox::default(), Vec::new(), [0; 2048]);
    while !shared.is_over.load(Relaxed) {
        let mut client = Client::new(std::mem::take(&mut ticket).as_bytes(), Instant::now());
        while client.deadline().is_some() && !shared.is_over.load(Relaxed) {
            if matches!(client.state(), ClientState::Welcomed { .. })
                && client.connection().is_some_and(|own| own.held_bytes() < WINDOW_BYTES)
            {
                send_attack(shared, &mut client);
            }
            while client.write_datagram(Instant::now(), &mut datagram) {
                shared.sent_bytes.fetch_add(socket.send(&datagram)?, Relaxed);
                datagram.clear();
            }
            if let Ok(length) = socket.recv(&mut received) {
                inbox.clear();
                let _ = client.receive(Instant::now(), &received[..length], &mut inbox);
            }
        }
    }
    Ok(())
}

fn send_attack(shared: &Shared, client: &mut Client) {
    let (commands, number) = shared.room_script.take();
    for template in commands {
        let command = expand(template, number, &Facts::new());
        let words = Vec::from_iter(command.split(' '));
        let channel = if words[0] == "reliable" { Channel::Reliable } else { Channel::Unreliable };
        let byte = |word: &&str| u8::from_str_radix(word, 16).expect("the script has bytes here");
        let message = Vec::from_iter(words[2..4].iter().map(byte).chain(words[4].bytes()));
        for _ in 0..words[1].parse().expect("the script has a count here") {
            // The send is refused when the window is full.
            let _ = client.send(channel, &message);
        }
    }
}
