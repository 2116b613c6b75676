//! Serves HTTP on the admin port and on the data directory's socket, from one thread.

use std::io::{self, Cursor};
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use futures_lite::stream::{Stream, StreamExt, poll_fn};
use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::runtime::Handle;
use tokio::sync::oneshot::error::RecvError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::AdminState;
use super::api::Failure;
use super::http::{Answer, REQUEST_TIME, Request, Response};
use super::routes::{receive, route};
use crate::protocols::{Preface, TrustedProxies};
use muster_engine::{
    AddressCounts, AddressKeys, Occupancy, StoppableThread, TlsIdentity, give_way_to_shards,
    random_bytes,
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

/// How long a retiring server gives a connection that it has just accepted to send its request.
const FIRST_REQUEST_TIME: Duration = Duration::from_millis(50);
/// How long it then gives the requests under way.
const RETIREMENT_TIME: Duration = Duration::from_millis(500);

/// Dropping it closes the listeners and their connections.
#[derive(Debug)]
pub(super) struct Listeners {
    /// Each listener and connection holds a receiver.
    is_retiring: watch::Sender<bool>,
    runtime: Handle,
    _thread: StoppableThread,
}

impl Listeners {
    pub fn stop_accepting(&self) {
        self.is_retiring.send_replace(true);
    }

    pub fn finish_requests(&self) {
        let closed = self.is_retiring.closed();
        let _ = self.runtime.block_on(async { timeout(RETIREMENT_TIME, closed).await });
    }
}

async fn retirement(mut is_retiring: watch::Receiver<bool>) {
    let _ = is_retiring.wait_for(|&is_retiring| is_retiring).await;
}

pub(super) fn start(
    local: std::os::unix::net::UnixListener,
    port: Option<std::net::TcpListener>,
    tls: Option<TlsIdentity>,
    admin: Arc<AdminState>,
) -> io::Result<Listeners> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _context = runtime.enter();
    let keys = AddressKeys::new(random_bytes()?, &[]);
    let per_address = AddressCounts::new(keys, CONNECTIONS_PER_ADDRESS_MAX);
    let (mut listeners, is_retiring) = (JoinSet::new(), watch::Sender::new(false));
    if let Some(port) = port {
        port.set_nonblocking(true)?;
        let port = TcpListener::from_std(port)?;
        let next = poll_fn(move |context| port.poll_accept(context).map(Some));
        let next =
            next.map(|peer| peer.map(|(stream, from)| (stream, Some(from.ip().to_canonical()))));
        listeners.spawn(accept(
            next,
            tls,
            per_address.clone(),
            admin.clone(),
            is_retiring.subscribe(),
        ));
    }
    local.set_nonblocking(true)?;
    let local = UnixListener::from_std(local)?;
    let next =
        poll_fn(move |context| local.poll_accept(context).map_ok(|peer| (peer.0, None)).map(Some));
    listeners.spawn(accept(next, None, per_address, admin, is_retiring.subscribe()));
    let handle = runtime.handle().clone();
    let thread = StoppableThread::spawn("admin", move |stop| {
        // The handlers' threads inherit the priority.
        give_way_to_shards();
        listeners.spawn_blocking_on(move || _ = stop.recv(), runtime.handle());
        if let Some(Err(error)) = runtime.block_on(listeners.join_next()) {
            panic!("the admin listener failed: {error}");
        }
        // A handler may be waiting for a stalled shard.
        runtime.shutdown_background();
    })?;
    Ok(Listeners { is_retiring, runtime: handle, _thread: thread })
}

