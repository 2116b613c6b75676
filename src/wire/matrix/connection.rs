//! An established connection: its channels, clock messages and closing.

use std::time::{Duration, Instant};

use super::control::{self, ACK_BYTES_MAX, Control, TIME_REPLY_BYTES};
use super::datagram::{Packet, Packets};
use super::handshake::SocketId;
use super::limits::Limits;
use super::pacing::Pacer;
use super::packet::{
    Channel, DATA_HEADER_BYTES, Data, ID_BYTES, PAYLOAD_BYTES_MAX, SENT_DATAGRAM_BYTES_MAX,
};
use super::receiver::{Inbox, MessageTooLarge, Receiver};
#[cfg(feature = "saving")]
use super::saved::{SavedConnection, SavedState};
use super::seal::{self, Seal};
use super::send_queue::{Piece, SendQueue};
use super::sender::{Feedback, Sender};
use super::sequence::Sequence;

const SILENCE_BEFORE_LOGIN: Duration = Duration::from_secs(10);
const SILENCE_AFTER_LOGIN: Duration = Duration::from_secs(30);
/// How long a close waits for the reliable messages before it to be acked.
const CLOSE_LINGER: Duration = Duration::from_secs(5);
/// The client discards channels 1 to 3 until it holds this many time replies.
const TIME_REPLIES_NEEDED: u8 = 2;
/// The limit on queued unreliable messages. Any that waited behind more would be stale.
const UNRELIABLE_BACKLOG_BYTES: usize = 64 * 1024;
const CONTROL_BYTES_MAX: usize = 36 * TIME_REPLY_BYTES;
const _: () = assert!(
    ID_BYTES + seal::OVERHEAD_BYTES + 2 * ACK_BYTES_MAX + CONTROL_BYTES_MAX
        <= SENT_DATAGRAM_BYTES_MAX
);

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "saving", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Departure {
    /// The other side sent a close.
    ClosedByPeer,
    /// This side asked for the close.
    ClosedHere,
    /// Nothing arrived for 30 s, or for 10 s before Login.
    Silent,
    /// A packet was sent 16 times, and nothing was acked meanwhile.
    Unacknowledged,
    /// The other side fell too far behind on reliable messages.
    TooSlow,
    /// The other side sent a message over the size limit.
    MessageTooLarge,
    /// A sealed connection has sent as many datagrams as its key may protect.
    KeyUsedUp,
}

/// Why a message was not queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Matrix has no way to carry an empty message.
    #[error("the message is empty")]
    Empty,
    /// The peer would close the connection for it.
    #[error("the message is too large")]
    TooLarge,
    /// The backlog is full. On a reliable channel this also ends the connection.
    #[error("the peer is too far behind")]
    Backlog,
    /// The connection has ended or is closing.
    #[error("the connection is closed")]
    Closed,
}

/// A clock message, which only the owner of the connection can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeSignal {
    Request { client_time: u64 },
    Reply { client_time: u64 },
}

#[derive(Clone, Copy, Debug)]
enum State {
    Open,
    Draining { until: Instant },
    CloseDue(Departure),
    Ended(Departure),
}

/// One side of an established connection, for clients and servers alike.
#[derive(Debug)]
pub struct Connection {
    id: SocketId,
    limits: Limits,
    state: State,
    seal: Option<Box<Seal>>,
    senders: [Sender; 2],
    receivers: [Receiver; 2],
    unreliable: SendQueue,
    next_unreliable_in: Sequence,
    pacer: Pacer,
    /// Encoded control messages, other than acks, that wait for the next datagram.
    control_messages: Vec<u8>,
    time_replies: u8,
    resend_count: u16,
    messages_queued: u32,
    heard_at: Instant,
    logged_in: bool,
    busy_since_heartbeat: bool,
}

