//! The live view on one shard.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rustc_hash::FxHashSet;

use super::downloads::{Downloads, Readers, start_readers};
use super::http::{Routes, refuse};
use super::mail::{Down, Up};
use super::services::Services;
use super::settings::Settings;
use super::source::{Lobbies, Outlet, room_lobby_id};
use super::taps::{Tap, TapRefusal, Taps};
use super::viewers::Viewers;
use crate::protocols::web::{Peer, Site, Web};
use muster_engine::{Mailbox, Waker, earliest};
use muster_model::{Announcement, ConnectionId, MatchId, Refusal, Reply, RoomEvent};
use muster_wire::http::{Request, Status};
use muster_wire::websocket::Message;

/// Each lobby's id, and the RPCs that describe it, as JSON.
pub type Listings = Vec<(Arc<str>, Arc<[String]>)>;

/// What one shard has to itself.
pub struct Equipment {
    up: Mailbox<Up>,
    down: Mailbox<Down>,
    readers: Readers,
}

pub struct LiveView {
    services: Services,
    viewers: Viewers,
    taps: Taps,
    routes: Routes,
    lobbies: Lobbies,
    holds_producers: bool,
    /// Rooms that have lost messages since the lane was last clear.
    gaps: FxHashSet<MatchId>,
}

impl Equipment {
    /// With no threads, files are read on the shard.
    pub fn new(
        (up, down): (Mailbox<Up>, Mailbox<Down>),
        threads: usize,
        waker: &Waker,
    ) -> io::Result<Self> {
        Ok(Self { up, down, readers: start_readers(threads, waker)? })
    }
}

impl LiveView {
    pub fn new(settings: Arc<Settings>, own: Equipment, seed: [u8; 32], now: Instant) -> Self {
        let outlet = Outlet {
            lane: own.down,
            library: settings.library.clone(),
            now,
            unix_millis: 0,
            list: Vec::new(),
            dropped_count: 0,
            random: StdRng::from_seed(seed),
            encoder: Default::default(),
        };
        let capacity = settings.lobbies_max.div_ceil(own.up.shard_count());
        let downloads = Downloads::new(own.readers, settings.downloads.clone());
        Self {
            lobbies: Lobbies::new(outlet, capacity, settings.records_lobbies),
            services: Services {
                settings,
                up: own.up,
                abroad: Default::default(),
                callers: Default::default(),
                downloads,
            },
            viewers: Viewers::default(),
            taps: Taps::default(),
            routes: Routes::default(),
            holds_producers: false,
            gaps: FxHashSet::default(),
        }
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.services.downloads.per_address = settings.downloads.clone();
        self.services.settings = settings;
    }

    /// Of every shard's lobbies.
    pub fn listings(&self) -> Listings {
        self.viewers.listings.iter().map(|(id, lines)| (id.clone(), lines.clone())).collect()
    }

    /// Subscribes to a lobby, even a private one, from this shard's next turn.
    pub fn tap(&mut self, lobby: &str, joins: bool) -> Result<Tap, TapRefusal> {
        let (lobby, _) = self.viewers.listings.get_key_value(lobby).ok_or(TapRefusal::NoLobby)?;
        self.taps.open(lobby.clone(), joins, &mut self.services)
    }

    /// With a lobby and its spectators on one shard, a batch goes up and comes down within this call.
    fn exchange_mail(&mut self, web: &mut Web) -> Option<Instant> {
        let (now, lobbies) = (web.io.now, &mut self.lobbies);
        (lobbies.outlet.now, lobbies.outlet.unix_millis) =
            (now, (web.io.unix_micros() / 1000) as i64);
        self.services.up.flush(now);
        let mut incoming = self.services.up.incoming();
        while !lobbies.outlet.lane.is_congested()
            && incoming.read_batch(|mail, bytes| lobbies.receive(mail, bytes))
        {}
        let lobbies_at = lobbies.turn();
        web.io
            .counters
            .add("rpcs_dropped", std::mem::take(&mut lobbies.outlet.dropped_count) as u64);

        let down = &mut lobbies.outlet.lane;
        down.flush(now);
        down.incoming().read_all(|mail, bytes| {
            self.services.abroad.translate(mail, bytes, |mail, bytes| {
                self.taps.receive(&mail, bytes);
                self.viewers.receive(web, mail, bytes)
            })
        });
        let taps_at = self.taps.turn(&mut self.services, now);
        let up = &mut self.services.up;
        let retries = [up.flush(now), down.flush(now)];
        earliest([
            lobbies_at,
            taps_at,
            retries[0],
            retries[1],
            (up.has_mail() && !down.is_congested()).then_some(now),
        ])
    }
}

