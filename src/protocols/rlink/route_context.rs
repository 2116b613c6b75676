//! What a route's handler is given, and the steps that it can return.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::outbox::Outbox;
use super::params::Params;
use super::records::Lib;
use super::row::encode;
use super::settings::{RelayAddress, RlinkSettings};
use muster_model::{
    Capabilities, ClientInfo, Command, Game, Refusal, RelayLocation, Reply, Timestamp, UserId,
};

pub const SUCCESS: &str = "[0]";

/// Returning `None` sends the route's failure answer.
pub type Handler = fn(&mut RouteContext, &Params) -> Option<Step>;
pub type Continuation = Box<dyn FnOnce(&mut RouteContext, Result<Reply, Refusal>) -> Option<Step>>;

pub enum Step {
    Answer(Vec<u8>),
    Ask(Command, Continuation),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Member {
    pub user: UserId,
    pub lib: Lib,
}

/// The facts about a client on which the layout of a record depends.
pub struct Recipient<'a> {
    pub settings: &'a RlinkSettings,
    pub user: UserId,
    pub lib: Lib,
    /// The address that the client connected to.
    pub local_address: IpAddr,
}

pub struct RouteContext<'a> {
    pub recipient: Recipient<'a>,
    /// Who is logged in. If this is `None` after a request, the session ends.
    pub member: &'a mut Option<Member>,
    pub session_id: &'a str,
    pub outbox: &'a mut Outbox,
    pub address: IpAddr,
    pub host: &'a str,
    pub now: Instant,
    pub clock: Timestamp,
    /// A note for the server's log.
    pub remark: &'a mut Option<String>,
}

impl Recipient<'_> {
    /// The address is empty for a relay on a player's machine, which clients find by themselves.
    pub fn relay_at(&self, site: &RelayLocation) -> RelayAddress {
        let relay = self.settings.relay(&site.region, self.local_address).filter(|_| !site.is_lan);
        let nowhere = || RelayAddress { region: site.region.clone(), ..RelayAddress::default() };
        relay.unwrap_or_else(nowhere)
    }
}

pub fn client_info() -> ClientInfo {
    ClientInfo {
        name: "rlink".to_owned(),
        game: Game::Rlink,
        machine: None,
        capabilities: Capabilities::default(),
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

/// Sends a command to the home. A refusal sends the route's failure answer.
pub fn ask(
    command: impl Into<Command>,
    then: impl FnOnce(&mut RouteContext, Reply) -> Option<Step> + 'static,
) -> Option<Step> {
    Some(Step::Ask(command.into(), Box::new(|ctx, result| then(ctx, result.ok()?))))
}

/// Sends a command, for a route that answers only whether it worked.
pub fn order(command: impl Into<Command>) -> Option<Step> {
    ask(command, |_, _| fixed(SUCCESS))
}
