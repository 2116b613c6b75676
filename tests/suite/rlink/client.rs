//! A stand-in for the game, on the simulation or over real TLS.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use muster_engine::crypto_provider;
use muster_wire::websocket::{self, Message, Opcode, Reader};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::listeners::RLINK_PLAIN;
use crate::support::live::PATIENCE;
use crate::support::process::{MUSTER, Process};
use crate::support::simulated::{Line, Simulated};

pub const HOST: &str = "aoe-api.worldsedgelink.com";
pub const VERSION: &str = "appbinarychecksum=1&datachecksum=-2&moddllfile=INVALID&moddllchecksum=0&modname=INVALID&modversion=INVALID&versionFlags=0";
const POLL_VERSION: &str = "appBinCRC=1&dataCRC=-2&modDLLFile=INVALID&modDllCRC=0&modName=INVALID&modVersion=INVALID&versionFlags=0";
pub const PARTY: &str = "matchtype=1&maxplayers=4&visible=0";

#[derive(Clone, Debug)]
pub struct Player {
    pub id: Value,
    pub session: String,
    pub socket: usize,
    pub welcome: Value,
}

pub fn post(path: &str, body: &str) -> String {
    format!("POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub fn login_request(number: u32, more: &str) -> String {
    let form = format!(
        "accountType=STEAM&platformUserID=7656119000000{number:04}&alias=Player{number}&clientLibVersion=194"
    );
    post(
        "/game/login/platformlogin",
        &format!("{form}&macAddress=02-00-00-00-00-01&country=DE&{more}"),
    )
}

/// Returns the status and the body.
pub fn read_response(mut reader: impl BufRead) -> Option<(u16, String)> {
    let head = Vec::from_iter(
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
    );
    let status = head.first()?[9..12].parse().unwrap();
    if status == 100 {
        return read_response(reader);
    }
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?;
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    Some((status, String::from_utf8(body).unwrap()))
}

pub trait Backend {
    /// Each request goes on a new connection, so that they land on both shards.
    fn send(&mut self, request: &str) -> (u16, String);

    fn open_socket(&mut self, session: &str) -> usize;

    fn next_push(&mut self, socket: usize) -> Option<Value>;

    fn log_in(&mut self, number: u32, more: &str) -> Player {
        let welcome: Value =
            serde_json::from_str(&self.send(&login_request(number, more)).1).unwrap();
        assert_eq!(welcome[0], 0, "{welcome}");
        let session = welcome[1].as_str().unwrap().to_owned();
        Player {
            id: welcome[5][0][1].clone(),
            socket: self.open_socket(&session),
            session,
            welcome,
        }
    }

    #[track_caller]
    fn call(&mut self, player: &Player, route: &str, form: &str) -> Value {
        let (status, body) = self.send(&post(
            &format!("/game/{route}"),
            &format!("{form}&sessionID={}", player.session),
        ));
        assert_eq!(status, 200, "{route}");
        serde_json::from_str(&body).unwrap()
    }

    #[track_caller]
    fn succeeds(&mut self, player: &Player, route: &str, form: &str) -> Value {
        let answer = self.call(player, route, form);
        assert_eq!(answer[0], 0, "{route}: {answer}");
        answer
    }

    #[track_caller]
    fn is_refused(&mut self, player: &Player, route: &str, form: &str) {
        assert_eq!(self.call(player, route, form)[0], 2, "{route}");
    }

    /// The payload of the next push of that name. Those before it are discarded.
    fn push(&mut self, player: &Player, name: &str) -> Option<Value> {
        let mut push =
            std::iter::from_fn(|| self.next_push(player.socket)).find(|push| push[1] == name)?;
        assert_eq!((&push[0], &push[2]), (&json!(0), &player.id));
        Some(push[3].take())
    }

    /// Returns the advert's id.
    fn host(&mut self, player: &Player, more: &str) -> Value {
        let mut answer = self.try_to_host(player, more);
        assert_eq!(answer[0], 0, "{answer}");
        answer[1].take()
    }

    fn try_to_host(&mut self, player: &Player, more: &str) -> Value {
        let form = format!("advertisementid=-1&relayRegion=eu&party=-1&{}", settings(more));
        self.call(player, "advertisement/host", &form)
    }

    fn join(&mut self, player: &Player, id: &Value, more: &str) -> Value {
        self.call(
            player,
            "advertisement/join",
            &format!("advertisementid={id}&{VERSION}&party=-1&race=-1&team=-1&{more}"),
        )
    }

    fn invite(&mut self, inviter: &Player, id: &Value, invitee: &Player) -> Value {
        let form = format!("gatheringid={id}&inviteeid={}", invitee.id);
        self.call(inviter, "invitation/extendInvitation", &form)[0].take()
    }

    fn add_peer(&mut self, host: &Player, id: &Value, peer: &Player) -> Value {
        let form = format!("match_id={id}&profile_ids=[{}]&race_ids=[0]&teamIDs=[-1]", peer.id);
        self.call(host, "party/peerAdd", &form)[0].take()
    }

    fn start_match(&mut self, host: &Player, id: &Value) -> Value {
        self.call(host, "advertisement/updateState", &format!("advertisementid={id}&state=1"))[0]
            .take()
    }

    fn leave(&mut self, player: &Player, id: &Value) {
        self.succeeds(player, "advertisement/leave", &format!("advertisementid={id}"));
    }

    fn poll(&mut self, player: &Player, more: &str) -> Value {
        self.succeeds(
            player,
            "automatch2/polling",
            &format!("{POLL_VERSION}&matchTypes=[6]&partySessionID=444&{more}"),
        )
    }

    /// The first hosts, and nobody else has joined yet. Returns the match's id.
    fn open_automatch(&mut self, players: &[&Player], more: &str) -> Value {
        players.iter().for_each(|player| _ = self.poll(player, more));
        let id = self.poll(players[0], more)[12].take();
        self.succeeds(
            players[0],
            "advertisement/update",
            &format!("advertisementid={id}&{}", settings("")),
        );
        id
    }

    /// As `open_automatch`, and started.
    fn automatch(&mut self, players: &[&Player], more: &str) -> Value {
        let id = self.open_automatch(players, more);
        players[1..].iter().for_each(|player| assert_eq!(self.join(player, &id, "")[0], 0));
        assert_eq!(self.start_match(players[0], &id), 0);
        id
    }

    fn report_win(
        &mut self,
        reporter: &Player,
        id: &Value,
        [winner, loser]: [&Player; 2],
    ) -> Value {
        let form = format!(
            "match_id={id}&profile_ids=[{},{}]&results=[1,0]&countersZip=%ff",
            winner.id, loser.id
        );
        self.call(reporter, "party/reportMatch", &form)[0].take()
    }
}

pub fn settings(more: &str) -> String {
    format!(
        "{VERSION}&description=Game&mapname=my+map&matchtype=0&maxplayers=8&options=b3B0&slotinfo=c2xvdA%3D%3D&visible=1&state=-1&{more}"
    )
}

pub struct Virtual {
    pub simulated: Simulated,
    sockets: Vec<(Line, VecDeque<Value>)>,
}

impl Virtual {
    pub fn new(config: &str) -> Self {
        Self::on(Simulated::seeded(config, &["ada"]))
    }

    pub fn on(simulated: Simulated) -> Self {
        Self { simulated, sockets: Vec::new() }
    }

    pub fn with_players<const N: usize>(config: &str) -> (Self, [Player; N]) {
        let mut game = Self::new(config);
        let players = std::array::from_fn(|index| game.log_in(index as u32 + 1, ""));
        (game, players)
    }

    pub fn begin(&mut self, request: &str) -> Line {
        let line = self.simulated.connect_to(RLINK_PLAIN);
        self.simulated.write(line, request.as_bytes());
        line
    }

    pub fn answer(&mut self, line: Line) -> Option<(u16, String)> {
        read_response(&*self.simulated.server.read(line))
    }

    pub fn line(&self, socket: usize) -> Line {
        self.sockets[socket].0
    }

    pub fn say(&mut self, socket: usize, opcode: Opcode, text: &str) {
        self.simulated
            .server
            .write(self.line(socket), &websocket::masked(opcode, text.as_bytes(), [1, 2, 3, 4]));
    }

    /// Everyone's sockets ping meanwhile, as the game's do.
    pub fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            (0..self.sockets.len()).for_each(|socket| self.say(socket, Opcode::Ping, ""));
            self.simulated.wait(crate::support::seconds(1));
        }
    }
}

