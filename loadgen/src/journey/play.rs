//! One player's part in a room: sending on schedule, checking what the others sent, and reporting.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use muster::matrix::Channel;
use muster_wire::room::{Audience, Notice, Receipt, Report};

use crate::net::RoomTicket;
use crate::payload::Payload;
use crate::tally::{Tally, Violation};

/// One message in this many also goes on the unreliable channel.
const UNRELIABLE_EVERY: u32 = 4;
const WINNER: u8 = 0;
const REPEAT_INTERVAL: Duration = Duration::from_millis(500);

/// What every player sends.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub origin: Instant,
    pub interval: Duration,
    pub count: u32,
    pub bytes: usize,
    /// Whether nodes may fail and the store may be unreachable.
    pub expects_faults: bool,
}

#[derive(Clone, Debug, Default)]
struct Other {
    player_id: Option<u32>,
    next: u32,
    /// The message numbers below `next` that have not arrived.
    skipped: BTreeSet<u32>,
    newest_unreliable: Option<u32>,
    has_left: bool,
}

#[derive(Debug)]
pub struct Play {
    pub ticket: RoomTicket,
    seats: Vec<Other>,
    /// Set once every seat is taken, so that nobody can miss a message.
    first_send: Option<Instant>,
    sent: u32,
    reported_at: Option<Instant>,
    has_receipt: bool,
    /// When to resend a report that the server could not store.
    repeat_at: Option<Instant>,
}

impl Play {
    pub fn new(ticket: RoomTicket) -> Self {
        let seats = vec![Other::default(); usize::from(ticket.seat_count.max(ticket.seat + 1))];
        Self {
            ticket,
            seats,
            first_send: None,
            sent: 0,
            reported_at: None,
            has_receipt: false,
            repeat_at: None,
        }
    }

    pub fn receive(
        &mut self,
        now: Instant,
        (channel, message): (Channel, &[u8]),
        traffic: &Traffic,
        tally: &mut Tally,
    ) {
        if self.try_receive(now, (channel, message), traffic, tally).is_none() {
            tally.violation(Violation::Corrupt, 1);
        }
    }

    fn try_receive(
        &mut self,
        now: Instant,
        (channel, message): (Channel, &[u8]),
        traffic: &Traffic,
        tally: &mut Tally,
    ) -> Option<()> {
        match Notice::parse(message)? {
            Notice::Joined { seat, player_id, .. } => {
                self.seats.get_mut(usize::from(seat))?.player_id = Some(player_id);
                if self.seats.iter().all(|other| other.player_id.is_some()) {
                    // A random phase keeps the players from all sending at once.
                    let phase = traffic.interval.mul_f64(rand::random());
                    let millis = (now + phase - traffic.origin).as_millis() as u64 + 1;
                    self.first_send.get_or_insert(traffic.origin + Duration::from_millis(millis));
                }
            }
            Notice::Left { seat, .. } => {
                let other = self.seats.get_mut(usize::from(seat))?;
                other.has_left = true;
                let missing = other.skipped.len() as u64 + u64::from(traffic.count - other.next);
                tally.violation(Violation::Lost, missing);
            }
            Notice::Relayed { from, body } => {
                let other = self.seats.get_mut(usize::from(from))?;
                let payload = Payload::parse(body, traffic.bytes)?;
                let is_genuine = other.player_id.is_none_or(|id| id == payload.sender);
                (is_genuine && from != self.ticket.seat && payload.number < traffic.count)
                    .then_some(())?;
                if let Err(violation) = other.note(channel, payload.number) {
                    tally.violation(violation, 1);
                }
                tally
                    .relayed
                    .record(traffic.origin + Duration::from_micros(payload.scheduled), now);
            }
            Notice::Deadline { .. } => {}
            Notice::Receipt(Receipt::TryAgain) if traffic.expects_faults => {
                self.repeat_at = Some(now + REPEAT_INTERVAL)
            }
            Notice::Receipt(receipt) => {
                self.has_receipt = true;
                tally.result.record(self.reported_at?, now);
                // Everyone names the same winner, so a loser's report decides the match.
                let may_wait = self.ticket.team == WINNER
                    || self.ticket.seat_count > 2
                    || traffic.expects_faults;
                let is_right =
                    receipt == Receipt::Decided || receipt == Receipt::Claimed && may_wait;
                tally.violation(Violation::WrongResult, (!is_right).into());
            }
            Notice::Undeliverable { .. } => return None,
        }
        Some(())
    }

