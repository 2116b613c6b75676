//! A blocking Angen client, for setting up a measurement.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Result, ensure};
use muster_client::parts::Ticket;
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use crate::process::{Process, TIMEOUT};
use crate::udp::address_of;

pub struct Player(BufReader<TcpStream>);

/// The configuration of a queue that puts players in rooms of this size.
pub fn room_queue(room_size: usize) -> String {
    format!(
        "queues = [{{ id = 1, name = 'room', team_size = {}, ready_seconds = 0 }}]\n",
        room_size / 2
    )
}

/// Matches players in that queue, each from the address that a `Crowd` gives them. Returns them with
/// their tickets.
pub fn fill_rooms(server: &Process, count: usize) -> Result<(Vec<Player>, Vec<Ticket>)> {
    let (address, mut players) = (server.listener("angen_plain")?, Vec::new());
    for number in 0..count {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&SocketAddr::new(address_of(address, number), 0).into())?;
        socket.connect(&address.into())?;
        let player =
            players.push_mut(Player::log_in_on(socket.into(), &format!("player{number}"))?);
        player.call("matchmaking/join_queue", json!({ "queue_id": 1 }))?;
    }
    let ticket =
        |player: &mut Player| Ok(Ticket::read(&player.next_push("lobby/joined")?["lobby"])?);
    let tickets = players.iter_mut().map(ticket).collect::<Result<_>>()?;
    Ok((players, tickets))
}

impl Player {
    /// Creates the account if there is none.
    pub fn log_in(server: &Process, name: &str) -> Result<Self> {
        Self::log_in_on(TcpStream::connect(server.listener("angen_plain")?)?, name)
    }

    fn log_in_on(socket: TcpStream, name: &str) -> Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let mut player = Self(BufReader::new(socket));
        player.call("enfys/login", json!({ "name": name })).map(|_| player)
    }

    pub fn call(&mut self, name: &str, command: Value) -> Result<Value> {
        let frame = json!({ "name": name, "command": command, "message_id": "1" });
        self.0.get_mut().write_all(format!("{frame}\n").as_bytes())?;
        self.read_until(|frame| frame["message_id"] == "1")
    }

    pub fn next_push(&mut self, name: &str) -> Result<Value> {
        self.read_until(|frame| frame["name"] == name)
    }

    fn read_until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line)?;
            let mut frame: Value = serde_json::from_str(&line)?;
            ensure!(
                frame["name"] != "system/failure" && frame["name"] != "system/error",
                "{frame}"
            );
            if is_wanted(&frame) {
                return Ok(frame["message"].take());
            }
        }
    }
}
