//! The live view's `WebHandler`, which joins one shard's viewers, routes and lobbies.

use std::sync::Arc;
use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rustc_hash::FxHashSet;

use super::downloads::{Downloads, Readers};
use super::http::Routes;
use super::mail::{Down, Up};
use super::responses::refuse;
use super::services::Services;
use super::settings::LiveViewSettings;
use super::source::{Lobbies, Output};
use super::taps::{Tap, TapRefusal, Taps};
use super::viewers::Viewers;
use crate::protocols::registration::FrontSetup;
use crate::protocols::web::{Peer, Web, WebHandler};
use crate::protocols::{SharedSettings, Unfinished};
use muster_engine::{Mailbox, earliest};
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, MatchId, Refusal, Reply,
    RoomEvent, player_shards,
};
use muster_wire::http::{Request, Status};
use muster_wire::websocket::Message;

/// Each lobby's id, and the RPCs that describe it, as JSON.
pub type Listings = Vec<(Arc<str>, Arc<[String]>)>;

pub struct LiveView {
    services: Services,
    viewers: Viewers,
    taps: Taps,
    routes: Routes,
    lobbies: Lobbies,
    /// The rooms whose last message was left out.
    gaps: FxHashSet<MatchId>,
}

impl LiveView {
    pub(super) fn new(
        settings: LiveViewSettings,
        (up, down): (Mailbox<Up>, Mailbox<Down>),
        readers: Readers,
        &FrontSetup { seed, now, .. }: &FrontSetup,
    ) -> Self {
        let output = Output {
            lane: down,
            overrun: Default::default(),
            recordings: settings.recordings.clone(),
            now,
            unix_millis: 0,
            list: Vec::new(),
            dropped_count: 0,
            random: StdRng::from_seed(seed),
            encoder: Default::default(),
        };
        let capacity = (settings.config.lobbies.get() as usize)
            .div_ceil(player_shards(up.shard_count()).len());
        let downloads = Downloads::new(readers, settings.downloads.clone());
        Self {
            lobbies: Lobbies::new(output, capacity, settings.config.record),
            services: Services {
                settings,
                up,
                owners: Default::default(),
                callers: Default::default(),
                downloads,
            },
            viewers: Viewers::default(),
            taps: Taps::default(),
            routes: Routes::default(),
            gaps: FxHashSet::default(),
        }
    }

    /// Returns the listings of the lobbies on all shards.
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
        (lobbies.output.now, lobbies.output.unix_millis) =
            (now, (web.io.unix_micros() / 1000) as i64);
        self.services.up.flush(now);
        let mut incoming = self.services.up.incoming();
        while !lobbies.output.lane.must_slow_down()
            && incoming.read_batch(|mail, bytes| lobbies.receive(mail, bytes))
        {}
        let lobbies_at = lobbies.turn();
        let dropped_count = std::mem::take(&mut lobbies.output.dropped_count);
        web.io.counters.add("rpcs_dropped", dropped_count as u64);

        let down = &mut lobbies.output.lane;
        down.flush(now);
        down.incoming().read_all(|mail, bytes| {
            if let Down::Gap(shard) = mail {
                self.viewers.listings.retain(|lobby, _| self.services.owner(lobby) != shard);
            }
            self.services.owners.translate(mail, bytes, |mail, bytes| {
                self.taps.receive(&mail, bytes);
                self.viewers.receive(web, mail, bytes)
            })
        });
        let taps_at = self.taps.turn(&mut self.services, now);
        let up = &mut self.services.up;
        let (up_at, down_at) = (up.flush(now), down.flush(now));
        let has_mail = up.has_mail() && !down.must_slow_down();
        let has_work = lobbies.review_overruns() || has_mail;
        earliest([lobbies_at, taps_at, up_at, down_at, has_work.then_some(now)])
    }
}

impl WebHandler for LiveView {
    const OBSERVES_ROOMS: bool = true;

    fn reconfigure(&mut self, shared: &SharedSettings) {
        let Services { settings, downloads, .. } = &mut self.services;
        *settings = LiveViewSettings::new(shared, &settings.costly_calls, &settings.downloads);
        downloads.per_address = settings.downloads.clone();
    }

    fn request(&mut self, web: &mut Web, peer: Peer, request: Request) {
        let settings = &self.services.settings;
        if !settings.per_address.requests.admit(peer.address, web.io.now) {
            refuse(web, peer.id, Status::TOO_MANY_REQUESTS);
        } else if request.head.lists("upgrade", "websocket") {
            if web.upgrade(peer.id, &request.head) {
                self.viewers.greet(web, peer, self.lobbies.output.new_id(), settings);
            }
        } else if let Err(status) = self.routes.serve(web, peer, request, &mut self.services) {
            refuse(web, peer.id, status);
        }
    }

    fn message(&mut self, web: &mut Web, peer: Peer, message: Message) {
        self.viewers.receive_message(web, peer.id, message, &mut self.services);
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
            // Sent as mail, since the lobbies' clock is updated only when they read mail.
            Announcement::Erased(ref person) => {
                let shard = self.services.up.shard();
                self.services.up.send(shard, Up::Erased(person.clone()));
            }
            _ => {}
        }
    }

    fn room_event(&mut self, web: &mut Web, room: MatchId, mut event: RoomEvent) {
        let (shard, mut message) = (self.services.up.shard(), Vec::new());
        if let RoomEvent::Message { bytes, .. } = &mut event {
            // The game never waits for its spectators.
            if self.services.is_congested(shard, web.io.now) {
                web.io.counters.count("rpcs_dropped");
                if self.gaps.insert(room) {
                    self.services.up.send(shard, Up::RoomGap(room));
                }
                return;
            }
            message = std::mem::take(bytes);
        }
        self.gaps.remove(&room);
        self.services.up.send_with(shard, Up::Room(room, event), &[&message]);
    }

    fn turn(&mut self, web: &mut Web) -> Option<Instant> {
        let pings_at = self.viewers.turn(web, &mut self.services);
        let mail_at = self.exchange_mail(web);
        self.viewers.pace_producers(web, &self.services.up);
        earliest([pings_at, mail_at, self.services.downloads.turn(web)])
    }

    /// What it asks of the home is plain data, and so need not be waited for.
    fn unfinished(&self) -> Unfinished {
        Unfinished::Dispensable.only_if(self.services.downloads.has_assets())
    }

    fn has_mail(&self) -> bool {
        !self.services.up.is_empty() || !self.lobbies.output.lane.is_empty()
    }

    fn export(&self, out: &mut ExportWriter) {
        out.put("viewers", &self.viewers);
        out.put("routes", &self.routes);
        out.put("gaps", &self.gaps);
        out.put("owners", &self.services.owners);
        out.put("callers", &self.services.callers);
        self.lobbies.export(out);
        self.taps.export(out);
        self.services.downloads.export(out);
    }

    fn import(&mut self, web: &mut Web, from: ExportReader) -> Result<(), ImportError> {
        let services = &mut self.services;
        (self.viewers, self.routes) = (from.get("viewers")?, from.get("routes")?);
        (services.owners, services.callers) = (from.get("owners")?, from.get("callers")?);
        self.gaps = from.get("gaps")?;
        self.lobbies.import(from)?;
        self.taps.import(from, services)?;
        services.downloads.import(web, from, services.settings.recordings.as_ref())
    }

    fn stop(&mut self, web: &mut Web) {
        self.exchange_mail(web);
        self.lobbies.stop();
        self.taps = Taps::default();
    }
}
