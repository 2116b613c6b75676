//! The viewer's HTTP routes.

mod accounts;
mod assets;
mod cookies;
mod recordings;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::accounts::TokenDelivery;
use self::cookies::CookieScope;
use self::recordings::Query;
use super::responses::{ANY_ORIGIN, refuse};
use super::services::Services;
use crate::protocols::web::{Peer, Web};
use muster_model::{ConnectionId, Reader, Refusal, Reply, SpectatorCommand};
use muster_wire::http::{ByteRange, Form, Head, Request, Response, Status};
use muster_wire::websocket::CloseCode;

/// What a request waits for.
#[derive(Serialize, Deserialize)]
enum Step {
    Pass(TokenDelivery),
    Identity(Query),
    Catalogue(Query, Reader),
    Drain(Query, Reader),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Routes(FxHashMap<ConnectionId, (Peer, Step)>);

impl Routes {
    pub fn serve(
        &mut self,
        web: &mut Web,
        peer: Peer,
        request: Request,
        services: &mut Services,
    ) -> Result<(), Status> {
        let Request { head, query, body } = request;
        if let Some(route) = head.path.strip_prefix("/api/auth/") {
            return self.authorise(web, peer, route, (&head, body), services);
        }
        if head.method == "OPTIONS" {
            let headers = &[ANY_ORIGIN, ("Access-Control-Allow-Headers", "Authorization, Range")];
            web.respond(peer.id, &Response { headers, ..Response::plain(Status::OK) });
            return Ok(());
        } else if !matches!(head.method, "GET" | "HEAD") {
            web.refuse_method(peer.id, "GET, HEAD, OPTIONS");
            return Ok(());
        }
        let mut form = Form::default();
        form.add(query)?;
        let parameter = |name| {
            let value = form.iter().find(|(key, value)| *key == name && !value.is_empty());
            value.map(|&(_, value)| value).ok_or(Status::BAD_REQUEST)
        };
        let range = head.header("range").and_then(ByteRange::parse);
        let query = match Vec::from_iter(head.path.split('/').filter(|part| !part.is_empty()))[..] {
            ["api", "replay", "recordings"] => Query::List(None),
            ["api", "replay", "recordings", id, ..] => {
                Query::Download { id: id.parse().or(Err(Status::BAD_REQUEST))?, entry: None, range }
            }
            ["api", "storage", "read_unzip"] => {
                let (key, entry) = (parameter("key")?, Some(parameter("file")?.to_owned()));
                let name = key.strip_prefix("recordings/");
                let id = name.and_then(|name| name.strip_suffix(".vtgr")?.parse().ok());
                Query::Download { id: id.ok_or(Status::NOT_FOUND)?, entry, range }
            }
            ["api", "workshop", "mission"] => {
                let (pack, mission) = (parameter("workshopId")?, parameter("missionId")?);
                // This route is rate-limited, since each answer may need a large file to be parsed.
                if services.settings.config.workshop_directory.is_some()
                    && !services.settings.costly_calls.admit(peer.address, web.io.now)
                {
                    return Err(Status::TOO_MANY_REQUESTS);
                }
                assets::send_mission(web, peer, &head, (pack, mission), services);
                return Ok(());
            }
            ref path => {
                let asset = match path {
                    ["api", "workshop", rest @ ..] => assets::image(rest, &services.settings),
                    ["api", ..] => None,
                    _ => assets::page(path, &services.settings),
                };
                assets::send(web, peer, &head, asset.ok_or(Status::NOT_FOUND)?, services);
                return Ok(());
            }
        };
        if matches!(query, Query::List(_))
            && !services.settings.costly_calls.admit(peer.address, web.io.now)
        {
            return Err(Status::TOO_MANY_REQUESTS);
        }
        match cookies::pass(&head) {
            Some(pass) => {
                let command = SpectatorCommand::Identify(pass);
                self.ask(web, peer, Step::Identity(query), command, services)
            }
            None => self.search(web, peer, query, Reader::Anyone, services),
        }
        Ok(())
    }

