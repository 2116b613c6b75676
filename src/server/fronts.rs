//! The TCP protocols, and the listeners that lead to each. A new protocol is registered here.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use super::config::{Config, Protocol};
use super::plan::Plan;
use crate::admin::OperatorFront;
use crate::protocols::angen::{self, Angen, AngenApi};
use crate::protocols::liveview::{self, LiveView};
use crate::protocols::rlink::{self, Rlink};
use crate::protocols::spring::{self, Spring};
use crate::protocols::web::{WebFront, WebLimits};
use crate::protocols::{Front, LineFront, LineLimits};
use muster_engine::{Mailbox, TlsIdentity};
use muster_wire::http;

/// Indices into `Fronts::all`. The desk is 0.
const SPRING: u8 = 1;
const ANGEN: u8 = 2;
const ANGEN_API: u8 = 3;
const RLINK: u8 = 4;
const LIVE_VIEW: u8 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Listener {
    pub name: &'static str,
    pub port: u16,
    pub front: u8,
    /// From the first byte.
    has_tls: bool,
}

/// In the order in which the shards number them.
pub fn listeners(config @ Config { ports, angen, liveview, .. }: &Config) -> Vec<Listener> {
    use Protocol::{Angen, Liveview, Rlink, Spring};
    let all = [
        (Spring, "spring", Some(ports.spring), SPRING, false),
        (Spring, "spring_tls", Some(ports.spring_tls), SPRING, true),
        (Angen, "angen", Some(ports.angen), ANGEN, true),
        (Angen, "angen_plain", ports.angen_plain, ANGEN, false),
        (Angen, "angen_http", Some(ports.angen_http), ANGEN_API, angen.http_tls == Some(true)),
        (Rlink, "rlink", Some(ports.rlink), RLINK, true),
        (Rlink, "rlink_plain", ports.rlink_plain, RLINK, false),
        (Liveview, "liveview", Some(ports.liveview), LIVE_VIEW, liveview.tls == Some(true)),
    ];
    let open = |(protocol, name, port, front, has_tls): (_, _, Option<u16>, _, _)| {
        Some(Listener { name, port: config.port_of(protocol, port?)?, front, has_tls })
    };
    all.into_iter().filter_map(open).collect()
}

impl Listener {
    pub fn identity(self, Plan { fixtures, .. }: &Plan) -> Option<TlsIdentity> {
        let identity = match &fixtures.game_certificates {
            Some(certificates) if self.front == RLINK => &certificates.identity,
            _ => &fixtures.tls,
        };
        self.has_tls.then(|| identity.clone())
    }
}

/// What the fronts of one shard have to themselves.
pub struct Own {
    pub shard: u16,
    /// One for each front that needs it.
    pub seeds: [[u8; 32]; 2],
    pub liveview: liveview::Equipment,
    pub rlink_lane: Mailbox<rlink::Mail>,
    pub desk: OperatorFront,
}

pub struct Fronts {
    desk: OperatorFront,
    spring: LineFront<Spring>,
    angen: LineFront<Angen>,
    angen_api: WebFront<AngenApi>,
    pub rlink: WebFront<Rlink>,
    pub liveview: WebFront<LiveView>,
}

impl Fronts {
    pub fn new(plan: &Plan, own: Own, now: Instant) -> Self {
        let (shard, gate, web) = (own.shard, || plan.gate.clone(), web_limits(plan));
        let ((spring, spring_limits), (angen, angen_limits)) = (spring(plan), angen(plan));
        let rlink = Rlink::new(plan.rlink.clone(), own.rlink_lane, own.seeds[0], RLINK, now);
        let liveview = LiveView::new(plan.liveview.clone(), own.liveview, own.seeds[1], now);
        Self {
            desk: own.desk,
            spring: LineFront::new(
                Spring::new(spring, now),
                gate(),
                spring_limits,
                (shard, SPRING),
                now,
            ),
            angen: LineFront::new(Angen::new(angen), gate(), angen_limits, (shard, ANGEN), now),
            angen_api: WebFront::new(AngenApi::new(gate()), gate(), web, (shard, ANGEN_API), now),
            rlink: WebFront::new(rlink, gate(), web, (shard, RLINK), now),
            liveview: WebFront::new(liveview, gate(), web, (shard, LIVE_VIEW), now),
        }
    }

    /// In the order of their numbers.
    pub fn all(&mut self) -> [&mut dyn Front; 6] {
        let Self { desk, spring, angen, angen_api, rlink, liveview } = self;
        [desk, spring, angen, angen_api, rlink, liveview]
    }

    pub fn reconfigure(&mut self, plan: &Plan) {
        let (gate, web) = (|| plan.gate.clone(), web_limits(plan));
        let ((spring, spring_limits), (angen, angen_limits)) = (spring(plan), angen(plan));
        self.spring.reconfigure(gate(), spring_limits).reconfigure(spring);
        self.angen.reconfigure(gate(), angen_limits).settings = angen;
        self.angen_api.reconfigure(gate(), web).gate = gate();
        self.rlink.reconfigure(gate(), web).settings = plan.rlink.clone();
        self.liveview.reconfigure(gate(), web).reconfigure(plan.liveview.clone());
    }
}

fn spring(plan @ Plan { config, .. }: &Plan) -> (spring::Settings, LineLimits) {
    let own = &config.spring;
    let settings = spring::Settings {
        motd: own.motd.clone(),
        bare_queue_names: own.bare_queue_names,
        only_bots_host: own.only_bots_host,
        chat_characters: own.chat_characters.get() as usize,
        room_address: plan.room_address.clone(),
        tls: plan.fixtures.tls.clone(),
    };
    (settings, line_limits(config, Some(own.silence_seconds.duration()), own.commands_per_minute))
}

fn angen(plan @ Plan { config, .. }: &Plan) -> (angen::Settings, LineLimits) {
    let settings = angen::Settings {
        node_name: config.node_name.clone(),
        grace: config.angen.grace_seconds.duration(),
        allows_load_test_logins: config.angen.load_test_logins,
        room_address: plan.room_address.clone(),
    };
    (settings, line_limits(config, None, config.angen.commands_per_minute))
}

fn line_limits(
    config: &Config,
    silence: Option<Duration>,
    lines_per_minute: NonZeroU32,
) -> LineLimits {
    LineLimits {
        line_bytes: config.limits.line_bytes.get() as usize,
        login_time: config.limits.login_seconds.duration(),
        silence,
        lines_per_minute: lines_per_minute.get(),
    }
}

fn web_limits(Plan { config: Config { limits, .. }, .. }: &Plan) -> WebLimits {
    WebLimits {
        http: http::Limits {
            head_bytes: limits.http_head_bytes.get() as usize,
            body_bytes: limits.http_body_bytes.get() as usize,
        },
        message_bytes: limits.websocket_message_bytes.get() as usize,
        request_time: limits.http_request_seconds.duration(),
        idle_time: limits.http_idle_seconds.duration(),
    }
}
