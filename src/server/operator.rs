//! How `muster admin` reaches a running server: a socket in the data directory, for its owner only.

use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::Serialize;

use crate::domain::{OperatorCommand, Refusal, Reply};
use crate::engine::{Waker, spawn_essential};

const FILE_NAME: &str = "admin.sock";
const LINE_BYTES_MAX: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

/// The home's end. One order is under way at a time.
#[derive(Debug)]
pub struct Desk {
    pub orders: Receiver<OperatorCommand>,
    pub verdicts: Sender<Result<Reply, Refusal>>,
}

/// The operator's end.
#[derive(Debug)]
pub struct Operator {
    pub orders: Sender<OperatorCommand>,
    pub verdicts: Receiver<Result<Reply, Refusal>>,
    pub home: Waker,
}

/// Dropping it ends its thread.
#[derive(Debug)]
pub struct OperatorSocket {
    listener: UnixListener,
    path: PathBuf,
}

impl Operator {
    pub fn new(home: Waker) -> (Self, Desk) {
        let ((orders, waiting), (given, verdicts)) = (bounded(1), bounded(1));
        (Self { orders, verdicts, home }, Desk { orders: waiting, verdicts: given })
    }

    /// Call it with the database's lock held, so that a socket found here is a dead server's.
    pub fn listen(self, data_dir: &Path) -> io::Result<OperatorSocket> {
        let path = data_dir.join(FILE_NAME);
        let _ = std::fs::remove_file(&path);
        let listener = at_socket(data_dir, UnixListener::bind)?;
        std::fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        let accepting = listener.try_clone()?;
        spawn_essential("operator".to_owned(), move || {
            for stream in accepting.incoming() {
                match stream {
                    // A client that has gone needs no answer.
                    Ok(stream) => _ = self.serve(&stream),
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => break,
                    Err(_) => std::thread::sleep(Duration::from_millis(100)),
                }
            }
        })?;
        Ok(OperatorSocket { listener, path })
    }

    fn serve(&self, stream: &UnixStream) -> anyhow::Result<()> {
        self.orders.send(receive(stream)?)?;
        self.home.wake();
        Ok(send(stream, &self.verdicts.recv()?)?)
    }
}

impl Drop for OperatorSocket {
    fn drop(&mut self) {
        let _ = socket2::SockRef::from(&self.listener).shutdown(Shutdown::Both);
        let _ = std::fs::remove_file(&self.path);
    }
}

pub fn send_order(data_dir: &Path, order: &OperatorCommand) -> io::Result<Result<Reply, Refusal>> {
    let stream = at_socket(data_dir, UnixStream::connect)?;
    send(&stream, order)?;
    receive(&stream)
}

/// A socket's path may have only 107 bytes, so it is reached through a descriptor of its directory.
fn at_socket<T>(data_dir: &Path, open: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let directory = File::open(data_dir)?;
    open(format!("/proc/self/fd/{}/{FILE_NAME}", directory.as_raw_fd()))
}

fn send(mut stream: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}

fn receive<T: serde::de::DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut line = String::new();
    BufReader::new(stream.take(LINE_BYTES_MAX)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