impl Backend for Virtual {
    fn send(&mut self, request: &str) -> (u16, String) {
        let line = self.begin(request);
        let answer = self.answer(line).unwrap();
        self.simulated.server.reset(line);
        answer
    }

    fn open_socket(&mut self, session: &str) -> usize {
        let line = self.begin("GET /wss/ HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n");
        assert!(self.simulated.server.read(line).starts_with(b"HTTP/1.1 101"));
        self.sockets.push((line, VecDeque::new()));
        if !session.is_empty() {
            self.say(
                self.sockets.len() - 1,
                Opcode::Text,
                &json!({ "operation": 0, "sessionToken": session }).to_string(),
            );
        }
        self.sockets.len() - 1
    }

    fn next_push(&mut self, socket: usize) -> Option<Value> {
        let (line, pushes) = &mut self.sockets[socket];
        let (mut bytes, mut reader, mut used) =
            (self.simulated.server.read(*line), Reader::new(false, 1 << 20), 0);
        while let Some((length, message)) = reader.read(&mut bytes[used..]).unwrap() {
            used += length;
            if let Some(Message::Text(text)) = message {
                pushes.push_back(serde_json::from_str(text).unwrap());
            }
        }
        pushes.pop_front()
    }
}

type Secure = StreamOwned<ClientConnection, TcpStream>;

