//! The `angen_http` listener: the HTTP API, Angen over WebSocket, and rooms over WebSocket.

use std::time::Instant;

use super::api::AngenApi;
use super::config::{AngenConfig, ROOM_PATH};
use super::dialect::Angen;
use super::origins::Origins;
use super::room_sockets::RoomSockets;
use crate::protocols::lines::LineFront;
use crate::protocols::registration::FrontSetup;
use crate::protocols::web::{Peer, Web, WebFront, WebHandler};
use crate::protocols::{Context, Front, SharedSettings, Unfinished};
use muster_engine::{Event, earliest};
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, Push, Refusal, Reply,
};
use muster_wire::http::{Request, Response, Status};
use muster_wire::websocket::Message;

const LOBBY_PATH: &str = "/ws";

/// Every connection starts in `web`. One that upgrades at `/ws` moves to `lines`, and keeps its id.
pub struct AngenWeb {
    web: WebFront<Routes>,
    lines: LineFront<Angen>,
}

struct Routes {
    api: AngenApi,
    rooms: RoomSockets,
    origins: Origins,
}

impl AngenWeb {
    pub fn new(setup: &FrontSetup) -> Self {
        let settings = setup.settings;
        let origins = settings.section::<AngenConfig>().origins.clone();
        let routes =
            Routes { api: AngenApi::new(settings), rooms: RoomSockets::default(), origins };
        Self {
            web: WebFront::new(routes, setup),
            lines: LineFront::new(Angen::new(settings), setup),
        }
    }

    fn move_upgraded(&mut self, context: &mut Context) {
        while let Some(socket) = self.web.next_released() {
            self.lines.adopt(context, socket);
        }
    }
}

impl Front for AngenWeb {
    fn handle(&mut self, context: &mut Context, event: Event) {
        if event.stream().is_some_and(|stream| self.lines.has_stream(stream)) {
            return self.lines.handle(context, event);
        }
        self.web.handle(context, event);
        self.move_upgraded(context);
    }

    fn turn(&mut self, context: &mut Context) -> Option<Instant> {
        let web_at = self.web.turn(context);
        self.move_upgraded(context);
        earliest([web_at, self.lines.turn(context)])
    }

    fn stop(&mut self, context: &mut Context) {
        self.web.stop(context);
        self.lines.stop(context);
    }

    fn reconfigure(&mut self, settings: &SharedSettings) {
        self.web.reconfigure(settings);
        self.lines.reconfigure(settings);
    }

    fn set_held(&mut self, is_held: bool, now: Instant) {
        self.web.set_held(is_held, now);
        self.lines.set_held(is_held, now);
    }

    fn unfinished(&self) -> Unfinished {
        self.web.unfinished().max(self.lines.unfinished())
    }

    fn export(&self, out: &mut ExportWriter) {
        self.web.export(out);
        self.lines.export(out);
    }

    fn import(&mut self, context: &mut Context, from: ExportReader) -> Result<(), ImportError> {
        self.web.import(context, from)?;
        self.lines.import(context, from)
    }

    fn reply(&mut self, context: &mut Context, to: ConnectionId, result: Result<Reply, Refusal>) {
        match self.lines.has(to) {
            true => self.lines.reply(context, to, result),
            false => self.web.reply(context, to, result),
        }
    }

    fn push(&mut self, context: &mut Context, to: &[ConnectionId], push: &Push) {
        self.lines.push(context, to, push);
    }

    fn announce(&mut self, context: &mut Context, announcement: &Announcement) {
        self.lines.announce(context, announcement);
    }
}

impl WebHandler for Routes {
    fn request(&mut self, web: &mut Web, peer: Peer, request: Request) {
        let head = request.head;
        if ![LOBBY_PATH, ROOM_PATH].contains(&head.path) {
            self.api.request(web, peer, request);
        } else if !self.origins.allow(head.header("origin")) {
            web.io.counters.count("websocket_origins_refused");
            let text = "This page's origin is not in angen.origins";
            web.respond(peer.id, &Response::text(Status::FORBIDDEN, text));
        } else if web.upgrade(peer.id, &head) {
            match head.path {
                LOBBY_PATH => web.release(peer.id),
                _ => self.rooms.add(web, peer.id),
            }
        }
    }

    fn message(&mut self, web: &mut Web, peer: Peer, message: Message) {
        self.rooms.message(web, peer.id, message);
    }

    fn holds_until(&self, web: &Web, id: ConnectionId) -> Option<Instant> {
        self.rooms.holds_until(web, id)
    }

    fn closed(&mut self, web: &mut Web, peer: Peer) {
        self.rooms.remove(web, peer.id, true);
        self.api.closed(web, peer);
    }

    fn reply(&mut self, web: &mut Web, to: ConnectionId, result: Result<Reply, Refusal>) {
        self.api.reply(web, to, result);
    }

    fn reconfigure(&mut self, settings: &SharedSettings) {
        self.api.reconfigure(settings);
        self.origins = settings.section::<AngenConfig>().origins.clone();
    }

    fn unfinished(&self) -> Unfinished {
        self.api.unfinished()
    }

    fn export(&self, out: &mut ExportWriter) {
        self.api.export(out);
        out.put("room_sockets", &self.rooms);
    }

    fn import(&mut self, web: &mut Web, from: ExportReader) -> Result<(), ImportError> {
        self.rooms = from.get("room_sockets")?;
        self.api.import(web, from)
    }

    fn turn(&mut self, web: &mut Web) -> Option<Instant> {
        self.rooms.turn(web)
    }
}
