//! A client that knows only `docs/matrix.md` and `docs/rooms.md`. It takes its layouts, constants
//! and examples from their tables and uses none of Muster's wire code, so a wrong page fails here.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use muster::matrix::{Channel, Game, Login, PeerId, Peers};
use muster::server::Control;
use muster_engine::{Mailbox, Path, Shard, Simulation, Waker};
use muster_matrix::{Endpoint, EndpointConfig};

use crate::support::simulated::{Line, Simulated};
use crate::support::{bytes, millis, seconds};

const BUILDS: [u32; 3] = [1802, 1869, 1962];
const USUAL_BUILD: u32 = 1869;
const HANDSHAKE: &[&str] = &["POKE", "HEHE", "KISS", "HUGG"];
/// A layout with no fixed bytes fits almost anything, so it comes last in each of these lists.
const CONTROL: &[&str] = &["Close", "TimeRequest", "TimeReply", "Ack"];
const TO_ROOM: &[&str] = &["ToEveryone", "ToTeam", "ToSeat", "Ranking", "Draw", "NoContest"];
const FROM_ROOM: &[&str] = &["Joined", "Left", "Undeliverable", "Receipt", "Stopping", "Relayed"];

// Reading the pages

type Row = Vec<String>;

/// The rows of all tables, by the title of each table's first column.
static TABLES: LazyLock<BTreeMap<String, Vec<Row>>> = LazyLock::new(|| {
    let mut tables = BTreeMap::<_, Vec<Row>>::new();
    for page in ["matrix", "rooms"] {
        let path = format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap();
        for table in text.split("\n\n").filter(|block| block.starts_with('|')) {
            let cells = |line: &str| line.split('|').skip(1).map(|c| c.trim().to_owned()).collect();
            let rows: Vec<Row> = table.lines().map(cells).collect();
            tables.entry(rows[0][0].clone()).or_default().extend_from_slice(&rows[2..]);
        }
    }
    tables
});

fn row(table: &str, key: &str) -> &'static Row {
    let found = TABLES[table].iter().find(|row| row[0] == key);
    found.unwrap_or_else(|| panic!("the table {table} has no row {key}"))
}

/// Reads the number at the start of a cell, such as `1,400 bytes`.
fn number(cell: &str) -> Option<u64> {
    cell.split(' ').next()?.replace(',', "").parse().ok()
}

fn limit(name: &str) -> usize {
    number(&row("Limit", name)[1]).unwrap() as usize
}

fn of_build(name: &str, build: u32) -> u64 {
    let column = 1 + BUILDS.iter().position(|&known| known == build).unwrap();
    number(&row("Value", name)[column]).unwrap_or(0)
}

fn ack_id(channel: u64) -> Option<u64> {
    number(&row("Channel", &channel.to_string())[1])
}

/// The mark of a packet that has been sent `sendings` times before.
fn mark(sendings: usize) -> u64 {
    let index = if sendings == 0 { 0 } else { 1 + (sendings - 1) % 3 };
    number(&TABLES["Sending"][index][1]).unwrap()
}

fn masked(payload: &[u8], mark: u64) -> Vec<u8> {
    let row = TABLES["Sending"].iter().find(|row| number(&row[1]) == Some(mark)).unwrap();
    let mask = bytes(row[2].trim_matches('`'))[0];
    payload.iter().map(|byte| byte ^ mask).collect()
}

/// The parts of a packet's header, each with its lowest bit and its width.
fn header_parts() -> impl Iterator<Item = (&'static str, u64, u64)> {
    TABLES["Part"].iter().map(|row| {
        let [high, low] = [row[1].as_str(), row[1].rsplit(' ').next().unwrap()].map(number);
        (row[0].as_str(), low.unwrap(), 1 + high.unwrap() - low.unwrap())
    })
}

