//! A blocking Angen client, for setting up a measurement.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::process::{Process, TIMEOUT};

pub struct Player(BufReader<TcpStream>);

impl Player {
    /// Creates the account if there is none.
    pub fn log_in(server: &Process, name: &str) -> Result<Self> {
        let socket = TcpStream::connect(server.listener("angen_plain")?)?;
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
