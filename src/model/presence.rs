//! An online user, as others see them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{LobbyId, PartyId, Person};
use crate::json::{JsonObject, json_bytes};
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;

const DOWNLOADS_BYTES_MAX: usize = 4096;

const COLOUR_BYTES_MAX: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserView {
    pub person: Person,
    pub status: Status,
    pub is_connected: bool,
    pub last_disconnected: Option<Timestamp>,
    pub party: Option<PartyId>,
    pub lobby: Option<LobbyId>,
    pub is_host: bool,
    pub slot: Slot,
    /// Rises by one with each change.
    pub revision: u64,
}

/// The part of a user's state that everyone online may see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub is_away: bool,
    pub is_in_game: bool,
    pub is_bot: bool,
    pub is_moderator: bool,
    /// From 0 to 7, by time played.
    #[serde(default)]
    pub rank: u8,
}

impl UserView {
    pub fn enter_lobby(&mut self, lobby: LobbyId, is_host: bool) {
        (self.lobby, self.is_host, self.slot) = (Some(lobby), is_host, Slot::default());
    }

    pub fn leave_lobby(&mut self) {
        (self.lobby, self.is_host, self.slot) = (None, false, Slot::default());
    }
}

impl Status {
    /// The hours of play at which each rank from 1 up begins.
    const RANK_HOURS: [u64; 7] = [5, 15, 30, 100, 300, 1000, 3000];

    pub fn rank_after(played: Duration) -> u8 {
        Self::RANK_HOURS.partition_point(|&hours| Duration::from_hours(hours) <= played) as u8
    }
}

/// A user's part in their lobby's next match. Joining or leaving a lobby resets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub is_ready: bool,
    pub is_player: bool,
    pub number: Option<i32>,
    pub team: Option<i32>,
    pub colour: Option<String>,
    pub faction: u8,
    pub handicap: u8,
    /// Whether the user has the match's content, if they have said.
    pub is_synced: Option<bool>,
    pub downloads: Option<JsonObject>,
}

/// Why a user's view changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Own,
    Host,
    Server,
    Connection,
    Party,
    OpenedLobby,
    JoinedLobby,
    LeftLobby,
    LobbyClosed,
}

/// In `StatusEdit` and `SlotEdit`, `None` leaves a value as it is.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StatusEdit {
    pub is_away: Option<bool>,
    pub is_in_game: Option<bool>,
    pub is_ready: Option<bool>,
    pub downloads: Option<JsonObject>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlotEdit {
    pub is_ready: Option<bool>,
    pub is_player: Option<bool>,
    pub number: Option<i32>,
    pub team: Option<i32>,
    pub colour: Option<String>,
    pub faction: Option<u8>,
    pub handicap: Option<u8>,
    pub is_synced: Option<Option<bool>>,
}

pub fn replace<T>(value: &mut T, new: Option<T>) {
    if let Some(new) = new {
        *value = new;
    }
}

impl StatusEdit {
    pub fn check(&self) -> Result<(), Refusal> {
        if *self == Self::default() {
            return Err(Refusal::NoChanges);
        }
        Refusal::TooLarge.unless(json_bytes(&self.downloads) <= DOWNLOADS_BYTES_MAX)
    }

    pub fn changes(&self, status: Status) -> bool {
        self.is_away == Some(!status.is_away) || self.is_in_game == Some(!status.is_in_game)
    }

    pub fn apply(self, view: &mut UserView) {
        replace(&mut view.status.is_away, self.is_away);
        replace(&mut view.status.is_in_game, self.is_in_game);
        replace(&mut view.slot.is_ready, self.is_ready);
        replace(&mut view.slot.downloads, self.downloads.map(Some));
    }
}

impl From<Slot> for SlotEdit {
    fn from(
        Slot { is_ready, is_player, number, team, colour, faction, handicap, is_synced, .. }: Slot,
    ) -> Self {
        let (is_ready, is_player, is_synced) = (Some(is_ready), Some(is_player), Some(is_synced));
        Self {
            is_ready,
            is_player,
            number,
            team,
            colour,
            faction: Some(faction),
            handicap: Some(handicap),
            is_synced,
        }
    }
}

impl SlotEdit {
    /// The edit that puts a player in the slot and team that matchmaking chose.
    pub fn place(number: i32, team: u8) -> Self {
        let (number, team) = (Some(number), Some(team.into()));
        Self { is_ready: Some(true), is_player: Some(true), number, team, ..Self::default() }
    }

    pub fn check(&self) -> Result<(), Refusal> {
        if *self == Self::default() {
            return Err(Refusal::NoChanges);
        }
        Refusal::TooLarge
            .unless(self.colour.as_ref().is_none_or(|text| text.len() <= COLOUR_BYTES_MAX))
    }

    /// Drops the changes to fields that matchmaking has decided.
    pub fn without_placement(self) -> Self {
        Self { is_ready: None, is_player: None, number: None, team: None, handicap: None, ..self }
    }

    pub fn apply(self, slot: &mut Slot) {
        replace(&mut slot.is_ready, self.is_ready);
        replace(&mut slot.is_player, self.is_player);
        replace(&mut slot.number, self.number.map(Some));
        replace(&mut slot.team, self.team.map(Some));
        replace(&mut slot.colour, self.colour.map(Some));
        replace(&mut slot.faction, self.faction);
        replace(&mut slot.handicap, self.handicap);
        replace(&mut slot.is_synced, self.is_synced);
    }
}
