//! Serves HTTP on the admin port and on the data directory's socket, from one thread.

use std::io::{self, Cursor};
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::stream::{Stream, StreamExt, poll_fn};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::AdminState;
use super::api::Failure;
use super::http::{REQUEST_TIME, Request};
use super::routes::route;
use crate::protocols::Preface;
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
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _context = runtime.enter();
    let keys = AddressKeys::new(random_bytes()?, &[]);
    let per_address = AddressCounts::new(keys, CONNECTIONS_PER_ADDRESS_MAX);
    let mut listeners = JoinSet::new();
    if let Some(port) = port {
        port.set_nonblocking(true)?;
        SockRef::from(&port).set_tcp_nodelay(true)?;
        let port = TcpListener::from_std(port)?;
        let next = poll_fn(move |context| port.poll_accept(context).map(Some));
        let next =
            next.map(|peer| peer.map(|(stream, from)| (stream, Some(from.ip().to_canonical()))));
        listeners.spawn(accept(next, tls, per_address.clone(), admin.clone()));
    }
    local.set_nonblocking(true)?;
    let local = UnixListener::from_std(local)?;
    let next =
        poll_fn(move |context| local.poll_accept(context).map_ok(|peer| (peer.0, None)).map(Some));
    listeners.spawn(accept(next, None, per_address, admin));
    StoppableThread::spawn("admin", move |stop| {
        // The handlers' threads inherit the priority.
        give_way_to_shards();
        listeners.spawn_blocking_on(move || _ = stop.recv(), runtime.handle());
        if let Some(Err(error)) = runtime.block_on(listeners.join_next()) {
            panic!("the admin listener failed: {error}");
        }
        // A handler may be waiting for a stalled shard.
        runtime.shutdown_background();
    })
}

async fn accept<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    mut clients: impl Stream<Item = io::Result<(S, Option<IpAddr>)>> + Unpin,
    tls: Option<TlsIdentity>,
    per_address: AddressCounts,
    admin: Arc<AdminState>,
) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    while let Some(client) = clients.next().await {
        let Ok((stream, mut address)) = client else {
            sleep(RETRY_INTERVAL).await;
            continue;
        };
        let proxies = admin.server.trusted_proxies();
        let proxy = address.filter(|&address| proxies.contains(address));
        let per_address = per_address.clone();
        // An HTTP proxy's connections have no one client, so only the listener's limit bounds them.
        let occupy = move |address: Option<IpAddr>| match address {
            Some(address) if !proxies.contains(address) => per_address.occupy(address).map(Some),
            _ => Some(None),
        };
        let (Ok(slot), Some(mut occupancy)) = (slots.clone().try_acquire_owned(), occupy(address))
        else {
            continue;
        };
        let (tls, admin) = (tls.as_ref().map(|tls| TlsAcceptor::from(tls.config())), admin.clone());
        tokio::spawn(async move {
            let ((mut reader, writer), mut unread) = (tokio::io::split(stream), Vec::new());
            if let Some(proxy) = proxy {
                let client = timeout(REQUEST_TIME, read_client(proxy, &mut reader, &mut unread));
                address = Some(client.await.ok()??);
                occupancy = occupy(address)?;
            }
            let stream = tokio::io::join(AsyncReadExt::chain(Cursor::new(unread), reader), writer);
            match tls {
                Some(tls) => {
                    let stream = timeout(REQUEST_TIME, tls.accept(stream)).await.ok()?.ok()?;
                    serve(stream, address, admin, (slot, occupancy)).await;
                }
                None => serve(stream, address, admin, (slot, occupancy)).await,
            }
            Some(())
        });
    }
}

/// Reads a PROXY header, if one comes. What follows it is left in `unread`.
async fn read_client(
    proxy: IpAddr,
    reader: &mut (impl AsyncRead + Unpin),
    unread: &mut Vec<u8>,
) -> Option<IpAddr> {
    while reader.read_buf(unread).await.ok()? > 0 {
        match Preface::parse(unread) {
            Preface::Complete { length, client_and_server } => {
                unread.drain(..length);
                return Some(client_and_server.map_or(proxy, |ends| ends.0.ip().to_canonical()));
            }
            Preface::Incomplete => {}
            Preface::Invalid => break,
        }
    }
    None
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
    let service = service_fn(|request: hyper::Request<_>| {
        let (shared, (respond, response)) = (shared.clone(), oneshot::channel());
        let hops = request.headers().get_all("x-forwarded-for").iter().map(|hop| hop.as_bytes());
        let client = address.map(|peer| shared.0.server.trusted_proxies().client(peer, hops));
        let request = Request::new(request, client);
        spawn_blocking(move || {
            route(&shared.0, request).unwrap_or_else(Failure::into_answer).send(respond)
        });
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
