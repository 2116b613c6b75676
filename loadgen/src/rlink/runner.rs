//! The loop that runs the clients' steps on one thread.

use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::client::{Client, Outcome};
use super::shared::Shared;
use crate::net::Source;

/// The steps started between two polls, so that the first are served while the rest still start.
const STARTS_PER_STEP: usize = 32;
/// Every client is polled this often, so that none needs a timer.
const TICK: Duration = Duration::from_millis(250);

/// A step borrows its client, and hands it back when it ends.
enum Slot<'a, 'b> {
    Idle(&'a mut Client<'b>),
    Busy(Pin<Box<dyn Future<Output = &'a mut Client<'b>> + 'a>>),
}

impl Shared {
    /// Runs `step` for the clients in `range`, and keeps the others' connections alive.
    pub fn run<'b>(
        &self,
        name: &'static str,
        clients: &mut [Client<'b>],
        mut range: Range<usize>,
        at_once: usize,
        step: impl AsyncFn(&mut Client<'b>) -> Outcome,
    ) -> io::Result<()> {
        let step = &step;
        let mut slots = Vec::from_iter(clients.iter_mut().map(|client| Some(Slot::Idle(client))));
        let (total, mut busy_count, mut due) = (range.len(), 0, Vec::new());
        let (mut progress, mut tick_at) = (self.progress.clone(), Instant::now() + TICK);
        loop {
            for index in range.by_ref().take(STARTS_PER_STEP.min(at_once - busy_count)) {
                let Some(Slot::Idle(client)) = slots[index].take() else {
                    unreachable!("a client starts a step once")
                };
                slots[index] = Some(Slot::Busy(Box::pin(async move {
                    if !client.has_failed {
                        step(client).await.unwrap_or_else(|failure| client.fail(failure));
                    }
                    client
                })));
                busy_count += 1;
                due.push(index);
            }
            for index in due.drain(..) {
                busy_count -= usize::from(slots[index].as_mut().is_some_and(Slot::advance));
            }
            if range.is_empty() && busy_count == 0 {
                return Ok(());
            }
            let (now, done) = (Instant::now(), total - range.len() - busy_count);
            progress.show(now, name, done as u64, total as u64);
            let deadline = if !range.is_empty() && busy_count < at_once { now } else { tick_at };
            for (source, _) in self.reactor.borrow_mut().wait(deadline)? {
                let Source::Stream(player) = source else { continue };
                due.push(player);
            }
            if tick_at <= now {
                tick_at = now + TICK;
                due.extend(0..slots.len());
            }
        }
    }
}

impl Slot<'_, '_> {
    /// Returns whether its step has just ended.
    fn advance(&mut self) -> bool {
        match self {
            Self::Idle(client) => {
                client.keep_alive().unwrap_or_else(|failure| client.fail(failure))
            }
            Self::Busy(step) => {
                let context = &mut Context::from_waker(Waker::noop());
                if let Poll::Ready(client) = step.as_mut().poll(context) {
                    *self = Self::Idle(client);
                    return true;
                }
            }
        }
        false
    }
}