/// The text between backticks in a cell.
fn quoted(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

// Encoding and decoding by the tables

/// Values are written as in the pages' examples: numbers in decimal, and bytes in hexadecimal.
#[derive(Clone, Debug, Default)]
struct Message {
    name: &'static str,
    fields: BTreeMap<String, String>,
}

enum Type {
    Fixed(Vec<u8>),
    Integers { width: usize, is_big_endian: bool, is_list: bool },
    Bytes(usize),
    String,
    Rest,
}

impl Type {
    fn parse(cell: &str) -> Self {
        match Vec::from_iter(cell.split(' '))[..] {
            _ if cell.starts_with('`') => Self::Fixed(bytes(cell.trim_matches('`'))),
            ["string"] => Self::String,
            ["rest"] => Self::Rest,
            [count, "bytes"] => Self::Bytes(count.parse().unwrap()),
            ref words => {
                let width = words[0].strip_prefix('u').unwrap().parse::<usize>().unwrap() / 8;
                let [is_big_endian, is_little_endian, is_list] =
                    ["BE", "LE", "list"].map(|word| words.contains(&word));
                assert!(width == 1 || is_big_endian != is_little_endian, "no byte order: {cell}");
                Self::Integers { width, is_big_endian, is_list }
            }
        }
    }
}

impl Message {
    /// `fields` is such as `seat=1 body=6869`. A field that it leaves out is zero or empty.
    fn new(name: &'static str, fields: &str) -> Self {
        let pairs = fields.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        Self { name, fields: pairs.map(|(key, value)| (key.into(), value.into())).collect() }
    }

    fn text(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    fn number(&self, field: &str) -> u64 {
        self.fields[field].parse().unwrap()
    }

    fn bytes(&self, field: &str) -> Vec<u8> {
        bytes(self.text(field))
    }

    /// Whether the message has this name, or this `field=value`.
    fn shows(&self, claim: &str) -> bool {
        claim.split_once('=').map_or(self.name == claim, |(field, value)| self.text(field) == value)
    }

    fn layout(&self) -> impl Iterator<Item = &'static Row> + use<> {
        let name = self.name;
        let rows = TABLES["Message"].iter().skip_while(move |row| row[0] != name);
        rows.take_while(move |row| row[0] == name || row[0].is_empty())
    }

    fn has(&self, row: &Row, build: u32) -> bool {
        if let Some(rest) = row[3].strip_prefix("Only in build ") {
            rest.starts_with(&build.to_string())
        } else if let Some(rest) = row[3].strip_prefix("Only if `") {
            let (field, value) = rest.split_once("` is ").unwrap();
            self.text(field) == value
        } else {
            true
        }
    }

    fn encode(&self, build: u32) -> Vec<u8> {
        let mut out = Vec::new();
        for row in self.layout().filter(|row| self.has(row, build)) {
            let value = self.text(&row[1]);
            match Type::parse(&row[2]) {
                Type::Fixed(fixed) => out.extend(fixed),
                Type::Integers { width, is_big_endian, is_list } => {
                    let value = if value.is_empty() && !is_list { "0" } else { value };
                    for integer in value.split_terminator(',').map(|one| number(one).unwrap()) {
                        out.extend_from_slice(&if is_big_endian {
                            integer.to_be_bytes()[8 - width..].to_vec()
                        } else {
                            integer.to_le_bytes()[..width].to_vec()
                        });
                    }
                }
                Type::Bytes(count) => out.extend(bytes(&format!("{value:0<0$}", 2 * count))),
                Type::String => out.extend(bytes(&format!("{value}00"))),
                Type::Rest => out.extend(bytes(value)),
            }
        }
        out
    }

    /// `None` unless the layout accounts for every byte.
    fn decode(name: &'static str, build: u32, mut input: &[u8]) -> Option<Self> {
        let mut message = Self::new(name, "");
        for row in message.layout() {
            if !message.has(row, build) {
                continue;
            }
            let value = match Type::parse(&row[2]) {
                Type::Fixed(fixed) => {
                    input = input.strip_prefix(&fixed[..])?;
                    continue;
                }
                Type::Integers { width, is_big_endian, is_list } => {
                    let count = if is_list { input.len() / width } else { 1 };
                    let read = |chunk: &[u8]| {
                        let append = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
                        match is_big_endian {
                            true => chunk.iter().fold(0, append).to_string(),
                            false => chunk.iter().rev().fold(0, append).to_string(),
                        }
                    };
                    let chunks = input.split_off(..count * width)?.chunks(width);
                    Vec::from_iter(chunks.map(read)).join(",")
                }
                Type::Bytes(count) => hex::encode_upper(input.split_off(..count)?),
                Type::String => {
                    let end = input.iter().position(|&byte| byte == 0)?;
                    hex::encode_upper(&input.split_off(..=end)?[..end])
                }
                Type::Rest => hex::encode_upper(std::mem::take(&mut input)),
            };
            message.fields.insert(row[1].clone(), value);
        }
        input.is_empty().then_some(message)
    }

    fn identify(names: &[&'static str], input: &[u8]) -> Option<Self> {
        names.iter().find_map(|name| Self::decode(name, USUAL_BUILD, input))
    }

    fn identify_on_channel_1(build: u32, input: &[u8]) -> Option<Self> {
        let has_id = |name: &&str| of_build(name, build) == u64::from(input[0]);
        Self::decode(["Login", "Welcome"].into_iter().find(has_id)?, build, input)
    }
}

fn packet_layout(channel: u64) -> &'static str {
    if channel == 0 { "ControlPacket" } else { "DataPacket" }
}

/// `fields` gives the sequence number and the parts of the header, except the length.
fn encode_packet(fields: &str, payload: &[u8]) -> Vec<u8> {
    let mut packet = Message::new("", &format!("mark=0 more=0 {fields}"));
    packet.name = packet_layout(packet.number("channel"));
    packet.fields.insert("payload".into(), hex::encode(masked(payload, packet.number("mark"))));
    packet.fields.insert("length".into(), packet.encode(USUAL_BUILD).len().to_string());
    let header: u64 = header_parts().map(|(part, low, _)| packet.number(part) << low).sum();
    packet.fields.insert("header".into(), header.to_string());
    packet.encode(USUAL_BUILD)
}

/// The packets of a datagram, with the parts of their headers and their payloads unmasked.
fn decode_packets(datagram: &Message) -> Vec<Message> {
    let (all, mut packets) = (datagram.bytes("packets"), Vec::new());
    let mut rest = &all[..];
    while !rest.is_empty() {
        // Both layouts must give the same header, since it says which of them applies.
        let header = Message::decode(packet_layout(0), USUAL_BUILD, rest).unwrap().number("header");
        let parts = BTreeMap::from_iter(
            header_parts().map(|(part, low, width)| (part, header >> low & ((1 << width) - 1))),
        );
        let own = rest.split_off(..parts["length"] as usize).expect("the length fits the datagram");
        let mut packet =
            Message::decode(packet_layout(parts["channel"]), USUAL_BUILD, own).unwrap();
        assert_eq!(packet.number("header"), header);
        let payload = masked(&packet.bytes("payload"), parts["mark"]);
        packet.fields.insert("payload".into(), hex::encode_upper(payload));
        packet.fields.extend(parts.iter().map(|(&part, value)| (part.into(), value.to_string())));
        packets.push(packet);
    }
    packets
}

/// Everything that the tables find in a datagram, from the outside in.
fn decode_fully(datagram: &[u8]) -> Vec<Message> {
    if let Some(handshake) = Message::identify(HANDSHAKE, datagram) {
        return vec![handshake];
    }
    let packets = decode_packets(&Message::decode("Datagram", USUAL_BUILD, datagram).unwrap());
    let contents = packets.iter().filter_map(|packet| match packet.number("channel") {
        0 => Message::identify(CONTROL, &packet.bytes("payload")),
        1 => Message::identify_on_channel_1(USUAL_BUILD, &packet.bytes("payload")),
        _ => None,
    });
    contents.chain(packets.clone()).collect()
}

// The client

#[derive(Default)]
struct Client {
    build: u32,
    socket_id: String,
    /// It is sent after the second TimeReply.
    login: Option<Vec<u8>>,
    time_replies: usize,
    channels: [ChannelState; 4],
    outbox: Vec<Vec<u8>>,
    /// Whole messages, with their channels.
    inbox: VecDeque<(u64, Vec<u8>)>,
    /// Every packet that the server has sent on channels 1 to 3, even if it was then lost.
    log: Vec<Message>,
    /// So many of the next such packets are lost.
    losses: usize,
    is_closed: bool,
}

#[derive(Default)]
struct ChannelState {
    next_to_send: u16,
    unacked: Vec<u16>,
    expected: u16,
    early: BTreeMap<u16, Message>,
    pieces: Vec<u8>,
}

impl Client {
    /// With no `login`, the client stops after the two time requests.
    fn new(build: u32, login: Option<&str>) -> Self {
        let [transport, messages, id] =
            ["transport_version", "message_version", "Login"].map(|name| of_build(name, build));
        let poke = format!("transport_version={transport} message_version={messages}");
        let encode = |fields| Message::new("Login", &format!("id={id} build={build} {fields}"));
        Self {
            build,
            login: login.map(|fields| encode(fields).encode(build)),
            outbox: vec![Message::new("POKE", &poke).encode(build)],
            ..Self::default()
        }
    }

    fn send_packets(&mut self, packets: &[u8]) {
        let fields = format!("socket_id={} packets={}", self.socket_id, hex::encode(packets));
        self.outbox.push(Message::new("Datagram", &fields).encode(self.build));
    }

    fn send_control(&mut self, name: &'static str, fields: &str) {
        let payload = Message::new(name, fields).encode(self.build);
        self.send_packets(&encode_packet("channel=0", &payload));
    }

    /// Takes the channel's next number, and returns the packet's fields.
    fn number_packet(&mut self, channel: u64) -> String {
        let state = &mut self.channels[channel as usize];
        let sequence = state.next_to_send;
        state.next_to_send = sequence.wrapping_add(1);
        state.unacked.extend(ack_id(channel).map(|_| sequence));
        format!("channel={channel} sequence={sequence}")
    }

    fn send(&mut self, channel: u64, message: &[u8]) {
        let mut pieces = message.chunks(limit("A payload from the server"));
        while let Some(piece) = pieces.next() {
            let (fields, more) = (self.number_packet(channel), u8::from(pieces.len() > 0));
            self.send_packets(&encode_packet(&format!("{fields} more={more}"), piece));
        }
    }

    fn receive(&mut self, datagram: &[u8]) {
        assert!(datagram.len() <= limit("A datagram from the server"));
        if let Some(handshake) = Message::identify(HANDSHAKE, datagram) {
            return self.receive_handshake(&handshake);
        }
        let datagram = Message::decode("Datagram", self.build, datagram).unwrap();
        assert_eq!(datagram.text("socket_id"), self.socket_id);
        for packet in decode_packets(&datagram) {
            if packet.number("channel") == 0 {
                self.receive_control(
                    &Message::identify(CONTROL, &packet.bytes("payload")).unwrap(),
                );
                continue;
            }
            self.log.push(packet.clone());
            match self.losses.checked_sub(1) {
                Some(losses) => self.losses = losses,
                None => self.receive_data(packet),
            }
        }
    }

    fn receive_handshake(&mut self, message: &Message) {
        if message.name == "HEHE" {
            self.socket_id = message.text("socket_id").to_owned();
            let version = of_build("streaming_version", self.build);
            let fields = format!("socket_id={} streaming_version={version}", self.socket_id);
            return self.outbox.push(Message::new("KISS", &fields).encode(self.build));
        }
        assert_eq!(message.number("port"), 25000);
        let start = message.number("start") as u16;
        for state in &mut self.channels {
            (state.next_to_send, state.expected) = (start, start);
        }
        self.send_control("TimeRequest", "");
    }

    fn receive_control(&mut self, message: &Message) {
        match message.name {
            "Close" => self.is_closed = true,
            "TimeReply" => {
                self.time_replies += 1;
                if self.time_replies == 1 {
                    self.send_control("TimeRequest", "");
                } else if let Some(login) = self.login.take() {
                    self.send(1, &login);
                }
            }
            _ => {
                let channel = (1..4).find(|&one| ack_id(one) == Some(message.number("id")));
                let through = message.number("through") as u16;
                let early = Vec::from_iter(message.text("early").split(',').filter_map(number));
                self.channels[channel.unwrap() as usize].unacked.retain(|&sequence| {
                    through.wrapping_sub(sequence) >= 32768 && !early.contains(&sequence.into())
                });
            }
        }
    }

    fn receive_data(&mut self, packet: Message) {
        let (channel, sequence) = (packet.number("channel"), packet.number("sequence") as u16);
        let state = &mut self.channels[channel as usize];
        if sequence.wrapping_sub(state.expected) < 32768 {
            state.early.insert(sequence, packet);
            if ack_id(channel).is_none() {
                state.expected = sequence;
            }
        }
        while let Some(packet) = state.early.remove(&state.expected) {
            state.expected = state.expected.wrapping_add(1);
            state.pieces.extend(packet.bytes("payload"));
            if packet.number("more") == 0 {
                self.inbox.push_back((channel, std::mem::take(&mut state.pieces)));
            }
        }
        if let Some(id) = ack_id(channel) {
            let (next, through) = (state.expected, state.expected.wrapping_sub(1));
            let early = Vec::from_iter(state.early.keys().map(u16::to_string)).join(",");
            self.send_control(
                "Ack",
                &format!("id={id} next={next} through={through} early={early}"),
            );
        }
    }

    fn take(&mut self, channel: u64) -> Option<Vec<u8>> {
        let index = self.inbox.iter().position(|message| message.0 == channel)?;
        self.inbox.remove(index).map(|message| message.1)
    }

    fn is_all_acked(&self) -> bool {
        self.channels.iter().all(|state| state.unacked.is_empty())
    }
}

fn path(client: usize) -> Path {
    Path { remote: SocketAddr::from(([192, 0, 2, 1], client as u16)), local: None }
}

/// Lets the time pass, and carries datagrams both ways until none is left.
fn run(server: &mut Simulation<impl Shard>, clients: &mut [Client], time: Duration) {
    server.advance(time);
    loop {
        for (path, datagram) in server.take_datagrams() {
            clients[usize::from(path.remote.port())].receive(&datagram);
        }
        if clients.iter().all(|client| client.outbox.is_empty()) {
            return;
        }
        for (index, client) in clients.iter_mut().enumerate() {
            for datagram in client.outbox.drain(..) {
                server.send_datagram(0, path(index), &datagram);
            }
        }
    }
}

fn exchange(server: &mut Simulation<impl Shard>, clients: &mut [Client]) {
    run(server, clients, Duration::ZERO);
}

// The servers

/// Tells a client what the server has understood, and sends game messages back.
struct Echo;

impl Game for Echo {
    fn login(&mut self, peers: &mut Peers, peer: PeerId, login: &Login) {
        let (version, ticket) = (peers.streaming_version(peer).unwrap(), hex::encode(login.ticket));
        let understood = format!("{} {version} {ticket}", login.build_number);
        peers.welcome(peer, login.character_id);
        peers.send(peer, Channel::Unreliable, understood.as_bytes()).unwrap();
    }

    fn message(&mut self, peers: &mut Peers, peer: PeerId, channel: Channel, message: &[u8]) {
        let kind = format!("{:?}", peers.build(peer).unwrap().kind_of(message));
        let answer = if channel == Channel::Matrix { kind.as_bytes() } else { message };
        peers.send(peer, channel, answer).unwrap();
    }
}

fn echo_server() -> Simulation<Endpoint<Echo>> {
    let (now, wakers) = (Instant::now(), [Waker::new().unwrap()]);
    let settings = EndpointConfig::with_default_limits([9; 16], [0; 16], 25000);
    let endpoint = |lane| Endpoint::new(Echo, settings.clone(), lane, now);
    Simulation::new(now, Mailbox::lane(&wakers).into_iter().map(endpoint).zip(wakers))
}

fn echo_session() -> (Simulation<Endpoint<Echo>>, [Client; 1]) {
    let (mut server, mut clients) =
        (echo_server(), [Client::new(USUAL_BUILD, Some("character=1"))]);
    exchange(&mut server, &mut clients);
    assert_eq!(clients[0].inbox.drain(..).count(), 2);
    clients[0].log.clear();
    (server, clients)
}

/// Matches ada and bob, and returns their lobby connections and their tickets in hexadecimal.
fn duel() -> (Simulated, [Line; 2], [String; 2]) {
    let mut simulated = Simulated::new("stop.drain_seconds = 300");
    let lines = simulated.sign_in(["ada", "bob"]);
    for command in ["c.matchmaking.join_queue duel", "c.matchmaking.ready"] {
        lines.iter().for_each(|&line| simulated.send(line, command));
    }
    let tickets = lines.map(|line| hex::encode(simulated.new_ticket(line).unwrap()));
    (simulated, lines, tickets)
}

fn seated_duel() -> (Simulated, [Line; 2], [Client; 2]) {
    let (mut simulated, lines, tickets) = duel();
    let mut clients = tickets.map(|one| Client::new(USUAL_BUILD, Some(&format!("ticket={one}"))));
    exchange(&mut simulated.server, &mut clients);
    for client in &mut clients {
        assert_eq!(client.inbox.drain(..).count(), 3, "Welcome, and Joined for each seat");
        client.log.clear();
    }
    (simulated, lines, clients)
}

#[track_caller]
fn assert_shows(messages: &[Message], claims: &str) {
    for claim in quoted(claims) {
        assert!(messages.iter().any(|one| one.shows(claim)), "no {claim} in {messages:?}");
    }
}

#[track_caller]
fn assert_notice(client: &mut Client, claims: &str) {
    assert_shows(&[Message::identify(FROM_ROOM, &client.take(2).unwrap()).unwrap()], claims);
}

// The tests

#[test]
fn the_example_connection_means_what_the_page_says_and_the_server_plays_its_part() {
    let mut server = Simulated::new("").server;
    // The server chooses its own socket ID and first number, which replace those of the example.
    let mut replacements = BTreeMap::<String, String>::new();
    let adapt = |text: &str, replacements: &BTreeMap<String, String>| {
        let words = text.trim_matches('`').split(' ');
        bytes(&String::from_iter(words.map(|word| replacements.get(word).map_or(word, |new| new))))
    };
    let (rows, mut answers) = (&TABLES["Sender"], VecDeque::new());
    for (index, row) in rows.iter().enumerate() {
        let example = decode_fully(&bytes(row[1].trim_matches('`')));
        assert_shows(&example, &row[2]);
        if row[0] == "Client" {
            assert!(answers.is_empty(), "the example leaves out an answer before {row:?}");
            let mut claims = quoted(&rows[index + 1][2]);
            if let Some(time) = claims.find_map(|claim| claim.strip_prefix("server_time=")) {
                let time = Duration::from_micros(time.parse().unwrap());
                server.set_wall_clock(SystemTime::UNIX_EPOCH + time);
            }
            server.send_datagram(0, path(0), &adapt(&row[1], &replacements));
            answers.extend(server.take_datagrams());
            continue;
        }
        if answers.is_empty() {
            server.advance(millis(1100));
            answers.extend(server.take_datagrams());
        }
        let answer = answers.pop_front().expect(&row[2]).1;
        let (shown, real) = (&example[0], &decode_fully(&answer)[0]);
        if shown.name == "HEHE" {
            replacements.insert(shown.text("socket_id").into(), real.text("socket_id").into());
        } else if shown.name == "HUGG" {
            replacements.extend((-1..4).map(|step| {
                let word = |hugg: &Message| (hugg.number("start") as u16).wrapping_add_signed(step);
                (format!("{:04X}", word(shown)), format!("{:04X}", word(real)))
            }));
        }
        assert_eq!(hex::encode(answer), hex::encode(adapt(&row[1], &replacements)), "{row:?}");
    }
    assert!(answers.is_empty());
}

#[test]
fn the_example_match_means_what_the_page_says_and_the_room_plays_its_part() {
    let (mut simulated, _, tickets) = duel();
    let mut clients = [(); 2].map(|()| Client::new(USUAL_BUILD, None));
    exchange(&mut simulated.server, &mut clients);
    let seat = |name: &str| ["ada", "bob"].iter().position(|&own| own == name);
    for row in &TABLES["From"] {
        let (sender, channel) = (seat(&row[0]), number(&row[2]).unwrap());
        let ticket = &tickets[sender.unwrap_or(0)];
        let example = bytes(&row[3].trim_matches('`').replace("TICKET", ticket));
        let decoded = match (channel, sender) {
            (1, _) => Message::identify_on_channel_1(USUAL_BUILD, &example),
            (_, Some(_)) => Message::identify(TO_ROOM, &example),
            (_, None) => Message::identify(FROM_ROOM, &example),
        };
        let mut meanings = vec![decoded.expect(&row[4])];
        if meanings[0].name == "Receipt" {
            meanings.push(Message::new(&self::row("Code", meanings[0].text("code"))[1], ""));
        }
        assert_shows(&meanings, &row[4]);
        if let Some(sender) = sender {
            clients[sender].send(channel, &example);
            exchange(&mut simulated.server, &mut clients);
        }
        for receiver in row[1].split(", ").filter_map(seat) {
            assert_eq!(clients[receiver].take(channel).as_ref(), Some(&example), "{row:?}");
        }
    }
    for client in &clients {
        assert!(client.inbox.is_empty() && client.is_all_acked(), "{:?}", client.inbox);
    }
}

#[test]
fn each_build_logs_in_with_its_own_layout_and_message_ids() {
    let signed = "signed=1 signature_number=09 signature=4142 second_unknown=656E";
    for (build, extra) in BUILDS.map(|build| (build, "")).into_iter().chain([(1962, signed)]) {
        let login = format!("character=72623859790382856 unknown=41 ticket=6b6579 {extra}");
        let (mut server, mut clients) = (echo_server(), [Client::new(build, Some(&login))]);
        exchange(&mut server, &mut clients);
        let welcome = Message::identify_on_channel_1(build, &clients[0].take(1).unwrap());
        assert_shows(&[welcome.unwrap()], "`Welcome` `player=72623859790382856`");
        let understood = format!("{build} {} 6b6579", of_build("streaming_version", build));
        assert_eq!(clients[0].take(3).unwrap(), understood.as_bytes());

        for row in TABLES["Value"].iter().filter(|row| !row[0].ends_with("_version")) {
            clients[0].send(1, &[of_build(&row[0], build) as u8]);
            exchange(&mut server, &mut clients);
            assert_eq!(clients[0].take(1).unwrap(), format!("Some({})", row[0]).as_bytes());
        }
    }
}

#[test]
fn a_split_message_crosses_a_room_although_a_piece_is_lost_on_each_side() {
    let (mut simulated, _, mut clients) = seated_duel();
    let payload_max = limit("A payload from the server");
    let body = hex::encode_upper(Vec::from_iter((0..2 * payload_max).map(|index| index as u8)));
    let message = Message::new("ToEveryone", &format!("body={body}")).encode(USUAL_BUILD);
    let first = clients[0].channels[2].next_to_send;
    clients[0].send(2, &message);
    clients[0].outbox.remove(0);
    exchange(&mut simulated.server, &mut clients);
    assert_eq!(clients[0].channels[2].unacked, [first], "the other pieces are acked as early");

    let resend = format!("channel=2 sequence={first} more=1 mark={}", mark(1));
    clients[0].send_packets(&encode_packet(&resend, &message[..payload_max]));
    clients[1].losses = 1;
    exchange(&mut simulated.server, &mut clients);
    assert!(clients[0].is_all_acked() && clients[1].inbox.is_empty());

    run(&mut simulated.server, &mut clients, millis(15));
    assert_notice(&mut clients[1], &format!("`Relayed` `seat=0` `body={body}`"));
    run(&mut simulated.server, &mut clients, seconds(5));
    let summary = |packet: &Message| (packet.number("mark"), packet.bytes("payload").len());
    assert_eq!(
        Vec::from_iter(clients[1].log.iter().map(summary)),
        [(mark(0), payload_max), (mark(0), payload_max), (mark(0), 2), (mark(1), payload_max)],
        "only the lost piece is resent"
    );
}

#[test]
fn the_server_resends_with_each_mark_in_turn_and_then_gives_up() {
    let (mut server, mut clients) = echo_session();
    clients[0].losses = usize::MAX;
    clients[0].send(2, b"echo");
    for _ in 0..600 {
        clients[0].send_control("TimeRequest", "");
        run(&mut server, &mut clients, millis(100));
    }
    let Client { log, is_closed, .. } = &clients[0];
    let marks = (0..limit("Sendings of one packet")).map(mark);
    assert!(log.iter().map(|packet| packet.number("mark")).eq(marks), "{log:?}");
    assert!(*is_closed && log.iter().all(|packet| packet.bytes("payload") == b"echo"));
}

#[test]
fn the_server_drops_duplicates_stale_packets_and_those_outside_the_window() {
    let (mut server, mut clients) = echo_session();
    let start = clients[0].channels[2].next_to_send;
    // Returns whether the packet was acked, and how many messages came back.
    let mut offer = |channel: usize, distance: u16| {
        let sequence = start.wrapping_add(distance);
        clients[0].channels[channel].next_to_send = sequence;
        clients[0].send(channel as u64, b"echo");
        exchange(&mut server, &mut clients);
        let is_acked = !clients[0].channels[channel].unacked.contains(&sequence);
        (is_acked, clients[0].inbox.drain(..).count())
    };
    let [early, outside] = [1, 2].map(|index| &TABLES["Distance"][index][0]);
    let last_early = number(early.rsplit(' ').next().unwrap()).unwrap() as u16;
    assert_eq!(offer(2, number(outside).unwrap() as u16), (false, 0));
    assert_eq!(offer(2, last_early), (true, 0));
    assert_eq!([offer(2, 0), offer(2, 0)], [(true, 1), (true, 0)]);
    assert_eq!([500, 500, 499, 501].map(|distance| offer(3, distance).1), [1, 0, 0, 1]);
}

#[test]
fn the_limits_on_sizes_are_exact() {
    let (mut server, mut clients) = echo_session();
    let [datagram_max, packet_max, message_max] =
        ["datagram", "packet", "message"].map(|what| limit(&format!("A {what} from a client")));
    let mut is_echoed = |packet_bytes: usize, datagram_bytes: usize| {
        let fields = clients[0].number_packet(3);
        let packet = encode_packet(&fields, &vec![7; packet_bytes - 4]);
        let mtu_probe = encode_packet("channel=0", &vec![6; datagram_bytes - packet_bytes - 6]);
        clients[0].send_packets(&[packet, mtu_probe].concat());
        assert_eq!(clients[0].outbox[0].len(), datagram_bytes);
        exchange(&mut server, &mut clients);
        // The echo is too long for channel 3.
        clients[0].take(2).is_some()
    };
    assert!(is_echoed(packet_max, datagram_max));
    assert!(!is_echoed(packet_max + 1, datagram_max));
    assert!(!is_echoed(packet_max, datagram_max + 1));

    clients[0].send(2, &vec![7; message_max]);
    (0..100).for_each(|_| run(&mut server, &mut clients, millis(10)));
    assert_eq!(clients[0].take(2), Some(vec![7; message_max]));
    clients[0].send(2, &vec![7; message_max + 1]);
    exchange(&mut server, &mut clients);
    assert!(clients[0].is_closed);
}

#[test]
fn a_silent_connection_ends_when_the_page_says() {
    for (login, name) in [(None, "Silence before Login"), (Some(""), "Silence after Login")] {
        let (mut server, mut clients) = (echo_server(), [Client::new(USUAL_BUILD, login)]);
        exchange(&mut server, &mut clients);
        let silence = seconds(limit(name) as u64);
        for time in [silence - millis(100), silence + millis(100)] {
            clients[0].send_control("TimeRequest", "");
            run(&mut server, &mut clients, time);
        }
        assert_eq!((clients[0].time_replies, clients[0].is_closed), (3, login.is_some()), "{name}");
    }
}

#[test]
fn a_room_tells_of_a_stop_and_of_each_way_of_leaving() {
    let (mut simulated, _, mut clients) = seated_duel();
    clients[1].send_control("Close", "");
    exchange(&mut simulated.server, &mut clients);
    assert!(clients[1].is_closed);
    assert_notice(&mut clients[0], "`Left` `seat=1` `dropped=0`");
    simulated.control(Control::drain);
    exchange(&mut simulated.server, &mut clients);
    assert_notice(&mut clients[0], "`Stopping` `seconds=300`");

    let (mut simulated, _, mut clients) = seated_duel();
    for _ in 0..=limit("Silence after Login") {
        clients[1].send_control("TimeRequest", "");
        run(&mut simulated.server, &mut clients, seconds(1));
    }
    assert_notice(&mut clients[1], "`Left` `seat=0` `dropped=1`");
}

#[test]
fn a_wrong_ticket_gets_a_close_and_no_welcome() {
    let (mut simulated, ..) = duel();
    let login = format!("ticket={}", hex::encode("0".repeat(32)));
    let mut clients = [Client::new(USUAL_BUILD, Some(&login))];
    exchange(&mut simulated.server, &mut clients);
    assert!(clients[0].is_closed && clients[0].inbox.is_empty());
}

#[test]
fn each_kind_of_report_gives_its_result() {
    for (name, fields, outcome) in
        [("Ranking", "teams=1", "1"), ("Draw", "", "draw"), ("NoContest", "", "none")]
    {
        let (mut simulated, [lobby, _], mut clients) = seated_duel();
        for client in &mut clients {
            client.send(2, &Message::new(name, fields).encode(USUAL_BUILD));
        }
        exchange(&mut simulated.server, &mut clients);
        let settled = format!("s.rating.result 1\tsettled\t{outcome}\t");
        assert!(simulated.read(lobby).iter().any(|line| line.starts_with(&settled)), "{name}");
    }
}
