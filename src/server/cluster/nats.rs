//! The thread that connects an `Exchange` to NATS, and passes recordings between nodes.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Context;
use async_nats::connection::State;
use async_nats::{
    Client, ConnectErrorKind, ConnectOptions, Event, ReconnectToServer, Request, Server,
    ServerAddr, Subscriber,
};
use futures_lite::{StreamExt, future};
use parking_lot::Mutex;
use tokio::net::unix::pipe;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::exchange::{Exchange, Outgoing};
use crate::outbound_tls::{TlsSettings, Trust};
use crate::server::config::ClusterConfig;
use muster_engine::{Counters, Waker, crypto_provider, spawn_essential};
use muster_model::Secret;

/// The NATS server's own limit applies if it is lower.
const MESSAGE_BYTES_MAX: usize = 256 << 10;
const MESSAGES_PER_TURN: usize = 256;
/// For each subscription. The NATS client drops further messages, and the links resend them.
const MESSAGES_WAITING_MAX: usize = 4096;
const RECONNECT_INTERVAL: Duration = Duration::from_millis(200);
/// Three missed pings reveal a stalled NATS. That must happen before the peers seem silent.
const PING_INTERVAL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct NatsSettings {
    /// Separated by commas. The first may hold a user and password, or a token.
    pub urls: Secret,
    pub config: ClusterConfig,
    /// Keeps clusters that share a NATS apart.
    pub cluster: Uuid,
}

/// Reads a recording, given its id, an offset and a length. `None` if this node lacks it.
pub type ReadRecording = Arc<dyn Fn(Uuid, u64, usize) -> Option<Vec<u8>> + Send + Sync>;

#[derive(Clone, Debug, Default)]
pub struct Status {
    /// Since when NATS has been connected.
    pub online_since: Option<Instant>,
    pub peer_count: usize,
    pub is_flushed: bool,
    pub counters: Counters,
}

/// Dropping it says goodbye to the other nodes.
pub struct NatsBridge {
    pub files: RemoteRecordings,
    pub status: Arc<Mutex<Status>>,
    /// Only an upgrade takes the lock from another thread.
    pub exchange: Arc<Mutex<Exchange>>,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

/// Reads recordings from other nodes.
#[derive(Clone, Debug)]
pub struct RemoteRecordings {
    client: Client,
    runtime: Handle,
    subject: String,
}

impl NatsBridge {
    /// Fails if NATS cannot be reached. Later it reconnects by itself.
    pub fn start(
        settings: NatsSettings,
        exchange: Exchange,
        read_recording: ReadRecording,
    ) -> anyhow::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let prefix = format!("muster.{}", settings.cluster.simple());
        let (client, mail, requests, wake_pipe) = runtime.block_on(async {
            let client = connect(settings).await?;
            let for_all = client.subscribe(format!("{prefix}.all")).await?;
            let mail =
                for_all.or(client.subscribe(format!("{prefix}.{}", exchange.id().0)).await?);
            let requests = client.subscribe(format!("{prefix}.files")).await?;
            let descriptor = exchange.waker.as_fd().try_clone_to_owned()?;
            let wake_pipe = pipe::Receiver::from_owned_fd_unchecked(descriptor)?;
            anyhow::Ok((client, mail, requests, wake_pipe))
        })?;
        runtime.spawn(serve_files(client.clone(), requests, read_recording));
        let files = RemoteRecordings {
            client: client.clone(),
            runtime: runtime.handle().clone(),
            subject: format!("{prefix}.files"),
        };
        let ((stop, stopped), status) = (oneshot::channel(), Arc::<Mutex<Status>>::default());
        let (waker, exchange) = (exchange.waker.clone(), Arc::new(Mutex::new(exchange)));
        let task = NatsTask {
            client,
            prefix,
            exchange: exchange.clone(),
            waker,
            wake_pipe,
            status: status.clone(),
        };
        let thread = spawn_essential("cluster".to_owned(), move || {
            runtime.block_on(task.run(mail, stopped))
        })?;
        Ok(Self { files, status, exchange, stop: Some(stop), thread: Some(thread) })
    }

    /// For links that have been imported.
    pub fn resume(&self) {
        self.exchange.lock().resume();
    }

    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }
}

