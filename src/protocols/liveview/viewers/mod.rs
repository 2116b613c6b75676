//! One shard's WebSockets, and the delivery of lobbies' mail to them.

mod answers;
mod calls;
mod producers;
mod viewer;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::{As, Same};
use uuid::Uuid;

use self::viewer::{Question, Viewer};
use super::mail::{Down, LobbyId, Up};
use super::rpcs::{create_lobby, json_text};
use super::services::Services;
use super::settings::LiveViewSettings;
use super::source::{NEEDS_PASSWORD, WRONG_PASSWORD};
use crate::protocols::web::{Peer, Web};
use muster_model::{Age, ConnectionId, SpectatorCommand, UserId};
use muster_wire::websocket::{CloseCode, Opcode};

const PING_INTERVAL: Duration = Duration::from_secs(1);
/// A pass that has expired or been signed out ends a subscription within this.
const RECHECK_INTERVAL: Duration = Duration::from_mins(1);
/// An upper bound on a frame's header and the rest of a `CreateLobby`.
const LINE_OVERHEAD_BYTES: usize = 160;

#[derive(Default, Serialize, Deserialize)]
pub struct Viewers {
    viewers: FxHashMap<ConnectionId, Box<Viewer>>,
    producers: FxHashSet<ConnectionId>,
    /// For each producer, the congested shards that it has sent to.
    congested_routes: FxHashMap<ConnectionId, FxHashSet<usize>>,
    /// The listings of the lobbies on all shards.
    pub listings: BTreeMap<LobbyId, Arc<[String]>>,
    audiences: Audiences,
    #[serde(with = "As::<VecDeque<(Age, Same)>>")]
    pings: VecDeque<(Instant, ConnectionId)>,
}

/// For each lobby, this shard's viewers that have received its state.
#[derive(Default, Serialize, Deserialize)]
struct Audiences(HashMap<LobbyId, FxHashSet<ConnectionId>>);

impl Audiences {
    fn remove(&mut self, lobby: &str, viewer: ConnectionId) {
        self.0.get_mut(lobby).map(|audience| audience.remove(&viewer));
    }

    fn unsubscribe(&mut self, viewer: &mut Viewer, services: &mut Services) {
        viewer.refuse_at = None;
        if let Some((lobby, _)) = viewer.subscription.take() {
            self.remove(&lobby, viewer.peer.id);
            services.send_up(&lobby, Up::Unsubscribe(lobby.clone(), viewer.peer.id));
        }
    }
}

impl Viewers {
    pub fn greet(&mut self, web: &mut Web, peer: Peer, name: Uuid, settings: &LiveViewSettings) {
        let now = web.io.now;
        let mut viewer = Box::new(Viewer {
            peer,
            name: name.to_string(),
            age: settings.config.viewer,
            login: None,
            recheck_at: now,
            producer_delay: None,
            heard_at: now,
            script_ran_at: None,
            buffered: Default::default(),
            follows_list: true,
            subscription: None,
            password: None,
            refuse_at: None,
            question: None,
            calls: VecDeque::new(),
            paid_until: now,
            backlog_bytes_max: settings.config.spectator_backlog_bytes.get() as usize,
            allowance: 0,
        });
        let lines = self.listings.values().flat_map(|lines| &**lines);
        let size = lines.clone().map(|line| line.len() + LINE_OVERHEAD_BYTES).sum::<usize>();
        viewer.allow(web, size + self.listings.len() * LINE_OVERHEAD_BYTES);
        let mut say = |text: &str| viewer.send(web, Opcode::Text, text.as_bytes());
        say(&json!({ "id": name, "type": "assignId" }).to_string());
        self.listings.keys().for_each(|id| say(&json_text(&create_lobby(id))));
        lines.for_each(|line| say(line));
        self.viewers.insert(peer.id, viewer);
        self.pings.push_back((now + PING_INTERVAL, peer.id));
    }

    pub fn closed(&mut self, id: ConnectionId, services: &mut Services) {
        if let Some(mut viewer) = self.viewers.remove(&id) {
            self.audiences.unsubscribe(&mut viewer, services);
        }
        if self.producers.remove(&id) {
            services.up.shards().for_each(|shard| services.up.send(shard, Up::ProducerLeft(id)));
        }
    }

