//! The objects that several messages share.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use muster_model::{
    Identity, JsonObject, LobbyView, Message, PartyView, Person, QueueId, UserView,
};

/// A queue has only a number. Its UUID is this, with the number in the last four bytes.
const QUEUE_UUID: u128 = 0x0000_0000_0000_4000_8000_0000_0000_0000;

pub fn queue_uuid(id: QueueId) -> Uuid {
    Uuid::from_u128(QUEUE_UUID | u128::from(id.0))
}

pub fn queue_id(uuid: Uuid) -> Option<QueueId> {
    u32::try_from(uuid.as_u128() ^ QUEUE_UUID).ok().map(QueueId)
}

pub fn uuids(people: &[Person]) -> Vec<Uuid> {
    people.iter().map(|person| person.uuid).collect()
}

#[derive(Serialize, JsonSchema)]
pub struct User {
    id: Uuid,
    name: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Token {
    pub user_id: Uuid,
    pub identifier_code: String,
    pub renewal_code: String,
    pub expires_at: String,
}

/// An online user.
#[derive(Serialize, JsonSchema)]
pub struct Client {
    id: Uuid,
    party_id: Option<Uuid>,
    #[serde(rename = "connected?")]
    connected: bool,
    last_disconnected: Option<String>,
    #[serde(rename = "afk?")]
    afk: bool,
    #[serde(rename = "in_game?")]
    in_game: bool,
    lobby_id: Option<Uuid>,
    #[serde(rename = "ready?")]
    ready: bool,
    #[serde(rename = "player?")]
    player: bool,
    player_number: Option<i32>,
    team_number: Option<i32>,
    player_colour: Option<String>,
    sync: Option<JsonObject>,
    #[serde(rename = "lobby_host?")]
    lobby_host: bool,
    #[serde(rename = "bot?")]
    bot: bool,
    update_id: u64,
    /// The same as `update_id`.
    updated_id: u64,
}

/// What a lobby and its summary share.
#[derive(Serialize, JsonSchema)]
struct LobbyBasics {
    id: Uuid,
    /// The nil UUID if the server hosts it.
    host_id: Uuid,
    name: String,
    tags: Vec<String>,
    #[serde(rename = "match_ongoing?")]
    match_ongoing: bool,
    #[serde(rename = "passworded?")]
    passworded: bool,
    #[serde(rename = "locked?")]
    locked: bool,
    #[serde(rename = "public?")]
    public: bool,
    #[serde(rename = "rated?")]
    rated: bool,
    game_name: Option<String>,
    game_version: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Lobby {
    #[serde(flatten)]
    basics: LobbyBasics,
    pub host_data: JsonObject,
    settings: JsonObject,
    /// The same as `settings`.
    game_settings: JsonObject,
    match_type: Option<String>,
    match_id: Uuid,
    queue_id: Option<Uuid>,
    /// Chosen by the queue, if the lobby came from one.
    map: Option<String>,
    members: Vec<Uuid>,
    players: Vec<Uuid>,
    spectators: Vec<Uuid>,
    /// Nothing in this protocol adds to it.
    approved_members: Vec<Uuid>,
    update_id: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct LobbySummary {
    #[serde(flatten)]
    basics: LobbyBasics,
    player_count: usize,
    spectator_count: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct ChatMessage {
    sender_id: Uuid,
    content: String,
    inserted_at: String,
}

#[derive(Serialize, JsonSchema)]
pub struct MatchMessage {
    #[serde(flatten)]
    pub message: ChatMessage,
    pub match_id: Uuid,
}

#[derive(Serialize, JsonSchema)]
pub struct DirectMessage {
    #[serde(flatten)]
    pub message: ChatMessage,
    pub to_id: Uuid,
    #[serde(rename = "delivered?")]
    pub delivered: bool,
    #[serde(rename = "read?")]
    pub read: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Party {
    id: Uuid,
    /// Null once the last member has left.
    leader_id: Option<Uuid>,
    members: Vec<Uuid>,
    invited: Vec<Uuid>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Room")]
pub struct ChatRoomSummary {
    pub name: String,
    pub member_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
}

impl Token {
    pub fn new(owner: &Identity, token: &muster_model::Token) -> Self {
        Self {
            user_id: owner.uuid,
            identifier_code: token.code.text().to_owned(),
            renewal_code: token.renewal.text().to_owned(),
            expires_at: token.expires_at.to_string(),
        }
    }
}

impl From<&Identity> for User {
    fn from(person: &Identity) -> Self {
        Self { id: person.uuid, name: person.name.clone() }
    }
}

impl From<&UserView> for Client {
    fn from(user: &UserView) -> Self {
        Self {
            id: user.person.uuid,
            party_id: user.party.map(|id| id.0),
            connected: user.is_connected,
            last_disconnected: user.last_disconnected.map(|time| time.to_string()),
            afk: user.status.is_away,
            in_game: user.status.is_in_game,
            lobby_id: user.lobby.map(|id| id.0),
            ready: user.slot.is_ready,
            player: user.slot.is_player,
            player_number: user.slot.number,
            team_number: user.slot.team,
            player_colour: user.slot.colour.clone(),
            sync: user.slot.downloads.clone(),
            lobby_host: user.is_host,
            bot: user.status.is_bot,
            update_id: user.revision,
            updated_id: user.revision,
        }
    }
}

impl From<&LobbyView> for LobbyBasics {
    fn from(lobby: &LobbyView) -> Self {
        let settings = &lobby.settings;
        Self {
            id: lobby.id.0,
            host_id: lobby.host.as_ref().map(|host| host.uuid).unwrap_or_default(),
            name: settings.name.clone(),
            tags: settings.tags.clone(),
            match_ongoing: lobby.is_playing,
            passworded: settings.password.is_some(),
            locked: settings.is_locked,
            public: settings.is_public,
            rated: settings.is_rated,
            game_name: settings.game_name.clone(),
            game_version: settings.game_version.clone(),
        }
    }
}

impl From<&LobbyView> for Lobby {
    fn from(lobby: &LobbyView) -> Self {
        let (players, spectators): (Vec<_>, Vec<_>) =
            lobby.members.iter().cloned().partition(|member| lobby.players.contains(&member.id));
        Self {
            basics: lobby.into(),
            host_data: lobby.settings.host_data.clone(),
            settings: lobby.settings.options.clone(),
            game_settings: lobby.settings.options.clone(),
            match_type: lobby.settings.match_type.clone(),
            match_id: lobby.match_id.0,
            queue_id: lobby.queue.map(queue_uuid),
            map: lobby.settings.map.clone(),
            members: uuids(&lobby.members),
            players: uuids(&players),
            spectators: uuids(&spectators),
            approved_members: Vec::new(),
            update_id: lobby.revision,
        }
    }
}

impl From<&LobbyView> for LobbySummary {
    fn from(lobby: &LobbyView) -> Self {
        let player_count = lobby.players.len();
        let spectator_count = lobby.members.len() - player_count;
        Self { basics: lobby.into(), player_count, spectator_count }
    }
}

impl From<&Message> for ChatMessage {
    fn from(message: &Message) -> Self {
        Self {
            sender_id: message.sender.uuid,
            content: message.text.clone(),
            inserted_at: message.sent_at.to_string(),
        }
    }
}

impl From<&PartyView> for Party {
    fn from(party: &PartyView) -> Self {
        let leader_id = party.members.first().map(|leader| leader.uuid);
        let (members, invited) = (uuids(&party.members), uuids(&party.invited));
        Self { id: party.id.0, leader_id, members, invited }
    }
}

/// Returns the keys whose values differ. A client's own JSON is parsed only if it has changed.
pub fn client_changes(before: &UserView, after: &UserView) -> JsonObject {
    let [mut old, mut new] = [before, after].map(Client::from);
    if old.sync == new.sync {
        (old.sync, new.sync) = (None, None);
    } else {
        // The protocol's schema forbids null here.
        old.sync = None;
        new.sync.get_or_insert_default();
    }
    changes(old, new).filtered(|key, value| value != "null" || !key.ends_with("_number"))
}

/// Returns the keys whose values differ.
pub fn lobby_changes(before: &LobbyView, after: &LobbyView) -> JsonObject {
    let [mut old, mut new] = [before, after].map(Lobby::from);
    for (old, new) in [
        (&mut old.host_data, &mut new.host_data),
        (&mut old.settings, &mut new.settings),
        (&mut old.game_settings, &mut new.game_settings),
    ] {
        if old == new {
            (*old, *new) = Default::default();
        }
    }
    changes(old, new)
}

fn changes<T: Serialize>(before: T, after: T) -> JsonObject {
    let before = JsonObject::new(&before);
    let before = before.entries();
    JsonObject::new(&after)
        .filtered(|key, value| before.get(key).map(|old| RawValue::get(old)) != Some(value))
}
