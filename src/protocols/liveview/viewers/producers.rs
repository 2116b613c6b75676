//! Recognises a producer by its password, and routes its lines to their lobbies.

use std::time::Duration;

use super::Viewers;
use crate::protocols::liveview::mail::{LobbyId, Up};
use crate::protocols::liveview::services::Services;
use crate::protocols::liveview::source::Address;
use crate::protocols::web::Web;
use muster_model::{ConnectionId, Secret};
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
            return route(web, id, delay, frame, services);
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

    pub fn pause_producers(&mut self, web: &mut Web, is_paused: bool) {
        for id in &self.producers {
            web.set_paused(*id, is_paused);
            // Its pongs are not read while it is paused, so it must not time out.
            self.viewers.get_mut(id).into_iter().for_each(|viewer| viewer.heard_at = web.io.now);
        }
    }
}

fn route(
    web: &mut Web,
    producer: ConnectionId,
    delay: Duration,
    frame: &[u8],
    services: &mut Services,
) {
    for line in frame.split(|&byte| byte == b'\n').filter(|line| line.len() >= 3) {
        match Address::of(line) {
            Some(Address::Lobby(id)) => {
                let lobby = Some(LobbyId::from(&*id));
                services.send_up(&id, Up::Line { producer, delay, lobby }, line)
            }
            Some(Address::List) => services.up.shards().for_each(|shard| {
                services.up.send_with(shard, Up::Line { producer, delay, lobby: None }, &[line])
            }),
            None => web.io.counters.count("producer_lines_skipped"),
        }
    }
}