    pub fn receive(&mut self, web: &mut Web, mail: Down, bytes: &[u8]) {
        let viewers = &mut self.viewers;
        match mail {
            Down::Listing(lobby, Some(lines)) => _ = self.listings.insert(lobby, lines),
            Down::Listing(lobby, None) => {
                self.listings.remove(&lobby);
                for id in self.audiences.0.remove(&lobby).into_iter().flatten() {
                    viewers.entry(id).and_modify(|viewer| viewer.subscription = None);
                }
            }
            Down::ListFrame | Down::ListText => {
                let opcode =
                    if matches!(mail, Down::ListText) { Opcode::Text } else { Opcode::Binary };
                let followers = viewers.values_mut().filter(|one| one.follows_list);
                followers.for_each(|one| one.send(web, opcode, bytes));
            }
            Down::ForProducers => {
                for &id in &self.producers {
                    viewers.entry(id).and_modify(|one| one.send(web, Opcode::Text, bytes));
                }
            }
            Down::Frame(lobby) => {
                for id in self.audiences.0.get(&lobby).into_iter().flatten() {
                    let viewer =
                        viewers.get_mut(id).expect("a viewer leaves its audience as it closes");
                    viewer.allow(web, bytes.len());
                    viewer.send(web, Opcode::Binary, bytes);
                }
            }
            Down::State(lobby, id, state) => {
                if let Some(viewer) = subscriber(viewers, id, &lobby) {
                    (viewer.subscription, viewer.refuse_at) = (Some((lobby.clone(), true)), None);
                    viewer.allow(web, state.len());
                    viewer.send(web, Opcode::Binary, &state);
                    self.audiences.0.entry(lobby).or_default().insert(id);
                }
            }
            Down::ShutOut(lobby, id) => {
                if let Some(viewer) = subscriber(viewers, id, &lobby) {
                    self.audiences.remove(&lobby, id);
                    viewer.subscription = Some((lobby, false));
                    viewer.refuse_at = Some(web.io.now + PING_INTERVAL);
                }
            }
            Down::Refusal(id, reason) => {
                if let Some(viewer) = viewers.get_mut(&id) {
                    viewer.refuse_at = None;
                    viewer.refuse(web, &reason);
                }
            }
            // Producers go too, since they may have missed commands.
            Down::Gap(_) => viewers.values().for_each(|viewer| viewer.drop_for_lag(web)),
            Down::Owner(..) | Down::Lost(_) | Down::TimedState(..) => {}
        }
    }

    /// Checks again the access of the user's viewers, and of their guests' viewers.
    pub fn review_access(
        &mut self,
        web: &mut Web,
        user: UserId,
        is_kicked: bool,
        services: &mut Services,
    ) {
        for viewer in self.viewers.values_mut() {
            let Some((holder, _)) = viewer.login.as_ref().filter(|login| login.0.person.id == user)
            else {
                continue;
            };
            if is_kicked && !holder.is_guest {
                web.close(viewer.peer.id, CloseCode::POLICY_VIOLATION);
            } else {
                viewer.recheck_at = web.io.now;
                recheck_if_due(web, viewer, services);
            }
        }
    }

    /// Returns when it must run again.
    pub fn turn(&mut self, web: &mut Web, services: &mut Services) -> Option<Instant> {
        let now = web.io.now;
        while let Some((_, id)) = self.pings.pop_front_if(|(time, _)| *time <= now) {
            if let Some(viewer) = self.viewers.get_mut(&id) {
                maintain(web, viewer, services);
                self.pings.push_back((now + PING_INTERVAL, id));
            }
        }
        self.pings.front().map(|&(time, _)| time)
    }
}

fn subscriber<'a>(
    viewers: &'a mut FxHashMap<ConnectionId, Box<Viewer>>,
    id: ConnectionId,
    lobby: &LobbyId,
) -> Option<&'a mut Viewer> {
    let viewer = viewers.get_mut(&id)?;
    viewer.subscription.as_ref().is_some_and(|(wanted, _)| wanted == lobby).then_some(viewer)
}

fn maintain(web: &mut Web, viewer: &mut Viewer, services: &mut Services) {
    let now = web.io.now;
    if now > viewer.heard_at + services.settings.config.pong_seconds.duration() {
        return web.close(viewer.peer.id, CloseCode::POLICY_VIOLATION);
    }
    viewer.ping(web);
    // A waiting call may be the one that gives the password.
    if viewer.calls.is_empty()
        && viewer.refuse_at.take_if(|time| Some(*time) <= viewer.script_ran_at).is_some()
    {
        let password =
            viewer.subscription.as_ref().and_then(|(lobby, _)| viewer.password_for(lobby));
        viewer.refuse(web, if password.is_some() { WRONG_PASSWORD } else { NEEDS_PASSWORD });
    }
    recheck_if_due(web, viewer, services);
}

fn recheck_if_due(web: &mut Web, viewer: &mut Viewer, services: &mut Services) {
    let now = web.io.now;
    if let Some((_, pass)) = &viewer.login
        && viewer.question.is_none()
        && viewer.recheck_at <= now
    {
        let command = SpectatorCommand::Identify(pass.clone());
        viewer.recheck_at = now + RECHECK_INTERVAL;
        viewer.ask(web, Question::Recheck, command, services);
    }
}
