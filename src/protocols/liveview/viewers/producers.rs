//! Recognises a producer by its password, and routes its lines to their lobbies.

use std::time::Duration;

use super::Viewers;
use crate::protocols::liveview::mail::{LobbyId, Up, shard_of};
use crate::protocols::liveview::services::Services;
use crate::protocols::liveview::source::Address;
use crate::protocols::web::Web;
use muster_engine::Mailbox;
use muster_model::{ConnectionId, Secret, player_shards};
use muster_wire::websocket::{CloseCode, Message};

impl Viewers {
    pub fn receive_message(
        &mut self,
        web: &mut Web,
        id: ConnectionId,
        message: Message,
        services: &mut Services,
    ) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        if viewer.producer_delay.is_some() || matches!(message, Message::Pong) {
            viewer.heard_at = web.io.now;
        }
        let frame = match message {
            Message::Text(text) => text.as_bytes(),
            Message::Binary(bytes) => bytes,
            _ => return,
        };
        if let Some(delay) = viewer.producer_delay {
            return self.route(web, id, delay, frame, services);
        }
        if frame.trim_ascii_start().starts_with(b"{") {
            return self.call(web, id, frame, services);
        }
        let (password, settings) =
            (Secret::new(String::from_utf8_lossy(frame)).hash(), &services.settings);
        match settings.producers.iter().find(|producer| producer.password == password) {
            Some(producer) => {
                viewer.producer_delay = Some(producer.delay);
                web.trust(id, settings.config.producer_message_bytes.get() as usize);
                self.producers.insert(id);
            }
            // Closing makes each guess cost a connection, and connections are rate-limited.
            None => {
                viewer.refuse(web, "That is neither a call nor a producer's password");
                web.close(id, CloseCode::POLICY_VIOLATION);
            }
        }
    }

    /// Pauses the producers who have sent to a shard that is congested, and resumes the others. Call
    /// this after a flush, so that a burst which the shard can take pauses nobody.
    pub fn pace_producers(&mut self, web: &mut Web, up: &Mailbox<Up>) {
        self.congested_routes.retain(|&id, shards| {
            shards.retain(|&shard| up.is_congested(shard));
            web.set_paused(id, !shards.is_empty());
            // Its pongs are not read while it is paused, so it must not time out.
            self.viewers.entry(id).and_modify(|viewer| viewer.heard_at = web.io.now);
            !shards.is_empty()
        });
    }

    fn route(
        &mut self,
        web: &mut Web,
        producer: ConnectionId,
        delay: Duration,
        frame: &[u8],
        services: &mut Services,
    ) {
        let (first, indices) =
            (services.up.shards().start, player_shards(services.up.shard_count()));
        for line in frame.split(|&byte| byte == b'\n').filter(|line| line.len() >= 3) {
            let (lobby, shards) = match Address::of(line) {
                Some(Address::Lobby(id)) => {
                    let shard = shard_of(&id, &services.up);
                    (Some(LobbyId::from(&*id)), shard..shard + 1)
                }
                Some(Address::List) => (None, first + indices.start..first + indices.end),
                None => {
                    web.io.counters.count("producer_lines_skipped");
                    continue;
                }
            };
            for shard in shards {
                let mail = Up::Line { producer, delay, lobby: lobby.clone() };
                services.up.send_with(shard, mail, &[line]);
                if services.up.is_congested(shard) {
                    self.congested_routes.entry(producer).or_default().insert(shard);
                }
            }
        }
    }
}
