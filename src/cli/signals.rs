//! The signals that a server is sent, directly or through its supervisor.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, unbounded};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use signal_hook::consts::{SIGHUP, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::{Handle, Signals};

use super::supervisor::FORWARDED;
use crate::server::Order;
use muster_engine::{set_signals_blocked, spawn_essential};

pub struct Orders {
    pub received: Receiver<Order>,
    /// Each thread has a copy.
    source: Source,
    handle: Handle,
    threads: Vec<JoinHandle<()>>,
    /// Dropping it ends the thread that reads the supervisor's link.
    link_closer: Option<UnixStream>,
}

impl Orders {
    /// Call it before any thread is started. One thread alone takes the signals, so that they wait
    /// in the kernel once it has ended.
    pub fn listen() -> io::Result<Self> {
        set_signals_blocked(&FORWARDED, true);
        // A limit on file size must fail the write, as a full disk does, and not end the process.
        let mut signals = Signals::new(FORWARDED.into_iter().chain([SIGXFSZ]))?;
        let ((sender, received), handle) = (unbounded(), signals.handle());
        let own = Source { orders: sender, next_stop: Order::Stop, is_stopping: Arc::default() };
        let mut source = own.clone();
        let thread = spawn_essential("signals".to_owned(), move || {
            set_signals_blocked(&FORWARDED, false);
            signals.forever().for_each(|signal| source.translate(signal));
            set_signals_blocked(&FORWARDED, true);
            signals.pending().for_each(|signal| source.translate(signal));
        })?;
        Ok(Self { received, source: own, handle, threads: vec![thread], link_closer: None })
    }

    /// Whoever kills the supervisor means the server to end.
    pub fn follow(&mut self, supervisor: &UnixStream) -> io::Result<()> {
        let (link, (closer, closed)) = (supervisor.try_clone()?, UnixStream::pair()?);
        let mut source = self.source.clone();
        self.link_closer = Some(closer);
        self.threads.push(spawn_essential("supervisor-link".to_owned(), move || {
            let mut watched = [&link, &closed].map(|one| PollFd::new(one, PollFlags::IN));
            while watched[1].revents().is_empty() {
                let (_, mut signal) = (poll(&mut watched, None), [0]);
                // During an upgrade, the other build may have taken the byte.
                match recv(&link, &mut signal, RecvFlags::DONTWAIT) {
                    Ok((1, _)) => source.translate(signal[0].into()),
                    Err(Errno::AGAIN | Errno::INTR) => {}
                    _ => return source.send(Order::StopNow),
                }
            }
        })?);
        Ok(())
    }

    pub fn add(&self, orders: Vec<Order>) {
        orders.into_iter().for_each(|order| self.source.send(order));
    }

    /// Whether an order to stop has come, even if nobody has received it yet.
    pub fn is_stopping(&self) -> bool {
        self.source.is_stopping.load(Relaxed)
    }

    /// Takes no more signals, and returns the orders that nobody has received.
    pub fn close(&mut self) -> Vec<Order> {
        self.handle.close();
        self.link_closer = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
        self.received.try_iter().collect()
    }
}

/// Each source counts its own stops, since Ctrl-C reaches both the server and its supervisor.
#[derive(Clone)]
struct Source {
    orders: Sender<Order>,
    next_stop: Order,
    is_stopping: Arc<AtomicBool>,
}

impl Source {
    fn translate(&mut self, signal: i32) {
        let order = match signal {
            SIGXFSZ => return,
            SIGHUP => Order::Reload,
            SIGUSR2 => Order::Upgrade,
            _ => std::mem::replace(&mut self.next_stop, Order::StopNow),
        };
        self.send(order);
    }

    fn send(&self, order: Order) {
        self.is_stopping.fetch_or(matches!(order, Order::Stop | Order::StopNow), Relaxed);
        // The server has stopped if nobody receives it.
        let _ = self.orders.send(order);
    }
}
