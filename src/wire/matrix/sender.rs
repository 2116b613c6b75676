//! Sends on a reliable channel.

use std::time::{Duration, Instant};

use super::control::Ack;
use super::packet::Channel;
#[cfg(feature = "saving")]
use super::saved::SavedSender;
use super::send_queue::{Piece, SendQueue};
use super::sequence::{Sequence, WINDOW};

const RESEND_INTERVAL_START: Duration = Duration::from_millis(1000);
const RESEND_INTERVAL_MIN: Duration = Duration::from_millis(250);
const RESEND_INTERVAL_MAX: Duration = Duration::from_millis(2500);
/// The most sendings of a packet while the peer acks nothing new. A peer that acks anything is
/// slow, not gone.
const SENDINGS_MAX: u8 = 16;
/// A packet in a gap blocks all later ones, so it is resent after two round trips, or after this if
/// that is longer.
const EARLY_RESEND_MIN: Duration = Duration::from_millis(10);

const EARLY_RESENDS_MAX: u8 = 2;

/// What an ack or the resend timer revealed about the path.
#[derive(Debug, Default)]
pub(super) struct Feedback {
    pub acked_bytes: usize,
    pub round_trip: Option<Duration>,
    pub lost: bool,
    /// A packet needs resending, but has been sent `SENDINGS_MAX` times.
    pub exhausted: bool,
}

/// The sending half of a reliable channel: the window, acks and resends.
#[derive(Debug)]
pub(super) struct Sender {
    pub queue: SendQueue,
    /// How many pieces at the front of the queue have been sent at least once.
    in_flight: usize,
    resends_due: usize,
    peer_next: Sequence,
    interval: Duration,
    /// Among the unacked packets, the earliest time at which one was last sent.
    waiting_since: Option<Instant>,
    /// When a packet in a gap may next be resent early.
    early_at: Option<Instant>,
    /// The last sample of the round trip. A peer may hold plain acks back, but not those that show
    /// a gap, so while there is a gap this is truer than the mean.
    last_sample: Duration,
}

impl Sender {
    pub fn new(channel: Channel, start: Sequence) -> Self {
        Self {
            queue: SendQueue::new(channel, start),
            in_flight: 0,
            resends_due: 0,
            peer_next: start,
            interval: RESEND_INTERVAL_START,
            waiting_since: None,
            early_at: None,
            last_sample: Duration::MAX,
        }
    }

    /// The next packet that may be sent: a resend, or else a new one that fits the window.
    pub fn ready(&self) -> Option<(usize, &Piece)> {
        if self.resends_due > 0 {
            return self.queue.pieces.iter().enumerate().find(|(_, piece)| piece.resend_due);
        }
        let piece = self.queue.pieces.get(self.in_flight)?;
        let within_window =
            self.next_unsent().past(self.peer_next).is_some_and(|past| past < WINDOW);
        // The second test bounds the work per ack if a peer moves `next` but retires nothing.
        (within_window && self.in_flight < usize::from(WINDOW)).then_some((self.in_flight, piece))
    }

    /// Appends the packet that `ready` named. Returns whether it has been sent before.
    pub fn write(&mut self, index: usize, now: Instant, out: &mut Vec<u8>) -> bool {
        let is_resend = std::mem::take(&mut self.queue.pieces[index].resend_due);
        if is_resend {
            self.resends_due -= 1;
        } else {
            self.in_flight += 1;
        }
        self.queue.write(index, now, out);
        self.waiting_since.get_or_insert(now);
        is_resend
    }

    pub fn acknowledge(
        &mut self,
        ack: &Ack,
        round_trip: Option<Duration>,
        now: Instant,
    ) -> Feedback {
        let mut feedback = Feedback::default();
        let unsent = self.next_unsent();
        if ack.through.past(unsent).is_some() || ack.next.past(unsent.plus(1)).is_some() {
            return feedback;
        }
        if ack.next.past(self.peer_next).is_some_and(|past| past <= WINDOW) {
            self.peer_next = ack.next;
        }
        let first = self.queue.first;
        let cumulative = 0..ack.through.past(first).map_or(0, |past| past + 1);
        let selective = ack.selective().filter_map(|sequence| sequence.past(first));
        for index in cumulative.chain(selective).map(usize::from) {
            if index < self.in_flight {
                self.retire(index, now, &mut feedback);
            }
        }
        while self.queue.pieces.front().is_some_and(|piece| piece.acked) {
            self.queue.pop();
            self.in_flight -= 1;
        }
        if let Some(sample) = feedback.round_trip {
            self.last_sample = sample;
            self.set_interval((self.interval + sample * 5 / 2) / 2);
        }
        self.fill_gaps(round_trip, now, &mut feedback);
        feedback
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.timer_at().into_iter().chain(self.early_at).min()
    }

