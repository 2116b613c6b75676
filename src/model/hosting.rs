//! Matches that are played on a studio's own game servers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::{ExternalPlayer, Secret};
use crate::ids::{MatchId, UserId};
use crate::matchmaking::QueueRef;
use crate::refusal::{Field, Problem, Refusal};
use crate::timestamp::Timestamp;

const ADDRESS_CHARACTERS_MAX: usize = 256;
const DATA_CHARACTERS_MAX: usize = 2048;

/// What the allocator is told about a match. Its stored form must stay readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostedMatch {
    pub id: MatchId,
    pub queue: QueueRef,
    pub map: Arc<str>,
    pub region: Option<Arc<str>>,
    pub settings: Arc<BTreeMap<String, String>>,
    pub seats: Vec<HostedSeat>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostedSeat {
    pub user: UserId,
    pub team: u8,
    /// Only the player and the allocator are told it, so it proves the player to the game server.
    pub ticket: Secret,
}

/// A match that waits for the allocator's answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Allocation {
    pub hosted: HostedMatch,
    /// In the order of the seats.
    pub players: Vec<ExternalPlayer>,
    pub expires_at: Timestamp,
}

impl Allocation {
    pub const PER_PAGE: usize = 50;
}

/// The allocator's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GameServer {
    pub address: String,
    /// Whatever else the players need. It may be empty.
    pub data: String,
}

impl GameServer {
    /// Both fields must fit unchanged in one field of a line protocol.
    pub fn check(&self) -> Result<(), Refusal> {
        let Self { address, data } = self;
        let is_word = !address.contains(|one: char| one.is_whitespace() || one.is_control());
        let problem = Problem::of_text(address, ADDRESS_CHARACTERS_MAX);
        Field::Address.refuse(problem.or((!is_word).then_some(Problem::Malformed)))?;
        let problem = Problem::of_text(data, DATA_CHARACTERS_MAX).filter(|_| !data.is_empty());
        Field::Data
            .refuse(problem.or(data.contains(char::is_control).then_some(Problem::Malformed)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub hosted: HostedMatch,
    pub server: GameServer,
}

/// What one player is told about their game server.
#[derive(Debug, Serialize, Deserialize)]
pub struct ServerTicket {
    pub match_id: MatchId,
    pub queue: QueueRef,
    pub server: GameServer,
    pub ticket: Secret,
    pub seat: u8,
    pub seat_count: u8,
    pub team: u8,
    pub map: Arc<str>,
    pub region: Option<Arc<str>>,
    pub settings: Arc<BTreeMap<String, String>>,
}

impl Assignment {
    /// For this long, a player who logs in is told again about a match that has no result.
    pub const LIFE: Duration = Duration::from_hours(6);

    pub fn ticket_of(&self, user: UserId) -> Option<ServerTicket> {
        let HostedMatch { id, queue, map, region, settings, seats } = &self.hosted;
        let (seat, own) = (0..=u8::MAX).zip(seats).find(|(_, seat)| seat.user == user)?;
        Some(ServerTicket {
            match_id: *id,
            queue: queue.clone(),
            server: self.server.clone(),
            ticket: own.ticket.clone(),
            seat,
            seat_count: seats.len() as u8,
            team: own.team,
            map: map.clone(),
            region: region.clone(),
            settings: settings.clone(),
        })
    }
}
