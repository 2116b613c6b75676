//! The connection that streams the script.

use std::io;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::batches::Batches;
use super::script::{Script, sequences_of};
use super::socket::WebSocket;

/// The server drops a producer that is silent for 30 s, and a large audience can take that long to
/// join.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Producer {
    socket: WebSocket,
    script: Script,
    /// `None` once it has been sent.
    password: Option<String>,
    batches: Batches,
    kept_alive_at: Instant,
}

impl Producer {
    pub fn new(socket: WebSocket, script: Script, password: String, batches: Batches) -> Self {
        let (password, kept_alive_at) = (Some(password), Instant::now());
        Self { socket, script, password, batches, kept_alive_at }
    }

    /// Discards what the server sends, and opens the lobby as soon as it can.
    pub fn serve(&mut self, buffer: &mut [u8], has_hung_up: bool) -> io::Result<()> {
        self.socket.read(buffer, has_hung_up, |_| {})?;
        if let Some(password) = self.password.take_if(|_| self.socket.is_upgraded()) {
            self.socket.queue(&password);
            self.socket.queue(&lines(self.script.announcement(), None));
        }
        self.socket.flush()
    }

    pub fn write_batch(&mut self) -> io::Result<()> {
        let rpcs = sequences_of(self.batches.count()).map(|sequence| self.script.rpc(sequence));
        self.socket.queue(&lines(rpcs, Some(&self.script.lobby)));
        self.batches.add(Instant::now());
        self.socket.flush()
    }

    pub fn keep_alive(&mut self, now: Instant) -> io::Result<()> {
        if self.password.is_none() && self.kept_alive_at + KEEP_ALIVE_INTERVAL <= now {
            self.kept_alive_at = now;
            self.socket.queue("\n");
        }
        self.socket.flush()
    }
}

fn lines(rpcs: impl IntoIterator<Item = Value>, game: Option<&str>) -> String {
    let line = |mut rpc: Value| {
        rpc["type"] = "rpcPacket".into();
        rpc["gameId"] = game.into();
        rpc.to_string() + "\n"
    };
    rpcs.into_iter().map(line).collect()
}
