//! A passive decoder: follows both directions of a recorded connection and summarises them.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::control::Control;
use super::datagram::{Datagram, Packet};
use super::handshake::{Handshake, SocketId};
use super::limits::Limits;
use super::packet::{Channel, Data, Malformed};
use super::receiver::{Arrival, Inbox, Receiver};
use super::sequence::Sequence;

/// The observer needs no limits, since the capture's size bounds its memory.
const UNLIMITED: Limits =
    Limits { message_bytes: usize::MAX, held_bytes: usize::MAX, backlog_bytes: 0 };
/// Eight zero bytes and message id 8 open a routed bundle.
const BUNDLE_HEADER: [u8; 9] = [0, 0, 0, 0, 0, 0, 0, 0, 8];

/// Who sent a datagram.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, serde::Deserialize,
)]
pub enum Direction {
    #[serde(rename = "C")]
    FromClient,
    #[serde(rename = "S")]
    FromServer,
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    handshake: HandshakeSummary,
    directions: BTreeMap<Direction, DirectionSummary>,
    selective_acks: Vec<SelectiveAck>,
    split_messages: Vec<SplitMessage>,
}

#[derive(Debug, Default, Serialize)]
struct HandshakeSummary {
    version_hex: Option<String>,
    socket_id_hex: Option<String>,
    streaming_version: Option<u16>,
    sequence_start: Option<u16>,
    game_port: Option<u16>,
}

#[derive(Debug, Default, Serialize)]
struct DirectionSummary {
    datagrams: u64,
    largest_datagram: usize,
    control: BTreeMap<u8, u64>,
    channels: BTreeMap<u8, ChannelSummary>,
    routed_entries: u64,
}

#[derive(Debug, Default, Serialize)]
struct ChannelSummary {
    packets: u64,
    by_mark: [u64; 4],
    split_flagged: u64,
    duplicates: u64,
    arrived_early: u64,
    messages: u64,
    message_bytes: u64,
    #[serde(serialize_with = "serialize_digest")]
    sha256: Sha256,
}

#[derive(Debug, Serialize)]
struct SelectiveAck {
    line: u64,
    dir: Direction,
    channel: u8,
    next: u16,
    cumulative: u16,
    selective: Vec<u16>,
}

#[derive(Debug, Serialize)]
struct SplitMessage {
    dir: Direction,
    channel: u8,
    first_sequence: u16,
    pieces: u64,
    length: usize,
    sha256: String,
}

fn serialize_digest<S: serde::Serializer>(hash: &Sha256, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(hash.clone().finalize()))
}

/// A reliable packet that was sent and is not in the recording. Nothing after it can be decoded.
#[derive(Debug)]
pub struct Gap {
    pub dir: Direction,
    pub channel: u8,
    pub sequence: u16,
}

/// One reliable channel in one direction.
#[derive(Debug)]
struct Stream {
    receiver: Receiver,
    /// The first number of the message that completes next.
    message_start: Sequence,
    /// The numbers of stored pieces that have the split flag.
    flagged: HashSet<u16>,
    /// The highest number known to have been sent, while the receiver has not reached it.
    awaited: Option<Sequence>,
}

impl Stream {
    fn note_sent(&mut self, sequence: Sequence) {
        let distance = |sequence: &Sequence| sequence.past(self.receiver.next());
        let known = self.awaited.into_iter().chain([sequence]);
        self.awaited = known.filter(|sequence| distance(sequence).is_some()).max_by_key(distance);
    }

    /// Steps past the next complete message. Returns its first number and its count of pieces.
    fn pass_message(&mut self) -> (Sequence, u64) {
        let (first, mut pieces) = (self.message_start, 1);
        while self.flagged.remove(&self.message_start.0) {
            self.message_start = self.message_start.plus(1);
            pieces += 1;
        }
        self.message_start = self.message_start.plus(1);
        (first, pieces)
    }
}

#[derive(Debug, Default)]
pub struct Observer {
    summary: Summary,
    kissed: Option<SocketId>,
    /// Indexed by direction, then channel. It is set once the HUGG has given the first number.
    streams: Option<[[Stream; 2]; 2]>,
    has_game_traffic: bool,
    is_sealed: bool,
    inbox: Inbox,
}

impl Observer {
    /// Handles the datagram at `line` of the capture. Returns false, and counts nothing, if it does
    /// not belong to the first connection that was established.
    pub fn observe(&mut self, line: u64, dir: Direction, bytes: &[u8]) -> Result<bool, Malformed> {
        let datagram = Datagram::parse(bytes)?;
        let belongs = match datagram {
            Datagram::Handshake(_) => !self.has_game_traffic,
            Datagram::Game { id, .. } => self.streams.is_some() && self.kissed == Some(id),
        };
        if !belongs {
            return Ok(false);
        }
        let totals = self.summary.direction(dir);
        totals.datagrams += 1;
        totals.largest_datagram = totals.largest_datagram.max(bytes.len());
        match datagram {
            Datagram::Handshake(message) => self.observe_handshake(message),
            Datagram::Game { packets, .. } => {
                self.has_game_traffic = true;
                let is_sealed = self.is_sealed;
                for packet in packets.filter(|_| !is_sealed) {
                    match packet? {
                        Packet::Control(control) => self.observe_control(line, dir, control),
                        Packet::Data(data) => self.observe_data(dir, &data),
                    }
                }
            }
        }
        Ok(true)
    }

