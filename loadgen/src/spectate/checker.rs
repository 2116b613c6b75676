//! Checks that a spectator got the right state, and then each RPC once and in order.

use std::collections::BTreeSet;
use std::ops::Range;

use super::frames::Frame;
use super::script::log_before;
use crate::tally::{Tally, Violation};

#[derive(Debug, Default)]
pub struct Checker {
    /// The late-join log. It is checked when the first live RPC shows what it should have held.
    state: Option<Vec<u64>>,
    /// One past the highest live sequence.
    next: Option<u64>,
    /// Sequences that count as lost unless they arrive later.
    skipped: BTreeSet<u64>,
}

impl Checker {
    pub fn has_state(&self) -> bool {
        self.state.is_some()
    }

    pub fn has_reached(&self, end: u64) -> bool {
        self.next == Some(end)
    }

    /// `sent` is how many RPCs the producer has written.
    pub fn receive(&mut self, frame: &Frame, sent: u64, tally: &mut Tally) {
        match frame {
            Frame::Listing { .. } => {}
            Frame::State(_) if self.has_state() => tally.violation(Violation::Repeated, 1),
            Frame::State(log) => self.state = Some(log.clone()),
            Frame::Live(runs) if runs.iter().all(|run| run.end <= sent) => {
                runs.iter().for_each(|run| self.receive_run(run.clone(), tally));
            }
            Frame::Live(_) | Frame::Corrupt => tally.violation(Violation::Corrupt, 1),
        }
    }

    /// Counts the gaps as lost RPCs. With `end`, it also counts those missing before that sequence.
    pub fn finish(&self, end: Option<u64>, tally: &mut Tally) {
        let tail = end.zip(self.next).map_or(0, |(end, next)| end - next);
        tally.violation(Violation::Lost, self.skipped.len() as u64 + tail);
    }

    fn receive_run(&mut self, run: Range<u64>, tally: &mut Tally) {
        let next = self.next.unwrap_or_else(|| {
            let is_right = self.state.as_ref() == Some(&log_before(run.start));
            tally.violation(Violation::WrongState, u64::from(!is_right));
            run.start
        });
        self.skipped.extend(next..run.start);
        for sequence in run.start..run.end.min(next) {
            let is_late = self.skipped.remove(&sequence);
            tally.violation(if is_late { Violation::OutOfOrder } else { Violation::Repeated }, 1);
        }
        self.next = Some(next.max(run.end));
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::sequences_of;
    use super::*;
    use crate::tally::Violation::*;

    fn state(batch: u64) -> Frame {
        Frame::State(log_before(sequences_of(batch).start))
    }

    fn live(batch: u64) -> Frame {
        Frame::Live(vec![sequences_of(batch)])
    }

    /// The stream ends with batch 42. A batch has 28 RPCs.
    fn check(frames: &[Frame]) -> Vec<(Violation, u64)> {
        let (mut checker, mut tally) = (Checker::default(), Tally::default());
        let end = sequences_of(42).end;
        frames.iter().for_each(|frame| checker.receive(frame, end, &mut tally));
        checker.finish(Some(end), &mut tally);
        Vec::from_iter(tally.violations)
    }

    #[test]
    fn a_whole_stream_passes_from_the_start_or_from_a_late_join() {
        assert_eq!(check(&Vec::from_iter([state(0)].into_iter().chain((0..=42).map(live)))), []);
        assert_eq!(check(&[state(40), live(40), live(41), live(42)]), []);
    }

    #[test]
    fn gaps_repeats_and_swaps_are_counted() {
        assert_eq!(check(&[state(40), live(40), live(42)]), [(Lost, 28)]);
        assert_eq!(check(&[state(40), live(40), live(41)]), [(Lost, 28)]);
        assert_eq!(check(&[state(41), live(41), live(41), live(42)]), [(Repeated, 28)]);
        assert_eq!(check(&[state(42), state(42), live(42)]), [(Repeated, 1)]);
        assert_eq!(check(&[state(40), live(40), live(42), live(41)]), [(OutOfOrder, 28)]);
        assert_eq!(check(&[state(42), Frame::Corrupt, live(42), live(43)]), [(Corrupt, 2)]);
    }

    #[test]
    fn a_state_must_match_the_first_live_rpc() {
        let wrong = [(WrongState, 1)];
        assert_eq!(check(&[state(41), live(42)]), wrong);
        assert_eq!(check(&[state(42), live(41), live(42)]), wrong);
        assert_eq!(check(&[Frame::State(Vec::new()), live(42)]), wrong);
        assert_eq!(check(&[live(42), state(42)]), wrong);
    }
}
