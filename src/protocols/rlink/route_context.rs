//! What a route sees of a request and its session, and what it may do.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::outbox::Outbox;
use super::params::Params;
use super::records::Lib;
use super::row::encode;
use super::settings::{RelayAddress, Settings};
use muster_model::{ClientInfo, Command, Game, Refusal, RelaySite, Reply, Timestamp, UserId};

pub const SUCCESS: &str = "[0]";

/// `None` gives the route's failure.
pub type Handler = fn(&mut Visit, &Params) -> Option<Step>;
pub type Continuation = Box<dyn FnOnce(&mut Visit, Result<Reply, Refusal>) -> Option<Step>>;

pub enum Step {
    Answer(Vec<u8>),
    Ask(Command, Continuation),
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub user: UserId,
    pub lib: Lib,
}

/// What the form of a record may depend on.
pub struct Viewer<'a> {
    pub settings: &'a Settings,
    pub user: UserId,
    pub lib: Lib,
    /// The address that the client connected to.
    pub local_address: IpAddr,
}

pub struct Visit<'a> {
    pub viewer: Viewer<'a>,
    /// A session ends with the request after which it has none.
    pub member: &'a mut Option<Member>,
    pub session_id: &'a str,
    pub outbox: &'a mut Outbox,
    pub address: IpAddr,
    pub host: &'a str,
    pub now: Instant,
    pub clock: Timestamp,
    /// For the operator's log.
    pub remark: &'a mut Option<String>,
}

impl Viewer<'_> {
    /// Empty for a relay on a player's machine, which clients find by themselves.
    pub fn relay_at(&self, site: &RelaySite) -> RelayAddress {
        let relay = self.settings.relay(&site.region, self.local_address).filter(|_| !site.is_lan);
        relay.unwrap_or_else(|| RelayAddress {
            region: site.region.clone(),
            ..RelayAddress::default()
        })
    }
}

pub fn client_info() -> ClientInfo {
    ClientInfo {
        name: "rlink".to_owned(),
        game: Game::Rlink,
        is_exclusive: true,
        grace: Duration::ZERO,
    }
}

pub fn answer(value: impl Serialize) -> Option<Step> {
    Some(Step::Answer(encode(value)))
}

pub fn fixed(text: &str) -> Option<Step> {
    Some(Step::Answer(text.into()))
}

/// A refusal gives the route's failure.
pub fn ask(
    command: impl Into<Command>,
    then: impl FnOnce(&mut Visit, Reply) -> Option<Step> + 'static,
) -> Option<Step> {
    Some(Step::Ask(command.into(), Box::new(|visit, result| then(visit, result.ok()?))))
}

/// For a route that only says whether it worked.
pub fn order(command: impl Into<Command>) -> Option<Step> {
    ask(command, |_, _| fixed(SUCCESS))
}