    /// Whether the connection is sealed, so that only its datagrams are counted.
    pub fn is_sealed(&self) -> bool {
        self.is_sealed
    }

    /// Lists the missing packets, which later packets, acks or an unfinished split message reveal.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (dir, streams) in [Direction::FromClient, Direction::FromServer]
            .into_iter()
            .zip(self.streams.iter().flatten())
        {
            let open = (1..)
                .zip(streams)
                .filter(|(_, own)| own.awaited.is_some() || !own.flagged.is_empty());
            gaps.extend(open.map(|(channel, own)| Gap {
                dir,
                channel,
                sequence: own.receiver.next().0,
            }));
        }
        gaps
    }

    /// `None` if the recording holds no complete handshake.
    pub fn finish(self) -> Option<Summary> {
        self.streams.map(|_| self.summary)
    }

    fn observe_handshake(&mut self, message: Handshake) {
        let seen = &mut self.summary.handshake;
        match message {
            Handshake::Poke { version } => seen.version_hex = Some(hex::encode(version)),
            Handshake::Kiss { id, streaming_version, .. } => {
                self.kissed = Some(id);
                seen.socket_id_hex = Some(hex::encode(id.0.to_be_bytes()));
                seen.streaming_version = Some(streaming_version);
            }
            Handshake::Hugg { start, game_port, seal } if self.kissed.is_some() => {
                self.is_sealed = seal.is_some();
                seen.sequence_start = Some(start.0);
                seen.game_port = Some(game_port);
                let stream = |channel| Stream {
                    receiver: Receiver::new(channel, start),
                    message_start: start,
                    flagged: HashSet::new(),
                    awaited: None,
                };
                self.streams =
                    Some([(); 2].map(|()| [Channel::Matrix, Channel::Reliable].map(stream)));
            }
            Handshake::Hehe { .. } | Handshake::Hugg { .. } | Handshake::Abort { .. } => {}
        }
    }

    fn observe_control(&mut self, line: u64, dir: Direction, control: Control) {
        *self.summary.direction(dir).control.entry(control.id()).or_default() += 1;
        let (Control::Ack(ack), Some(streams)) = (control, &mut self.streams) else { return };
        streams[1 - dir as usize][ack.channel.index()].note_sent(ack.through);
        if ack.selective().next().is_some() {
            self.summary.selective_acks.push(SelectiveAck {
                line,
                dir,
                channel: ack.channel as u8,
                next: ack.next.0,
                cumulative: ack.through.0,
                selective: ack.selective().map(|sequence| sequence.0).collect(),
            });
        }
    }

    fn observe_data(&mut self, dir: Direction, data: &Data) {
        let Some(streams) = &mut self.streams else { return };
        let mut stream = streams[dir as usize].get_mut(data.channel.index());
        let totals = self.summary.directions.entry(dir).or_default();
        let channel = totals.channels.entry(data.channel as u8).or_default();
        channel.packets += 1;
        channel.by_mark[data.mark.index()] += 1;
        channel.split_flagged += u64::from(data.split);

        self.inbox.clear();
        if let Some(stream) = &mut stream {
            let arrival = stream.receiver.receive(data, true, &UNLIMITED, &mut self.inbox).ok();
            stream.note_sent(data.sequence);
            channel.duplicates += u64::from(arrival == Some(Arrival::Duplicate));
            channel.arrived_early += u64::from(arrival == Some(Arrival::Early));
            if data.split && matches!(arrival, Some(Arrival::InOrder | Arrival::Early)) {
                stream.flagged.insert(data.sequence.0);
            }
        } else {
            self.inbox.push(data.channel, &[], data.mark, data.payload);
        }

        for (_, message) in self.inbox.messages() {
            channel.messages += 1;
            channel.message_bytes += message.len() as u64;
            channel.sha256.update((message.len() as u32).to_be_bytes());
            channel.sha256.update(message);
            match stream.as_mut().map(|stream| stream.pass_message()) {
                None => totals.routed_entries += count_routed_entries(message),
                Some((_, 1)) => {}
                Some((first, pieces)) => self.summary.split_messages.push(SplitMessage {
                    dir,
                    channel: data.channel as u8,
                    first_sequence: first.0,
                    pieces,
                    length: message.len(),
                    sha256: hex::encode(Sha256::digest(message)),
                }),
            }
        }
    }
}

impl Summary {
    fn direction(&mut self, dir: Direction) -> &mut DirectionSummary {
        self.directions.entry(dir).or_insert_with(|| DirectionSummary {
            channels: Channel::ALL.map(|channel| (channel as u8, Default::default())).into(),
            ..Default::default()
        })
    }
}

/// Each entry is its length, in one byte or in two with the top bit set, then that many bytes.
fn count_routed_entries(message: &[u8]) -> u64 {
    let entries =
        std::iter::successors(message.strip_prefix(&BUNDLE_HEADER), |rest| match **rest {
            [length @ ..0x80, ref rest @ ..] => rest.get(usize::from(length)..),
            [high, low, ref rest @ ..] => {
                rest.get(usize::from(u16::from_be_bytes([high & 0x7F, low]))..)
            }
            _ => None,
        });
    entries.skip(1).count() as u64
}
