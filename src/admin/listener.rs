//! Serves HTTP on the admin port and on the data directory's socket, from one thread.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::AdminState;
use super::routes::{self, REQUEST_TIME};
use muster_engine::{
    AddressCounts, AddressKeys, StoppableThread, TlsIdentity, give_way_to_shards, random_bytes,
};

/// For each listener, so that a flood on the port cannot lock `muster admin` out.
const CONNECTIONS_MAX: usize = 128;
const CONNECTIONS_PER_ADDRESS_MAX: u32 = 64;
const HEAD_BYTES_MAX: usize = 16 << 10;
const HEADERS_MAX: usize = 64;
/// For each write.
const WRITE_TIME: Duration = Duration::from_secs(30);
const LINGER_TIME: Duration = Duration::from_secs(1);
/// The pause after a failed accept, which usually means that descriptors have run out.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Dropping the result closes the listeners and their connections.
pub(super) fn start(
    local: std::os::unix::net::UnixListener,
    port: Option<std::net::TcpListener>,
    tls: Option<TlsIdentity>,
    admin: Arc<AdminState>,
) -> io::Result<StoppableThread> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_name("admin-request")
        .enable_all()
        .build()?;
    let _context = runtime.enter();
    local.set_nonblocking(true)?;
    runtime.spawn(accept_local(UnixListener::from_std(local)?, admin.clone()));
    if let Some(port) = port {
        port.set_nonblocking(true)?;
        let keys = AddressKeys::new(random_bytes()?, &[]);
        runtime.spawn(accept_remote(TcpListener::from_std(port)?, tls, keys, admin));
    }
    StoppableThread::spawn("admin", move |stop| {
        // The handlers' threads inherit the priority.
        give_way_to_shards();
        let _ = runtime.block_on(runtime.spawn_blocking(move || stop.recv()));
        // A handler may be waiting for a stalled shard.
        runtime.shutdown_background();
    })
}

async fn accept_local(listener: UnixListener, admin: Arc<AdminState>) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(RETRY_INTERVAL).await;
            continue;
        };
        if let Ok(slot) = slots.clone().try_acquire_owned() {
            tokio::spawn(serve(stream, None, admin.clone(), slot));
        }
    }
}

async fn accept_remote(
    listener: TcpListener,
    tls: Option<TlsIdentity>,
    keys: AddressKeys,
    admin: Arc<AdminState>,
) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    let per_address = AddressCounts::new(keys, CONNECTIONS_PER_ADDRESS_MAX);
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(RETRY_INTERVAL).await;
            continue;
        };
        let (address, admin) = (peer.ip().to_canonical(), admin.clone());
        let slot = slots.clone().try_acquire_owned().ok().zip(per_address.occupy(address));
        let Some(slot) = slot else { continue };
        let _ = stream.set_nodelay(true);
        let tls = tls.as_ref().map(|identity| TlsAcceptor::from(identity.config()));
        tokio::spawn(async move {
            let Some(tls) = tls else { return serve(stream, Some(address), admin, slot).await };
            if let Ok(Ok(stream)) = timeout(REQUEST_TIME, tls.accept(stream)).await {
                serve(stream, Some(address), admin, slot).await;
            }
        });
    }
}

/// Handlers block, so each request gets a thread. `slot` is held until the connection and its last
/// handler have both ended, which bounds those threads.
async fn serve(
    stream: impl AsyncRead + AsyncWrite,
    address: Option<IpAddr>,
    admin: Arc<AdminState>,
    slot: impl Send + Sync + 'static,
) {
    let shared = Arc::new((admin, slot));
    let service = service_fn(|request| {
        let (shared, (respond, response)) = (shared.clone(), oneshot::channel());
        spawn_blocking(move || routes::answer(&shared.0, request, address).send(respond));
        response
    });
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIME));
    let mut stream = pin!(stream);
    // A client that has left or broken the protocol needs nothing more.
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIME)
        .max_header_size(HEAD_BYTES_MAX)
        .max_headers(HEADERS_MAX)
        .max_buf_size(4 * HEAD_BYTES_MAX)
        .half_close(true)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(&mut stream), service)
        .await;
    // Closing with unread data sends a reset, which could overtake the answer.
    let _ = timeout(LINGER_TIME, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