    pub fn expire(&mut self, round_trip: Option<Duration>, now: Instant) -> Feedback {
        let mut feedback = Feedback::default();
        if self.timer_at().is_some_and(|time| time <= now) {
            self.schedule_resends(self.in_flight, self.interval, None, now, &mut feedback);
            self.set_interval(self.interval * 3 / 2);
        } else if self.early_at.is_some_and(|time| time <= now) {
            self.fill_gaps(round_trip, now, &mut feedback);
        }
        feedback
    }

    /// For when all that is in flight has gone to an address that the peer has left.
    pub fn resend_all(&mut self, now: Instant) {
        self.interval = RESEND_INTERVAL_MIN;
        self.schedule_resends(self.in_flight, Duration::ZERO, None, now, &mut Feedback::default());
    }

    fn timer_at(&self) -> Option<Instant> {
        Some(self.waiting_since? + self.interval)
    }

    /// Resends only the packets before an acked one. Later packets may just be in flight on a long
    /// path.
    fn fill_gaps(&mut self, round_trip: Option<Duration>, now: Instant, feedback: &mut Feedback) {
        let gap_end = self.queue.pieces.range(..self.in_flight).rposition(|piece| piece.acked);
        let early = round_trip.map(|mean| (2 * mean.min(self.last_sample)).max(EARLY_RESEND_MIN));
        self.schedule_resends(gap_end.unwrap_or(0), RESEND_INTERVAL_MIN, early, now, feedback);
    }

    fn retire(&mut self, index: usize, now: Instant, feedback: &mut Feedback) {
        let piece = &mut self.queue.pieces[index];
        if std::mem::replace(&mut piece.acked, true) {
            return;
        }
        self.resends_due -= usize::from(std::mem::take(&mut piece.resend_due));
        feedback.acked_bytes += piece.packet_bytes();
        // The ack of a resent packet may answer either copy, so it measures nothing.
        if piece.sendings == 1 {
            feedback.round_trip = piece.sent_at.map(|sent_at| now - sent_at);
        }
    }

    /// Marks for resending those of the first `count` packets that have waited for `age`, or for
    /// `early` if they have early resends left. Then resets the timers.
    fn schedule_resends(
        &mut self,
        count: usize,
        age: Duration,
        early: Option<Duration>,
        now: Instant,
        out: &mut Feedback,
    ) {
        (self.waiting_since, self.early_at) = (None, None);
        for (index, piece) in self.queue.pieces.range_mut(..self.in_flight).enumerate() {
            if out.acked_bytes > 0 {
                piece.unanswered_sendings = piece.unanswered_sendings.min(1);
            }
            let Some(sent_at) = piece.sent_at.filter(|_| !piece.acked && !piece.resend_due) else {
                continue;
            };
            let is_due = sent_at + age <= now;
            let may_go_early = index < count && piece.early_resends < EARLY_RESENDS_MAX;
            let early_at = early.filter(|_| may_go_early).map(|early| sent_at + early);
            if index < count && is_due || early_at.is_some_and(|time| time <= now) {
                piece.early_resends += u8::from(!is_due);
                piece.resend_due = true;
                self.resends_due += 1;
                out.lost = true;
                out.exhausted |= piece.unanswered_sendings >= SENDINGS_MAX;
            } else {
                self.waiting_since = self.waiting_since.into_iter().chain([sent_at]).min();
                self.early_at = self.early_at.into_iter().chain(early_at).min();
            }
        }
    }

    fn set_interval(&mut self, interval: Duration) {
        self.interval = interval.clamp(RESEND_INTERVAL_MIN, RESEND_INTERVAL_MAX);
    }

    fn next_unsent(&self) -> Sequence {
        self.queue.first.plus(self.in_flight as u16)
    }
}

#[cfg(feature = "saving")]
impl Sender {
    pub fn save(&self, now: Instant) -> SavedSender {
        let (queue, peer_next) = (self.queue.save(now), self.peer_next.0);
        SavedSender { queue, peer_next, resend_interval: self.interval }
    }

    /// For a sender that has not been used.
    pub fn restore(&mut self, saved: SavedSender, now: Instant) {
        self.queue.restore(saved.queue, now);
        self.in_flight = self.queue.pieces.iter().take_while(|piece| piece.sendings > 0).count();
        self.peer_next = Sequence(saved.peer_next);
        self.set_interval(saved.resend_interval);
        // This also starts the timer.
        self.fill_gaps(None, now, &mut Feedback::default());
    }
}