async fn accept<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    mut clients: impl Stream<Item = io::Result<(S, Option<IpAddr>)>> + Unpin,
    tls: Option<TlsIdentity>,
    per_address: AddressCounts,
    admin: Arc<AdminState>,
    is_retiring: watch::Receiver<bool>,
) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    let retired = || async {
        retirement(is_retiring.clone()).await;
        None
    };
    while let Some(client) = retired().or(clients.next()).await {
        let Ok((stream, address)) = client else {
            sleep(RETRY_INTERVAL).await;
            continue;
        };
        let Ok(_slot) = slots.clone().try_acquire_owned() else { continue };
        let proxies = admin.server.trusted_proxies();
        let proxy = address.filter(|&address| proxies.contains(address));
        let mut connection = Connection {
            admin: admin.clone(),
            per_address: per_address.clone(),
            proxies,
            address,
            _slot,
            occupancy: None,
        };
        if !connection.count() {
            continue;
        }
        let tls = tls.as_ref().map(|tls| TlsAcceptor::from(tls.config()));
        let is_retiring = is_retiring.clone();
        tokio::spawn(async move {
            let ((mut reader, writer), mut unread) = (tokio::io::split(stream), Vec::new());
            if let Some(proxy) = proxy {
                let client = timeout(REQUEST_TIME, read_client(proxy, &mut reader, &mut unread));
                connection.address = Some(client.await.ok()??);
                connection.count().then_some(())?;
            }
            let stream = tokio::io::join(AsyncReadExt::chain(Cursor::new(unread), reader), writer);
            match tls {
                Some(tls) => {
                    let stream = timeout(REQUEST_TIME, tls.accept(stream)).await.ok()?.ok()?;
                    serve(stream, connection, is_retiring).await;
                }
                None => serve(stream, connection, is_retiring).await,
            }
            Some(())
        });
    }
    drop(is_retiring);
    // The thread ends with the first listener that does.
    std::future::pending().await
}

/// Held until the connection and its last handler have both ended, which bounds those threads.
struct Connection {
    admin: Arc<AdminState>,
    per_address: AddressCounts,
    proxies: TrustedProxies,
    address: Option<IpAddr>,
    _slot: OwnedSemaphorePermit,
    occupancy: Option<Occupancy>,
}

impl Connection {
    /// Returns false if its address has too many. An HTTP proxy's requests are counted instead.
    fn count(&mut self) -> bool {
        let Some(client) = self.address.filter(|&own| !self.proxies.contains(own)) else {
            return true;
        };
        self.occupancy = self.per_address.occupy(client);
        self.occupancy.is_some()
    }

    /// Finds the client behind an HTTP proxy, and counts the request as its connection.
    fn count_forwarded(&self, request: &mut Request) -> Result<Option<Occupancy>, Failure> {
        let (Some(proxy), None) = (self.address, &self.occupancy) else { return Ok(None) };
        let hops = request.head.headers.get_all("x-forwarded-for").iter();
        let client = self.proxies.client(proxy, hops.map(|hop| hop.as_bytes()));
        request.address = Some(client);
        let crowded = || Failure::new(StatusCode::TOO_MANY_REQUESTS, "Too many requests at once");
        self.per_address.occupy(client).ok_or_else(crowded).map(Some)
    }

    /// Handlers block, so a request gets a thread, but only once it has arrived.
    async fn respond(self: Arc<Self>, mut request: Request) -> Result<Response, RecvError> {
        let arrival = async {
            Ok::<_, Failure>((self.count_forwarded(&mut request)?, receive(&mut request).await?))
        };
        let (occupancy, body) = match arrival.await {
            Ok(arrived) => arrived,
            Err(failure) => return Ok(failure.into_answer().into_response()),
        };
        // A streamed answer outlasts this future, and a deferred one outlasts the thread.
        let occupancy = Arc::new(occupancy);
        let (streaming, (respond, response)) = (occupancy.clone(), oneshot::channel());
        spawn_blocking(move || {
            let _occupancy = streaming;
            let answer = route(&self.admin, request, body);
            answer.unwrap_or_else(|failure| Answer::Whole(failure.into_answer())).send(respond)
        });
        response.await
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

async fn serve(
    stream: impl AsyncRead + AsyncWrite,
    connection: Connection,
    is_retiring: watch::Receiver<bool>,
) {
    let connection = Arc::new(connection);
    let service =
        service_fn(|request| connection.clone().respond(Request::new(request, connection.address)));
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIME));
    let mut stream = pin!(stream);
    let mut http = Box::pin(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIME)
            .max_header_size(HEAD_BYTES_MAX)
            .max_headers(HEADERS_MAX)
            .max_buf_size(4 * HEAD_BYTES_MAX)
            .half_close(true)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(&mut stream), service),
    );
    // A client that has left or broken the protocol needs nothing more.
    tokio::select! {
        _ = &mut http => drop(http),
        () = async { retirement(is_retiring.clone()).await; sleep(FIRST_REQUEST_TIME).await } => {
            http.as_mut().graceful_shutdown();
            return drop(http.await);
        }
    }
    drop(is_retiring);
    // Closing with unread data sends a reset, which could overtake the answer.
    let _ = timeout(LINGER_TIME, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
