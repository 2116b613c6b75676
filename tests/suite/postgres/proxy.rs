//! Stands between a store and its PostgreSQL, and breaks the connection around a commit.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

/// For the next commit that writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    LoseCommit,
    LoseAnswer,
    /// The store's side is cut. PostgreSQL's stays in its transaction until `deliver_late`.
    DelayCommit,
}

#[derive(Default)]
struct State {
    /// With whether new connections are refused after it.
    trap: Option<(Trap, bool)>,
    is_refusing: bool,
    delayed: Option<(TcpStream, Vec<u8>)>,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let own = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::downgrade(&own.state);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { return };
                if !state.lock().unwrap().is_refusing
                    && let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, target))
                {
                    std::thread::spawn(move || relay(&client, &server, &state));
                }
            }
        });
        own
    }

    pub fn set(&self, trap: Trap, then_refuse: bool) {
        self.state.lock().unwrap().trap = Some((trap, then_refuse));
    }

    pub fn has_sprung(&self) -> bool {
        self.state.lock().unwrap().trap.is_none()
    }

    pub fn admit(&self) {
        self.state.lock().unwrap().is_refusing = false;
    }

    /// Returns once PostgreSQL has dealt with it.
    pub fn deliver_late(&self) {
        let (mut server, commit) = self.state.lock().unwrap().delayed.take().unwrap();
        // PostgreSQL may have ended the connection already.
        let _ = server.write_all(&commit).and_then(|()| server.shutdown(Shutdown::Write));
        let _ = server.read_to_end(&mut Vec::new());
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, state: &Mutex<State>) {
    let is_muted = &AtomicBool::new(false);
    [client, server].iter().for_each(|socket| socket.set_nodelay(true).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = server.read(&mut buffer) {
                let goes_on = match is_muted.load(SeqCst) {
                    true => !holds(&buffer[..count], b"COMMIT\0"),
                    false => client.write_all(&buffer[..count]).is_ok(),
                };
                if !goes_on {
                    break;
                }
            }
            let _ = client.shutdown(Shutdown::Both);
        });
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            let (bytes, mut state) = (&buffer[..count], state.lock().unwrap());
            if let Some((trap, refuses)) = state.trap.take_if(|_| holds(bytes, b"); COMMIT")) {
                state.is_refusing = refuses;
                match trap {
                    Trap::LoseCommit => break,
                    Trap::LoseAnswer => is_muted.store(true, SeqCst),
                    Trap::DelayCommit => {
                        state.delayed = Some((server.try_clone().unwrap(), bytes.to_vec()));
                        return client.shutdown(Shutdown::Both).unwrap();
                    }
                }
            }
            drop(state);
            if server.write_all(bytes).is_err() {
                break;
            }
        }
        let _ = server.shutdown(Shutdown::Both);
    });
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}