    /// Sends every message that is due, however late, so that a stall shows as latency and not as
    /// less load.
    pub fn send_due(
        &mut self,
        now: Instant,
        traffic: &Traffic,
        tally: &mut Tally,
        mut send: impl FnMut(Channel, &[u8]),
    ) {
        let mut message = Vec::new();
        while let Some(due) =
            self.next_send(traffic).filter(|&due| due <= now && self.sent < traffic.count)
        {
            let sender = self.seats[usize::from(self.ticket.seat)].player_id.unwrap_or_default();
            let scheduled = (due - traffic.origin).as_micros() as u64;
            message.clear();
            message.extend_from_slice(&Audience::Everyone.header());
            Payload { sender, number: self.sent, scheduled }.write(traffic.bytes, &mut message);
            send(Channel::Reliable, &message);
            // A longer message would be moved to the reliable channel, where it would look like a
            // duplicate.
            let fits = message.len() <= muster_wire::matrix::PAYLOAD_BYTES_MAX;
            if fits && self.sent.is_multiple_of(UNRELIABLE_EVERY) {
                send(Channel::Unreliable, &message);
            }
            tally.lateness.record(due, now);
            self.sent += 1;
        }
        if self.has_heard_all(traffic)
            && (self.reported_at.is_none() || self.repeat_at.take_if(|time| *time <= now).is_some())
        {
            self.reported_at.get_or_insert(now);
            send(Channel::Reliable, &Report::Ranking(&[WINNER]).encode());
        }
    }

    pub fn next_send(&self, traffic: &Traffic) -> Option<Instant> {
        self.first_send
            .filter(|_| self.sent < traffic.count)
            .map(|first| first + traffic.interval * self.sent)
            .or(self.repeat_at)
    }

    pub fn is_over(&self) -> bool {
        self.has_receipt
    }

    fn has_heard_all(&self, traffic: &Traffic) -> bool {
        let is_heard = |(seat, other): (u8, &Other)| {
            seat == self.ticket.seat
                || other.has_left
                || other.next == traffic.count && other.skipped.is_empty()
        };
        self.sent == traffic.count && (0..=u8::MAX).zip(&self.seats).all(is_heard)
    }
}

impl Other {
    fn note(&mut self, channel: Channel, number: u32) -> Result<(), Violation> {
        if channel == Channel::Unreliable {
            return match self.newest_unreliable.replace(number) {
                Some(newest) if newest == number => Err(Violation::Repeated),
                Some(newest) if newest > number => Err(Violation::OutOfOrder),
                _ => Ok(()),
            };
        }
        if number < self.next {
            let was_skipped = self.skipped.remove(&number);
            return Err(if was_skipped { Violation::OutOfOrder } else { Violation::Repeated });
        }
        self.skipped.extend(self.next..number);
        self.next = number + 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use muster_wire::room;

    use super::*;

    /// Seat 1 sends these of its three messages, then leaves.
    fn violations(numbers: &[u32], sender: u32) -> Vec<(Violation, u64)> {
        let origin = Instant::now();
        let traffic = Traffic {
            origin,
            interval: Duration::from_secs(1),
            count: 3,
            bytes: 32,
            expects_faults: false,
        };
        let ticket = RoomTicket {
            key: String::new(),
            secret: None,
            address: String::new(),
            match_id: 1,
            team: 0,
            seat: 0,
            seat_count: 2,
        };
        let (mut play, mut tally) = (Play::new(ticket), Tally::default());
        let mut messages = vec![room::joined(1, 1, 7, "other")];
        for &number in numbers {
            let mut message = Audience::Everyone.relayed_header(1).to_vec();
            Payload { sender, number, scheduled: 0 }.write(32, &mut message);
            messages.push(message);
        }
        messages.push(room::left(1, false).to_vec());
        for message in messages {
            play.receive(origin, (Channel::Reliable, &message), &traffic, &mut tally);
        }
        tally.violations.into_iter().collect()
    }

    #[test]
    fn each_kind_of_violation_is_caught() {
        assert_eq!(violations(&[0, 1, 2], 7), []);
        assert_eq!(violations(&[0, 2], 7), [(Violation::Lost, 1)]);
        assert_eq!(violations(&[0], 7), [(Violation::Lost, 2)]);
        assert_eq!(violations(&[0, 1, 1, 2], 7), [(Violation::Repeated, 1)]);
        assert_eq!(violations(&[1, 0, 2], 7), [(Violation::OutOfOrder, 1)]);
        assert_eq!(violations(&[0, 1, 2], 8), [(Violation::Lost, 3), (Violation::Corrupt, 3)]);
    }
}
