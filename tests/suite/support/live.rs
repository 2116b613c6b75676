//! A real server in this process, and blocking clients for it.

use std::io::{BufRead, BufReader, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use muster::server::{Config, Exposure, Launch, Server};
use muster_engine::{IoMode, RingSizes};
use muster_wire::matrix::{Channel, Client, ClientState, Inbox};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Launcher {
    pub io: IoMode,
    pub cores: usize,
    pub bind: IpAddr,
    pub ring_sizes: RingSizes,
    pub xdp: Option<String>,
}

impl Default for Launcher {
    fn default() -> Self {
        Self {
            io: IoMode::Auto,
            cores: 2,
            bind: Ipv4Addr::LOCALHOST.into(),
            ring_sizes: RingSizes::default(),
            xdp: None,
        }
    }
}

pub struct LiveServer {
    pub server: Server,
    _data_dir: tempfile::TempDir,
}

impl Launcher {
    pub fn start(self) -> LiveServer {
        let (Self { io, cores, bind, ring_sizes, xdp }, directory) =
            (self, tempfile::tempdir().unwrap());
        let (data_dir, cores) = (directory.path().to_owned(), NonZeroUsize::new(cores));
        let launch = Launch {
            config_file: None,
            data_dir,
            exposure: Exposure { bind, protocols: None },
            cores,
            cpus: None,
            busy_poll: Duration::ZERO,
            io,
            xdp,
            ephemeral_ports: true,
            ring_sizes,
        };
        // The charts' sampler would be counted among a test's allocations.
        let config = Config::parse("admin.history_minutes = 0").unwrap();
        LiveServer { server: Server::start(&config, &launch).unwrap(), _data_dir: directory }
    }
}

/// A TCP connection in clear.
pub struct LiveLobby(pub BufReader<TcpStream>);

impl LiveLobby {
    pub fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn sign_in(LiveServer { server, .. }: &LiveServer, name: &str) -> Self {
        let mut lobby = Self::connect(server.ready.listeners["spring"]);
        lobby.send(&format!("REGISTER {name} secret\nLOGIN {name} secret 0 * test"));
        lobby.wait_for("LOGININFOEND");
        lobby
    }

    /// Matches two players, and returns their room tickets.
    pub fn play(lobbies: &mut [Self; 2]) -> [String; 2] {
        lobbies.iter_mut().for_each(|lobby| lobby.send("c.matchmaking.join_queue duel"));
        for lobby in &mut *lobbies {
            lobby.wait_for("s.matchmaking.ready_check");
            lobby.send("c.matchmaking.ready");
        }
        let line = |lobby: &mut Self| lobby.wait_for("s.matchmaking.match_room");
        lobbies.each_mut().map(|lobby| line(lobby).split('\t').nth(2).unwrap().to_owned())
    }

    pub fn send(&mut self, line: &str) {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn wait_for(&mut self, prefix: &str) -> String {
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with(prefix)).unwrap_or_else(|| panic!("no {prefix} came"))
    }
}

/// A Matrix connection. Once it is warm it allocates nothing.
pub struct LiveMatrix {
    pub client: Client,
    /// The chance that a datagram from the server is lost.
    pub loss: f64,
    socket: UdpSocket,
    inbox: Inbox,
    /// How many messages of the inbox have been looked at.
    seen: usize,
    datagram: Vec<u8>,
}

impl LiveMatrix {
    pub fn join(LiveServer { server, .. }: &LiveServer, ticket: &str) -> Self {
        Self::connect(server.ready.listeners["matrix"], ticket)
    }

    /// Returns once it is welcomed or turned away. It takes datagrams from `address` only.
    pub fn connect(address: SocketAddr, ticket: &str) -> Self {
        let socket =
            UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).unwrap();
        socket.connect(address).unwrap();
        socket.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
        let client = Client::new(ticket.as_bytes(), Instant::now());
        let mut matrix = Self {
            client,
            loss: 0.0,
            socket,
            inbox: Inbox::default(),
            seen: 0,
            datagram: Vec::new(),
        };
        while matrix.client.state() == ClientState::Connecting {
            matrix.exchange();
        }
        matrix
    }

    pub fn send(&mut self, channel: Channel, message: &[u8]) {
        self.client.send(channel, message).unwrap();
        self.flush();
    }

    pub fn wait_for(&mut self, is_wanted: impl Fn(&[u8]) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let found =
                self.inbox.messages().skip(self.seen).position(|(_, message)| is_wanted(message));
            if let Some(position) = found {
                return self.seen += position + 1;
            }
            assert!(Instant::now() < deadline, "the message did not come");
            self.inbox.clear();
            self.seen = 0;
            self.exchange();
        }
    }

    /// Reads all that has come, without waiting.
    pub fn take_messages(&mut self, mut take: impl FnMut(&[u8])) {
        self.socket.set_nonblocking(true).unwrap();
        while self.socket.peek(&mut [0]).is_ok() {
            self.exchange();
        }
        self.flush();
        self.socket.set_nonblocking(false).unwrap();
        self.inbox.messages().skip(std::mem::take(&mut self.seen)).for_each(|(_, one)| take(one));
        self.inbox.clear();
    }

    pub fn exchange(&mut self) {
        self.flush();
        let mut buffer = [0; 1500];
        if let Ok(count) = self.socket.recv(&mut buffer)
            && fastrand::f64() >= self.loss
        {
            self.client.receive(Instant::now(), &buffer[..count], &mut self.inbox).unwrap();
        }
        self.flush();
    }

    fn flush(&mut self) {
        while self.client.write_datagram(Instant::now(), &mut self.datagram) {
            // The server may be gone already when a close is answered.
            let _ = self.socket.send(&self.datagram);
            self.datagram.clear();
        }
    }
}
