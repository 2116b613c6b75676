//! One hostile member of a room, over plain Matrix, sealed Matrix or a WebSocket. It sends as much as
//! the server takes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use muster_client::parts::{Incoming, Session, Ticket};
use muster_wire::matrix::{Channel, Client, ClientState, Inbox};
use muster_wire::websocket::Opcode;

use super::Shared;
use super::attacker::Front;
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
pub fn take_seats(players: &mut [Connection]) -> io::Result<Vec<Option<Ticket>>> {
    for player in players.iter_mut() {
        player.call("matchmaking/join_queue", r#"{"queue_id":1}"#)?;
    }
    for player in players.iter_mut() {
        player.skip_to("matchmaking/match_found")?;
        player.send(b"{\"name\":\"matchmaking/accept\",\"command\":{}}\n")?;
    }
    let ticket = |player: &mut Connection| {
        let line = player.skip_to("\"ticket\":\"")?;
        match Session::default().receive(line.as_bytes(), &mut Vec::new())? {
            Some((Incoming::Ticket(ticket), _)) => Ok(Some(ticket)),
            _ => Err(io::Error::other(format!("not a ticket: {line}"))),
        }
    };
    players.iter_mut().map(ticket).collect()
}

/// `index` chooses the way in. After its ticket has been used, it reconnects as a connection test.
pub fn run(
    shared: &Shared,
    server: SocketAddr,
    source: usize,
    index: usize,
    mut ticket: Option<Ticket>,
) -> io::Result<()> {
    let (seals, uses_websocket) = (index % 3 == 1, index % 3 == 2);
    if let Some(ticket) = ticket.take_if(|_| uses_websocket) {
        // An error is expected, since closing the connection is one of the server's defences.
        let _ = attack_by_websocket(shared, source, &ticket);
    }
    let own = source_address(server, source).unwrap_or(Ipv4Addr::LOCALHOST.into());
    let sockets = [UdpSocket::bind((own, 0))?, UdpSocket::bind((own, 0))?];
    for socket in &sockets {
        socket.connect(server)?;
        socket.set_read_timeout(Some(POLL_TIME))?;
    }
    while !shared.is_over.load(Relaxed) {
        match ticket.take() {
            Some(ticket) => attack(shared, ticket.redeem(seals, Instant::now())?, &sockets)?,
            None => attack(shared, Client::new(&[], Instant::now()), &sockets)?,
        }
    }
    Ok(())
}

/// A sealed client also keeps changing its port, and sends an altered and a replayed copy of each
/// datagram from the other one.
fn attack(shared: &Shared, mut client: Client, sockets: &[UdpSocket; 2]) -> io::Result<()> {
    let (mut inbox, mut datagram, mut received) = (Inbox::default(), Vec::new(), [0; 2048]);
    let [mut socket, mut other] = sockets.each_ref();
    while client.deadline().is_some() && !shared.is_over.load(Relaxed) {
        let is_welcomed = matches!(client.state(), ClientState::Welcomed { .. });
        let is_sealed = is_welcomed && client.connection().is_some_and(|own| own.is_sealed());
        if is_welcomed && client.connection().is_some_and(|own| own.held_bytes() < WINDOW_BYTES) {
            // The send is refused when the window is full.
            next_messages(shared).for_each(|(channel, message)| _ = client.send(channel, &message));
        }
        if is_sealed && rand::random_bool(0.1) {
            (socket, other) = (other, socket);
        }
        while client.write_datagram(Instant::now(), &mut datagram) {
            let mut sent = socket.send(&datagram)?;
            if is_sealed {
                sent += other.send(&datagram)?;
                // This makes its counter a new one, so that the server must try the tag.
                datagram[4] ^= 1;
                sent += other.send(&datagram)?;
            }
            shared.sent_bytes.fetch_add(sent, Relaxed);
            datagram.clear();
        }
        if let Ok(length) = socket.recv(&mut received) {
            inbox.clear();
            let _ = client.receive(Instant::now(), &received[..length], &mut inbox);
        }
    }
    Ok(())
}

/// It never reads.
fn attack_by_websocket(shared: &Shared, source: usize, ticket: &Ticket) -> io::Result<()> {
    let listener = shared.listeners[Front::AngenSocket as usize];
    let mut connection = Connection::open(listener, source, &shared.is_over)?;
    connection.upgrade("/room")?;
    connection.send_frame(Opcode::Text, ticket.key.as_bytes())?;
    connection.read_frame()?;
    loop {
        for (channel, message) in next_messages(shared) {
            connection.send_frame(Opcode::Binary, &[&[channel as u8], &message[..]].concat())?;
            shared.sent_bytes.fetch_add(message.len(), Relaxed);
        }
    }
}

fn next_messages(shared: &Shared) -> impl Iterator<Item = (Channel, Vec<u8>)> {
    let (commands, number) = shared.room_script.take();
    commands.flat_map(move |template| {
        let command = expand(template, number, &Facts::new());
        let words = Vec::from_iter(command.split(' '));
        let channel = if words[0] == "reliable" { Channel::Reliable } else { Channel::Unreliable };
        let byte = |word: &&str| u8::from_str_radix(word, 16).expect("the script has bytes here");
        let message = Vec::from_iter(words[2..4].iter().map(byte).chain(words[4].bytes()));
        std::iter::repeat_n(
            (channel, message),
            words[1].parse().expect("the script has a count here"),
        )
    })
}
