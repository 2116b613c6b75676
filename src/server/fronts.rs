//! The TCP protocols, and the listeners that lead to each. A new protocol is registered here.

use std::sync::Arc;
use std::time::Instant;

use super::config::Config;
use crate::domain::MatchHost;
use crate::engine::{Mailbox, TlsIdentity};
use crate::protocols::angen::{self, Angen, AngenApi};
use crate::protocols::liveview::{self, LiveView};
use crate::protocols::rlink::{self, Rlink};
use crate::protocols::spring::{self, Spring};
use crate::protocols::web::{WebFront, WebLimits};
use crate::protocols::{Front, Gate, LineFront, LineLimits, RoomAddress};
use crate::wire::http;

const SPRING: u8 = 0;
const ANGEN: u8 = 1;
const ANGEN_API: u8 = 2;
const RLINK: u8 = 3;
pub const LIVE_VIEW: u8 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Listener {
    pub name: &'static str,
    pub port: u16,
    pub front: u8,
    /// From the first byte.
    has_tls: bool,
}

/// In the order in which the shards number them.
pub fn listeners(Config { ports, angen, liveview, .. }: &Config) -> Vec<Listener> {
    let all = [
        ("spring", Some(ports.spring), SPRING, false),
        ("spring_tls", Some(ports.spring_tls), SPRING, true),
        ("angen", Some(ports.angen), ANGEN, true),
        ("angen_plain", ports.angen_plain, ANGEN, false),
        ("angen_http", Some(ports.angen_http), ANGEN_API, angen.http_tls),
        ("rlink", Some(ports.rlink), RLINK, true),
        ("rlink_plain", ports.rlink_plain, RLINK, false),
        ("liveview", Some(ports.liveview), LIVE_VIEW, liveview.tls),
    ];
    let open = |(name, port, front, has_tls): (_, Option<u16>, _, _)| {
        Some(Listener { name, port: port?, front, has_tls })
    };
    all.into_iter().filter_map(open).collect()
}

/// What the fronts of all shards share.
#[derive(Clone, Debug)]
pub struct Shared {
    pub gate: Gate,
    pub room_address: RoomAddress,
    pub tls: TlsIdentity,
    pub game_tls: TlsIdentity,
    pub rlink: Arc<rlink::Settings>,
    pub liveview: Arc<liveview::Settings>,
}

impl Shared {
    pub fn identity_of(&self, listener: Listener) -> Option<TlsIdentity> {
        listener
            .has_tls
            .then(|| if listener.front == RLINK { &self.game_tls } else { &self.tls }.clone())
    }
}

/// What the fronts of one shard have to themselves.
pub struct Own {
    pub shard: u16,
    /// One for each front that needs it.
    pub seeds: [[u8; 32]; 2],
    pub liveview: liveview::Equipment,
    pub rlink_lane: Mailbox<rlink::Mail>,
}

/// In the order of their numbers.
pub fn build(config: &Config, shared: &Shared, own: Own, now: Instant) -> Vec<Box<dyn Front>> {
    let shard = own.shard;
    let limits = |silence, lines_per_minute: std::num::NonZeroU32| LineLimits {
        line_bytes: config.limits.line_bytes.get() as usize,
        login_time: config.limits.login_seconds.duration(),
        silence,
        lines_per_minute: lines_per_minute.get(),
    };
    let spring = spring::Settings {
        motd: config.spring.motd.clone(),
        bare_queue_names: config.spring.bare_queue_names,
        only_bots_host: config.spring.only_bots_host,
        chat_characters: config.spring.chat_characters.get() as usize,
        has_coordinator: config.queues.iter().any(|queue| queue.host == MatchHost::Autohost),
        room_address: shared.room_address.clone(),
        tls: shared.tls.clone(),
    };
    let spring_limits =
        limits(Some(config.spring.silence_seconds.duration()), config.spring.commands_per_minute);
    let angen = angen::Settings {
        node_name: config.node_name.clone(),
        grace: config.angen.grace_seconds.duration(),
        allows_load_test_logins: config.angen.load_test_logins,
        room_address: shared.room_address.clone(),
    };
    let angen_limits = limits(None, config.angen.commands_per_minute);
    let web_limits = WebLimits {
        http: http::Limits {
            head_bytes: config.limits.http_head_bytes.get() as usize,
            body_bytes: config.limits.http_body_bytes.get() as usize,
        },
        message_bytes: config.limits.websocket_message_bytes.get() as usize,
        request_time: config.limits.http_request_seconds.duration(),
        idle_time: config.limits.http_idle_seconds.duration(),
    };
    let per_address = || shared.gate.connections.clone();
    let rlink = Rlink::new(shared.rlink.clone(), own.rlink_lane, own.seeds[0], RLINK, now);
    let liveview = LiveView::new(shared.liveview.clone(), own.liveview, own.seeds[1], now);
    vec![
        Box::new(LineFront::new(
            Spring::new(spring, now),
            shared.gate.clone(),
            spring_limits,
            (shard, SPRING),
            now,
        )),
        Box::new(LineFront::new(
            Angen::new(angen),
            shared.gate.clone(),
            angen_limits,
            (shard, ANGEN),
            now,
        )),
        Box::new(WebFront::new(
            AngenApi::new(shared.gate.clone()),
            per_address(),
            web_limits,
            (shard, ANGEN_API),
            now,
        )),
        Box::new(WebFront::new(rlink, per_address(), web_limits, (shard, RLINK), now)),
        Box::new(WebFront::new(liveview, per_address(), web_limits, (shard, LIVE_VIEW), now)),
    ]
}