impl Connection {
    pub fn new(id: SocketId, start: Sequence, limits: Limits, now: Instant) -> Self {
        let reliable = [Channel::Matrix, Channel::Reliable];
        Self {
            id,
            limits,
            state: State::Open,
            seal: None,
            senders: reliable.map(|channel| Sender::new(channel, start)),
            receivers: reliable.map(|channel| Receiver::new(channel, start)),
            unreliable: SendQueue::new(Channel::Unreliable, start),
            next_unreliable_in: start,
            pacer: Pacer::new(now),
            control_messages: Vec::new(),
            time_replies: 0,
            resend_count: 0,
            messages_queued: 0,
            heard_at: now,
            logged_in: false,
            busy_since_heartbeat: false,
        }
    }

    pub fn with_seal(self, seal: Option<Seal>) -> Self {
        Self { seal: seal.map(Box::new), ..self }
    }

    pub fn is_sealed(&self) -> bool {
        self.seal.is_some()
    }

    /// The longest message that one packet holds, and so the longest that can be unreliable.
    pub fn payload_bytes_max(&self) -> usize {
        PAYLOAD_BYTES_MAX - if self.is_sealed() { seal::OVERHEAD_BYTES } else { 0 }
    }

    /// Decrypts a datagram of a sealed connection into `buffer`. Returns its packets, and whether it
    /// is the newest so far. `None` if it is forged, altered or replayed.
    pub fn unseal<'a>(
        &mut self,
        datagram: &[u8],
        buffer: &'a mut Vec<u8>,
    ) -> Option<(Packets<'a>, bool)> {
        let is_newest = self.seal.as_mut()?.open(datagram, buffer)?;
        Some((Packets(buffer), is_newest))
    }

    pub fn id(&self) -> SocketId {
        self.id
    }

    /// The smoothed round trip, once a reliable packet has been acked.
    pub fn round_trip(&self) -> Option<Duration> {
        self.pacer.round_trip()
    }

    pub fn is_synchronised(&self) -> bool {
        self.time_replies >= TIME_REPLIES_NEEDED
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open)
    }

    /// Whether every reliable message so far has been acked.
    pub fn is_drained(&self) -> bool {
        self.senders.iter().all(|sender| sender.queue.pieces.is_empty())
    }

    /// The memory that it holds for messages, in both directions.
    pub fn held_bytes(&self) -> usize {
        let queues = self.senders.iter().map(|sender| &sender.queue).chain([&self.unreliable]);
        queues
            .map(SendQueue::held_bytes)
            .chain(self.receivers.iter().map(Receiver::held_bytes))
            .sum()
    }

    /// Why the connection ended, once its last datagram has been written and it can be dropped.
    pub fn departure(&self) -> Option<Departure> {
        match self.state {
            State::Ended(departure) => Some(departure),
            _ => None,
        }
    }

    /// Notes the Login, after which the peer may be silent for longer.
    pub fn note_login(&mut self) {
        self.logged_in = true;
    }

    /// Handles one packet, and adds the messages that it completes to `inbox`. If `accepting` is
    /// false, new data is neither delivered nor acked, so the peer will resend it.
    pub fn receive(
        &mut self,
        now: Instant,
        packet: Packet,
        accepting: bool,
        inbox: &mut Inbox,
    ) -> Option<TimeSignal> {
        if !self.is_live() {
            return None;
        }
        self.heard_at = now;
        match packet {
            Packet::Data(data) => self.receive_data(&data, accepting, inbox),
            Packet::Control(Control::Ack(ack)) => {
                let sender = &mut self.senders[ack.channel.index()];
                let feedback = sender.acknowledge(&ack, self.pacer.round_trip(), now);
                self.learn(&feedback);
            }
            Packet::Control(Control::Close) => self.abort(Departure::ClosedByPeer),
            Packet::Control(Control::TimeRequest { client_time }) => {
                self.release_memory_if_idle();
                return Some(TimeSignal::Request { client_time });
            }
            Packet::Control(Control::TimeReply { client_time, .. }) => {
                return Some(TimeSignal::Reply { client_time });
            }
            Packet::Control(Control::PathChallenge(token))
                if self.is_sealed() && self.has_room_for_control() =>
            {
                control::write_path_response(token, &mut self.control_messages)
            }
            Packet::Control(_) => {}
        }
        None
    }

    fn receive_data(&mut self, data: &Data, accepting: bool, inbox: &mut Inbox) {
        self.busy_since_heartbeat = true;
        if let Some(receiver) = self.receivers.get_mut(data.channel.index()) {
            if let Err(MessageTooLarge) = receiver.receive(data, accepting, &self.limits, inbox) {
                self.abort(Departure::MessageTooLarge);
            }
        } else if data.sequence.past(self.next_unreliable_in).is_some() {
            self.next_unreliable_in = data.sequence.plus(1);
            if accepting {
                inbox.push(Channel::Unreliable, &[], data.mark, data.payload);
            }
        }
    }

    pub fn request_time(&mut self, client_time: u64) {
        if self.has_room_for_control() {
            control::write_time_request(client_time, &mut self.control_messages);
        }
    }

    /// Makes sure that a datagram leaves, even if there is nothing to say.
    pub(super) fn keep_alive(&mut self) {
        if self.control_messages.is_empty() {
            control::write_keep_alive(&mut self.control_messages);
        }
    }

    /// For when the peer has proved a new address. What was sent to the old one is sent again.
    pub fn note_new_path(&mut self, now: Instant) {
        self.senders.iter_mut().for_each(|sender| sender.resend_all(now));
    }

    pub fn reply_time(&mut self, client_time: u64, unix_micros: u64) {
        if self.has_room_for_control() {
            control::write_time_reply(client_time, unix_micros, &mut self.control_messages);
            self.count_time_reply();
        }
    }

    pub(super) fn count_time_reply(&mut self) {
        self.time_replies = self.time_replies.saturating_add(1);
    }

    /// Queues a message. One too long for a channel 3 packet goes on channel 2 instead.
    pub fn send(&mut self, channel: Channel, message: &[u8]) -> Result<(), SendError> {
        if !self.is_open() {
            return Err(SendError::Closed);
        }
        if message.is_empty() {
            return Err(SendError::Empty);
        }
        let piece_bytes = self.payload_bytes_max();
        let queue = if channel == Channel::Unreliable && message.len() <= piece_bytes {
            if self.unreliable.backlog_bytes() + message.len() > UNRELIABLE_BACKLOG_BYTES {
                return Err(SendError::Backlog);
            }
            &mut self.unreliable
        } else {
            let backlog: usize =
                self.senders.iter().map(|sender| sender.queue.backlog_bytes()).sum();
            if backlog + message.len() > self.limits.backlog_bytes {
                self.abort(Departure::TooSlow);
                return Err(SendError::Backlog);
            }
            &mut self.senders[channel.index().min(Channel::Reliable.index())].queue
        };
        queue.push(message, piece_bytes, self.messages_queued);
        self.messages_queued = self.messages_queued.wrapping_add(1);
        self.busy_since_heartbeat = true;
        Ok(())
    }

    /// Closes once the reliable messages queued so far are acked, or after a short wait.
    pub fn close(&mut self, now: Instant) {
        if self.is_open() {
            self.state = State::Draining { until: now + CLOSE_LINGER };
        }
    }

    /// Closes with the next datagram, whatever is still queued.
    pub fn abort(&mut self, departure: Departure) {
        if self.is_live() {
            self.state = State::CloseDue(departure);
        }
    }

    /// The time at which to call `expire` and `write_datagram`, if nothing arrives before.
    pub fn deadline(&self) -> Instant {
        let paced = self.next_piece().map(|_| self.pacer.ready_at());
        let linger = match self.state {
            State::Draining { until } => Some(until),
            _ => None,
        };
        [self.senders[0].deadline(), self.senders[1].deadline(), paced, linger]
            .into_iter()
            .flatten()
            .fold(self.silence_deadline(), Instant::min)
    }

    pub fn expire(&mut self, now: Instant) {
        match self.state {
            State::CloseDue(_) | State::Ended(_) => {}
            State::Draining { until } if until <= now => self.abort(Departure::ClosedHere),
            _ if self.silence_deadline() > now => {
                for index in 0..self.senders.len() {
                    let feedback = self.senders[index].expire(self.pacer.round_trip(), now);
                    self.learn(&feedback);
                }
            }
            _ if self.logged_in => self.abort(Departure::Silent),
            _ => self.state = State::Ended(Departure::Silent),
        }
    }

    /// Whether the next datagram would hold nothing but acks, and none of those is urgent.
    pub fn has_only_plain_acks(&self) -> bool {
        self.receivers.iter().any(Receiver::is_ack_due)
            && !self.receivers.iter().any(Receiver::is_ack_urgent)
            && self.is_open()
            && self.control_messages.is_empty()
            && self.next_piece().is_none()
    }

    /// Appends one datagram to `out` if there is anything to send now, and returns whether it did.
    pub fn write_datagram(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        let has_data = self.next_piece().is_some();
        if matches!(self.state, State::Draining { .. }) && self.is_drained() && !has_data {
            self.abort(Departure::ClosedHere);
        }
        let data_may_go = has_data && self.pacer.permits(now);
        let has_control =
            self.receivers.iter().any(Receiver::is_ack_due) || !self.control_messages.is_empty();
        match self.state {
            State::Ended(_) => return false,
            State::Open | State::Draining { .. } if !has_control && !data_may_go => return false,
            _ => {}
        }

        let start = self.begin_datagram(out);
        let packets_start = out.len();
        for receiver in &mut self.receivers {
            receiver.write_due_ack(out);
        }
        if let State::CloseDue(departure) = self.state {
            control::write_close(out);
            self.state = State::Ended(departure);
        } else {
            let end = packets_start + DATA_HEADER_BYTES + self.payload_bytes_max();
            out.append(&mut self.control_messages);
            if data_may_go {
                self.write_data(now, end, out);
                self.pacer.spend(out.len() - start, now);
            }
        }
        self.finish_datagram(start, out);
        true
    }

    /// How many packets have been resent since the last call.
    pub fn take_resend_count(&mut self) -> u16 {
        std::mem::take(&mut self.resend_count)
    }

    /// Appends a datagram that holds only a challenge, to be sent to an unproven address.
    pub fn write_challenge(&mut self, token: [u8; 16], out: &mut Vec<u8>) {
        if self.is_live() {
            let start = self.begin_datagram(out);
            control::write_path_challenge(token, out);
            self.finish_datagram(start, out);
        }
    }

    /// Returns where the datagram starts.
    fn begin_datagram(&mut self, out: &mut Vec<u8>) -> usize {
        let start = out.len();
        out.extend_from_slice(&self.id.0.to_be_bytes());
        self.seal.iter_mut().for_each(|seal| seal.begin(out));
        start
    }

    fn finish_datagram(&mut self, start: usize, out: &mut Vec<u8>) {
        if let Some(seal) = &self.seal {
            seal.finish(start, out);
            // No Close follows, since the peer would take it for a wish to leave.
            if seal.is_used_up() {
                self.state = State::Ended(Departure::KeyUsedUp);
            }
        }
    }

    fn write_data(&mut self, now: Instant, end: usize, out: &mut Vec<u8>) {
        while let Some((channel, index, piece)) = self.next_piece()
            && out.len() + piece.packet_bytes() <= end
        {
            if let Some(sender) = self.senders.get_mut(channel) {
                let is_resend = sender.write(index, now, out);
                self.resend_count = self.resend_count.saturating_add(is_resend.into());
            } else {
                self.unreliable.write(index, now, out);
                self.unreliable.pop();
            }
        }
    }

    /// The earliest queued of the packets that may be sent, since games rely on order across channels.
    /// It comes with its channel's index, and its own in that channel's queue.
    #[inline]
    fn next_piece(&self) -> Option<(usize, usize, &Piece)> {
        if !self.is_synchronised() {
            return None;
        }
        let age = |piece: &Piece| self.messages_queued.wrapping_sub(piece.order);
        let unreliable = self.unreliable.pieces.front();
        let mut earliest = unreliable.map(|piece| (Channel::Unreliable.index(), 0, piece));
        for (channel, sender) in self.senders.iter().enumerate() {
            if let Some((index, piece)) = sender.ready()
                && earliest.is_none_or(|(_, _, other)| age(piece) > age(other))
            {
                earliest = Some((channel, index, piece));
            }
        }
        earliest
    }

    fn learn(&mut self, feedback: &Feedback) {
        self.pacer.learn(feedback);
        if feedback.exhausted {
            self.abort(Departure::Unacknowledged);
        }
    }

    fn release_memory_if_idle(&mut self) {
        if !std::mem::take(&mut self.busy_since_heartbeat) {
            self.senders.iter_mut().for_each(|sender| sender.queue.release_memory());
            self.receivers.iter_mut().for_each(Receiver::release_memory);
            self.unreliable.release_memory();
        }
    }

    fn has_room_for_control(&self) -> bool {
        self.control_messages.len() + TIME_REPLY_BYTES <= CONTROL_BYTES_MAX
    }

    fn is_live(&self) -> bool {
        matches!(self.state, State::Open | State::Draining { .. })
    }

    fn silence_deadline(&self) -> Instant {
        self.heard_at + if self.logged_in { SILENCE_AFTER_LOGIN } else { SILENCE_BEFORE_LOGIN }
    }
}