impl Site for LiveView {
    fn request(&mut self, web: &mut Web, peer: Peer, request: Request) {
        let settings = &self.services.settings;
        if !settings.gate.requests.admit(peer.address, web.io.now) {
            refuse(web, peer.id, Status::TOO_MANY_REQUESTS);
        } else if request.head.lists("upgrade", "websocket") {
            if web.upgrade(peer.id, &request.head) {
                self.viewers.greet(web, peer, self.lobbies.outlet.new_id(), settings);
            }
        } else if let Err(status) = self.routes.serve(web, peer, request, &mut self.services) {
            refuse(web, peer.id, status);
        }
    }

    fn message(&mut self, web: &mut Web, peer: Peer, message: Message) {
        self.viewers.hear(web, peer.id, message, &mut self.services);
    }

    fn drained(&mut self, web: &mut Web, id: ConnectionId) {
        self.services.downloads.drained(web, id);
        self.routes.drained(web, id, &mut self.services);
    }

    fn closed(&mut self, web: &mut Web, peer: Peer) {
        self.viewers.closed(peer.id, &mut self.services);
        self.routes.closed(peer.id);
        self.services.downloads.closed(peer.id);
        self.services.callers.closed(web, peer);
    }

    fn reply(&mut self, web: &mut Web, to: ConnectionId, result: Result<Reply, Refusal>) {
        if self.viewers.has(to) {
            self.viewers.answer(web, to, result, &mut self.services);
        } else {
            self.routes.answer(web, to, result, &mut self.services);
        }
    }

    fn announce(&mut self, web: &mut Web, announcement: &Announcement) {
        match *announcement {
            Announcement::AccessChanged { user, is_kicked } => {
                self.viewers.review_access(web, user, is_kicked, &mut self.services)
            }
            // By the lane, since the lobbies learn the time only as they read it.
            Announcement::Erased(ref person) => {
                let shard = self.services.up.shard();
                self.services.up.send(shard, Up::Erased(person.clone()));
            }
            _ => {}
        }
    }

    fn witness(&mut self, web: &mut Web, room: MatchId, mut event: RoomEvent) {
        let (lobby, mut message) = (room_lobby_id(room), Vec::new());
        if let RoomEvent::Message { bytes, .. } = &mut event {
            // The game never waits for its spectators.
            if self.services.is_congested(web.io.now) {
                web.io.counters.count("rpcs_dropped");
                if self.gaps.insert(room) {
                    self.services.send_up(&lobby, Up::RoomGap(room), &[]);
                }
                return;
            }
            message = std::mem::take(bytes);
        }
        self.services.send_up(&lobby, Up::Room(room, event), &message);
    }

    fn turn(&mut self, web: &mut Web) -> Option<Instant> {
        let pings_at = self.viewers.turn(web, &mut self.services);
        let mail_at = self.exchange_mail(web);
        let is_congested = self.services.up.is_congested();
        if is_congested || self.holds_producers {
            self.holds_producers = is_congested;
            self.viewers.hold_producers(web, is_congested);
        }
        if !is_congested {
            self.gaps.clear();
        }
        earliest([pings_at, mail_at, self.services.downloads.turn(web)])
    }

    fn stop(&mut self, web: &mut Web) {
        self.exchange_mail(web);
        self.lobbies.stop();
        self.taps = Taps::default();
    }
}