/// The real binary. Its clients verify the certificate against `/cacert.pem`'s file.
pub struct Real {
    pub server: Process,
    pub directory: TempDir,
    sockets: HashMap<usize, tungstenite::WebSocket<Secure>>,
}

impl Real {
    pub fn start(config: &str, options: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("muster.toml"), config).unwrap();
        let options = [&["--config=muster.toml", "--cores=2"], options].concat();
        let server = Process::start(Command::new(MUSTER), directory.path(), &options).unwrap();
        Self { server, directory, sockets: HashMap::new() }
    }

    pub fn root_path(&self) -> PathBuf {
        self.directory.path().join("data/rlink-root.pem")
    }

    fn connect(&self) -> Secure {
        let socket =
            TcpStream::connect(("127.0.0.1", self.server.listener("rlink").port())).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        start_tls(socket, &self.root_path())
    }
}

pub fn start_tls(socket: TcpStream, root: &Path) -> Secure {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(root).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions();
    let config = builder.unwrap().with_root_certificates(roots).with_no_client_auth();
    StreamOwned::new(
        ClientConnection::new(Arc::new(config), HOST.try_into().unwrap()).unwrap(),
        socket,
    )
}

impl Backend for Real {
    fn send(&mut self, request: &str) -> (u16, String) {
        let mut stream = self.connect();
        stream.write_all(request.as_bytes()).unwrap();
        read_response(BufReader::new(stream)).unwrap()
    }

    fn open_socket(&mut self, session: &str) -> usize {
        let (mut socket, _) =
            tungstenite::client(format!("wss://{HOST}/wss/"), self.connect()).unwrap();
        socket.send(json!({ "operation": 0, "sessionToken": session }).to_string().into()).unwrap();
        self.sockets.insert(self.sockets.len(), socket);
        self.sockets.len() - 1
    }

    fn next_push(&mut self, socket: usize) -> Option<Value> {
        serde_json::from_str(self.sockets.get_mut(&socket)?.read().unwrap().to_text().ok()?).ok()
    }
}