#[cfg(feature = "saving")]
impl Connection {
    pub fn save(&self, now: Instant) -> SavedConnection {
        SavedConnection {
            id: self.id.0,
            state: match self.state {
                State::Open => SavedState::Open,
                State::Draining { until } => SavedState::Draining { time_left: until - now },
                State::CloseDue(departure) => SavedState::CloseDue(departure),
                State::Ended(departure) => SavedState::Ended(departure),
            },
            seal: self.seal.as_deref().map(Seal::save),
            senders: self.senders.each_ref().map(|sender| sender.save(now)),
            receivers: self.receivers.each_ref().map(Receiver::save),
            unreliable: self.unreliable.save(now),
            next_unreliable_in: self.next_unreliable_in.0,
            pace: self.pacer.save(),
            control_messages: self.control_messages.clone(),
            time_replies: self.time_replies,
            messages_queued: self.messages_queued,
            silent_for: now - self.heard_at,
            logged_in: self.logged_in,
        }
    }

    pub fn restore(saved: SavedConnection, limits: Limits, now: Instant) -> Self {
        let mut own =
            Self::new(SocketId(saved.id), Sequence(saved.next_unreliable_in), limits, now);
        own.senders.iter_mut().zip(saved.senders).for_each(|(one, saved)| one.restore(saved, now));
        own.receivers.iter_mut().zip(saved.receivers).for_each(|(one, saved)| one.restore(saved));
        own.unreliable.restore(saved.unreliable, now);
        own.pacer.restore(&saved.pace);
        Self {
            state: match saved.state {
                SavedState::Open => State::Open,
                SavedState::Draining { time_left } => State::Draining { until: now + time_left },
                SavedState::CloseDue(departure) => State::CloseDue(departure),
                SavedState::Ended(departure) => State::Ended(departure),
            },
            seal: saved.seal.as_ref().map(Seal::restore).map(Box::new),
            control_messages: saved.control_messages,
            time_replies: saved.time_replies,
            messages_queued: saved.messages_queued,
            heard_at: now - saved.silent_for,
            logged_in: saved.logged_in,
            ..own
        }
    }
}
