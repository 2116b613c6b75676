//! The two ways in: a TCP port, and a socket in the data directory for its owner alone.

use std::fs::{File, Permissions};
use std::io;
use std::net::{IpAddr, Shutdown, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use socket2::Socket;

use super::exchange::Connection;
use super::{Office, site};
use muster_engine::{
    AddressCounts, AddressKeys, TlsIdentity, give_way_to_shards, random_bytes, spawn_essential,
};

const SOCKET_NAME: &str = "admin.sock";
/// For each listener, so that a flood on the port cannot lock `muster admin` out. Each is a thread.
const CONNECTIONS_MAX: usize = 128;
const CONNECTIONS_PER_ADDRESS_MAX: u32 = 64;
/// For when descriptors have run out.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Dropping it ends its thread.
#[derive(Debug)]
pub struct Listener {
    socket: Arc<Socket>,
    path: Option<PathBuf>,
}

/// A socket's path may have only 107 bytes, so it is reached through a descriptor of its directory.
pub fn at_socket<T>(data_dir: &Path, open: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let directory = File::open(data_dir)?;
    open(format!("/proc/self/fd/{}/{SOCKET_NAME}", directory.as_raw_fd()))
}

impl Listener {
    pub(super) fn in_directory(data_dir: &Path, office: Arc<Office>) -> io::Result<Self> {
        let (path, draft) =
            (data_dir.join(SOCKET_NAME), data_dir.join(SOCKET_NAME).with_extension("tmp"));
        // It gets its name only once nobody else can open it.
        let _ = std::fs::remove_dir_all(&draft);
        std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700)
            .create(&draft)?;
        let socket = at_socket(&draft, UnixListener::bind)?;
        std::fs::set_permissions(draft.join(SOCKET_NAME), Permissions::from_mode(0o600))?;
        std::fs::rename(draft.join(SOCKET_NAME), &path)?;
        std::fs::remove_dir(draft)?;
        Self::start(socket.into(), Some(path), None, office)
    }

    pub(super) fn on_port(
        socket: TcpListener,
        tls: Option<TlsIdentity>,
        office: Arc<Office>,
    ) -> io::Result<Self> {
        Self::start(socket.into(), None, tls, office)
    }

    fn start(
        socket: Socket,
        path: Option<PathBuf>,
        tls: Option<TlsIdentity>,
        office: Arc<Office>,
    ) -> io::Result<Self> {
        let listener = Self { socket: Arc::new(socket), path };
        let per_address =
            AddressCounts::new(AddressKeys::new(random_bytes()?, &[]), CONNECTIONS_PER_ADDRESS_MAX);
        let (socket, seats) = (listener.socket.clone(), Arc::new(()));
        spawn_essential("admin".to_owned(), move || {
            // The connections' threads inherit it.
            give_way_to_shards();
            loop {
                let (stream, address): (_, Option<IpAddr>) = match socket.accept() {
                    Ok((stream, peer)) => {
                        (stream, peer.as_socket().map(|peer| peer.ip().to_canonical()))
                    }
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => break,
                    Err(_) => {
                        std::thread::sleep(RETRY_INTERVAL);
                        continue;
                    }
                };
                let seat = (seats.clone(), address.map(|address| per_address.occupy(address)));
                if Arc::strong_count(&seats) <= 1 + CONNECTIONS_MAX && !matches!(seat.1, Some(None))
                {
                    let (office, tls) = (office.clone(), tls.clone());
                    // A client that has gone needs no answer, and one with no thread is closed.
                    let _ = std::thread::Builder::new().name("admin-client".to_owned()).spawn(
                        move || {
                            let _ = Connection::new(stream, tls.as_ref())
                                .and_then(|connection| site::serve(&office, connection, address));
                            drop(seat);
                        },
                    );
                }
            }
        })?;
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = self.path.as_ref().map(std::fs::remove_file);
    }
}