    pub fn answer(
        &mut self,
        web: &mut Web,
        id: ConnectionId,
        result: Result<Reply, Refusal>,
        services: &mut Services,
    ) {
        let Some((peer, step)) = self.0.remove(&id) else { return };
        match (step, result) {
            (Step::Pass(handover), result) => accounts::hand_over(web, id, handover, result),
            (Step::Identity(query), result) => {
                let reader = match result {
                    Ok(Reply::Spectator(one)) => one.reader(),
                    _ => Reader::Anyone,
                };
                self.search(web, peer, query, reader, services);
            }
            (Step::Catalogue(query, reader), Ok(Reply::Recordings(found))) => {
                let rest = query.advance(web, peer, &found, services);
                self.0.extend(rest.map(|query| (id, (peer, Step::Drain(query, reader)))));
            }
            // The head has been sent, so only a short body can signal the failure.
            (Step::Catalogue(Query::List(Some(_)), _), _) => web.close(id, CloseCode::GOING_AWAY),
            _ => refuse(web, id, Status::SERVICE_UNAVAILABLE),
        }
    }

    pub fn drained(&mut self, web: &mut Web, id: ConnectionId, services: &mut Services) {
        match self.0.remove(&id) {
            Some((peer, Step::Drain(query, reader))) => {
                self.search(web, peer, query, reader, services)
            }
            other => self.0.extend(other.map(|waiting| (id, waiting))),
        }
    }

    pub fn closed(&mut self, id: ConnectionId) {
        self.0.remove(&id);
    }

    fn authorise(
        &mut self,
        web: &mut Web,
        peer: Peer,
        route: &str,
        (head, body): (&Head, &mut [u8]),
        services: &mut Services,
    ) -> Result<(), Status> {
        // Another site's page must not sign its visitors in or out.
        let is_cross_site = head.header("sec-fetch-site") == Some("cross-site");
        let scope = CookieScope::of(head, services.settings.config.tls == Some(true));
        let (handover, command) = match (head.method, route, cookies::pass(head)) {
            ("GET" | "HEAD", "login" | "steam/login", _) => {
                accounts::show_form(web, peer.id, Status::OK, "Use your account on this server.");
                return Ok(());
            }
            (_, "login" | "logout", _) if is_cross_site => return Err(Status::FORBIDDEN),
            ("POST", "login", _) => (TokenDelivery::Cookie(scope), accounts::sign_in(head, body)?),
            ("POST", "token", _) => (TokenDelivery::Json, accounts::sign_in(head, body)?),
            ("GET", "refresh", Some(pass)) => {
                (TokenDelivery::Cookie(scope), SpectatorCommand::Renew(pass))
            }
            ("GET", "logout", _) => (
                TokenDelivery::SignOut(scope),
                SpectatorCommand::SignOut(cookies::passes_to_revoke(head)),
            ),
            ("GET", "refresh", None) => {
                accounts::redirect(web, peer.id, &[]);
                return Ok(());
            }
            _ => {
                let allowed = match route {
                    "login" => "GET, HEAD, POST",
                    "steam/login" => "GET, HEAD",
                    "token" => "POST",
                    "refresh" | "logout" => "GET",
                    _ => return Err(Status::NOT_FOUND),
                };
                web.refuse_method(peer.id, allowed);
                return Ok(());
            }
        };
        self.ask(web, peer, Step::Pass(handover), command, services);
        Ok(())
    }

    fn search(
        &mut self,
        web: &mut Web,
        peer: Peer,
        query: Query,
        reader: Reader,
        services: &mut Services,
    ) {
        let command = SpectatorCommand::Search(query.query(reader));
        self.ask(web, peer, Step::Catalogue(query, reader), command, services);
    }

    fn ask(
        &mut self,
        web: &mut Web,
        peer: Peer,
        step: Step,
        command: SpectatorCommand,
        services: &mut Services,
    ) {
        self.0.insert(peer.id, (peer, step));
        services.callers.ask(web, peer, command);
    }
}