impl Drop for NatsBridge {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn connect(NatsSettings { urls, config, .. }: NatsSettings) -> anyhow::Result<Client> {
    let servers: Result<Vec<ServerAddr>, _> =
        urls.text().split(',').map(|url| url.trim().parse()).collect();
    // The parser's error would show the password.
    let servers = servers.ok().context("expected nats://HOST:PORT or tls://HOST:PORT")?;
    // A program that embeds the server may have installed a provider already.
    let _ =
        rustls::crypto::CryptoProvider::install_default(Arc::unwrap_or_clone(crypto_provider()));
    let tried = Mutex::new(Vec::new());
    let mut options = ConnectOptions::new()
        .name("muster")
        .no_echo()
        .max_reconnects(None)
        .reconnect_delay_callback(|attempt| RECONNECT_INTERVAL * u32::from(attempt > 1))
        .reconnect_to_server_callback(move |pool, _| {
            std::future::ready(next_server(&pool, &mut tried.lock()))
        })
        .connection_timeout(TIMEOUT)
        .ping_interval(PING_INTERVAL)
        .subscription_capacity(MESSAGES_WAITING_MAX)
        .event_callback(async |event| match event {
            Event::Connected => tracing::info!("connected to NATS"),
            Event::Closed => {}
            other => tracing::warn!("NATS: {other}"),
        });
    let decode =
        |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    options = match (servers[0].username(), servers[0].password()) {
        (Some(user), Some(password)) => options.user_and_password(decode(user), decode(password)),
        (Some(token), None) => options.token(decode(token)),
        (None, _) => options,
    };
    if let Some(path) = config.nats_credentials {
        let loaded = options.credentials_file(&path).await;
        options = loaded.with_context(|| format!("cannot use {}", path.display()))?;
    }
    let (roots, identity) =
        (config.nats_root_certificate, config.nats_certificate.zip(config.nats_key));
    if roots.is_some() || identity.is_some() {
        let tls = TlsSettings { trust: Trust::Named(roots), identity }.client_config()?;
        return Ok(options.tls_client_config(tls).require_tls(true).connect(servers).await?);
    }
    // The mail holds passwords, so TLS is the default unless every server is on loopback.
    if !config.nats_tls.unwrap_or_else(|| !servers.iter().all(is_on_loopback)) {
        return Ok(options.connect(servers).await?);
    }
    match options.require_tls(true).connect(servers).await {
        Err(error) if error.kind() == ConnectErrorKind::Tls => Err(error).context(
            "TLS is required; set cluster.nats_root_certificate for an authority of your own, \
             or cluster.nats_tls = false for a NATS without TLS",
        ),
        outcome => Ok(outcome?),
    }
}

/// Left to itself, the client may first try the server that it has just lost. If that is silent,
/// the other nodes give this one up before the attempt times out.
///
/// `tried` lists the servers of this outage, the latest last.
fn next_server(pool: &[Server], tried: &mut Vec<ServerAddr>) -> Option<ReconnectToServer> {
    // The client makes its first connection by itself, and then goes through all servers.
    let last = pool
        .iter()
        .find(|server| tried.last().map_or(server.did_connect, |own| *own == server.addr));
    match last {
        Some(lost) if lost.failed_attempts == 0 => *tried = vec![lost.addr.clone()],
        None if tried.is_empty() => return None,
        _ => {}
    }
    // A discovered server may be the lost one under another name.
    let rank =
        |server: &&Server| (tried.iter().position(|own| *own == server.addr), server.is_discovered);
    let addr = pool.iter().min_by_key(rank)?.addr.clone();
    tried.retain(|own| *own != addr);
    tried.push(addr.clone());
    Some(ReconnectToServer { addr, delay: None })
}

fn is_on_loopback(server: &ServerAddr) -> bool {
    let host = server.host().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

struct NatsTask {
    client: Client,
    prefix: String,
    exchange: Arc<Mutex<Exchange>>,
    waker: Waker,
    /// The descriptor of the exchange's waker. It is polled, and never read.
    wake_pipe: pipe::Receiver,
    status: Arc<Mutex<Status>>,
}

impl NatsTask {
    async fn run(
        self,
        mut mail: impl futures_lite::Stream<Item = async_nats::Message> + Unpin,
        mut stopped: oneshot::Receiver<()>,
    ) {
        let mut outgoing = Vec::new();
        loop {
            self.waker.resume();
            for _ in 0..MESSAGES_PER_TURN {
                let Some(Some(message)) = future::poll_once(mail.next()).await else { break };
                self.exchange.lock().receive(&message.payload);
            }
            let (now, is_online) =
                (Instant::now(), self.client.connection_state() == State::Connected);
            let turn_at = self.exchange.lock().turn(
                now,
                is_online,
                message_bytes_max(&self.client),
                &mut outgoing,
            );
            self.publish(&mut outgoing).await;
            self.show_status(is_online.then_some(now));
            if turn_at <= now || !self.waker.try_sleep() {
                if stopped.try_recv() != Err(oneshot::error::TryRecvError::Empty) {
                    break;
                }
                tokio::task::yield_now().await;
                continue;
            }
            tokio::select! {
                Some(message) = mail.next() => self.exchange.lock().receive(&message.payload),
                _ = self.wake_pipe.readable() => {
                    // Only this error makes tokio clear the readiness and wait for the next
                    // wake-up.
                    let _ = self.wake_pipe.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
                }
                () = tokio::time::sleep_until(turn_at.into()) => {}
                _ = &mut stopped => break,
            }
        }
        let goodbye = self.exchange.lock().goodbye();
        self.publish(&mut Vec::from_iter(goodbye)).await;
        let _ = tokio::time::timeout(TIMEOUT, self.client.flush()).await;
    }

    /// Drops what the NATS client cannot take at once, so that an outage never blocks this thread.
    async fn publish(&self, outgoing: &mut Vec<Outgoing>) {
        for (node, message) in outgoing.drain(..) {
            let subject = node.map_or_else(
                || format!("{}.all", self.prefix),
                |node| format!("{}.{}", self.prefix, node.0),
            );
            let publishing = self.client.publish(subject, message.into());
            future::poll_once(tokio::task::coop::unconstrained(publishing)).await;
        }
    }

    fn show_status(&self, online_at: Option<Instant>) {
        let (exchange, mut status) = (self.exchange.lock(), self.status.lock());
        status.online_since = online_at.map(|now| status.online_since.unwrap_or(now));
        (status.peer_count, status.is_flushed) = (exchange.peer_count(), exchange.is_flushed());
        status.counters.clone_from(&exchange.counters);
    }
}

fn message_bytes_max(client: &Client) -> usize {
    client.max_payload().clamp(1024, MESSAGE_BYTES_MAX)
}

/// A request is a recording's id and an offset. Only the node that has it answers.
async fn serve_files(client: Client, mut requests: Subscriber, read_recording: ReadRecording) {
    while let Some(request) = requests.next().await {
        let (read_recording, count) = (read_recording.clone(), message_bytes_max(&client));
        let read = move || {
            let (id, offset) = request.payload.split_first_chunk()?;
            let offset = u64::from_le_bytes(offset.try_into().ok()?);
            request.reply.zip(read_recording(Uuid::from_bytes(*id), offset, count))
        };
        if let Ok(Some((to, piece))) = tokio::task::spawn_blocking(read).await {
            // If this fails, the other node asks again.
            let _ = client.publish(to, piece.into()).await;
        }
    }
}

impl RemoteRecordings {
    /// Blocks, and returns the piece at `offset`. The piece is empty at the end of the file.
    pub fn read(&self, id: Uuid, offset: u64) -> io::Result<Vec<u8>> {
        let ask = || {
            let (files, (answer, answered)) = (self.clone(), crossbeam_channel::bounded(1));
            let request = Request::new()
                .payload([&id.as_bytes()[..], &offset.to_le_bytes()].concat().into())
                .timeout(Some(TIMEOUT));
            self.runtime.spawn(async move {
                answer.send(files.client.send_request(files.subject, request).await)
            });
            answered.recv_timeout(TIMEOUT).ok()?.ok()
        };
        let piece = ask().or_else(ask).map(|message| message.payload.into());
        piece.ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, "no node that is in reach has it")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_that_was_lost_is_tried_only_after_all_others() {
        let mut pool = ["found", "lost", "listed"].map(|name| Server {
            addr: name.parse().unwrap(),
            failed_attempts: if name == "listed" { 100 } else { 0 },
            did_connect: false,
            is_discovered: name == "found",
            last_error: None,
        });
        let mut history = Vec::new();
        assert!(next_server(&pool, &mut history).is_none());
        pool[1].did_connect = true;
        let tried = [(); 4].map(|()| {
            let chosen = next_server(&pool, &mut history).unwrap().addr;
            pool.iter_mut().find(|server| server.addr == chosen).unwrap().failed_attempts += 1;
            chosen.host().to_owned()
        });
        assert_eq!(tried, ["listed", "found", "lost", "listed"]);
    }
}
