//! Every message, by its name on the wire. Encoding and the schema both come from this list.

use std::collections::BTreeMap;
use std::ops::Not;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use uuid::Uuid;

use super::moderation::Record;
use super::ranked::{Challenger, Ladder, LadderRow, MatchResult, Queue, Rating, Wait};
use super::types::{
    ChatMessage, ChatRoomSummary, Client, DirectMessage, Lobby, LobbySummary, MatchMessage, Party,
    Token, User, uuids,
};
use muster_model::JsonObject;

macro_rules! messages {
    ($($name:literal => $kind:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[derive(Serialize, JsonSchema)]
            pub struct $kind { $($(#[$meta])* pub $field: $type),* }

            impl Body for $kind {
                const NAME: &str = $name;
            }
        )*

        pub fn schemas(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
            vec![$(($name, $kind::json_schema(generator))),*]
        }
    };
}

pub trait Body: Serialize {
    const NAME: &str;
}

messages! {
    "system/success" => Success { command: &'static str }
    "system/failure" => Failure {
        command: &'static str,
        reason: String,
        /// The same request may succeed later.
        #[serde(rename = "retry?", default, skip_serializing_if = "Not::not")] is_transient: bool,
    }
    "system/error" => Error {
        reason: String,
        /// The same request may succeed later.
        #[serde(rename = "retry?", default, skip_serializing_if = "Not::not")] is_transient: bool,
        /// The server is closing the connection, and the client should not open another unasked.
        #[serde(rename = "final?", default, skip_serializing_if = "Not::not")] is_final: bool,
    }
    "system/pong" => Pong {}
    "system/notice" => Notice { text: String }
    "system/nodes" => Nodes { nodes: Vec<String> }

    "account/registered" => Registered { user: User }
    "account/user_list" => UserList { users: Vec<User> }
    "account/settings" => Settings { settings: JsonObject }
    "account/terms" => Terms { text: Option<String> }
    "auth/token" => Issued { token: Token }
    "auth/logged_in" => LoggedIn { user: User }
    "connections/youare" => YouAre { user: User, client: Client }
    "connections/client_updated" => ClientUpdated {
        user_id: Uuid,
        /// The keys of the Client that changed.
        changes: JsonObject,
        reason: &'static str,
    }

    "lobby/opened" => Opened { lobby_id: Uuid }
    "lobby/list" => LobbyList { lobbies: Vec<LobbySummary> }
    "lobby/joined" => Joined { lobby: Lobby, shared_secret: String }
    "lobby/updated" => LobbyUpdated {
        /// The keys of the Lobby that changed.
        changes: JsonObject,
    }
    "lobby/user_joined" => UserJoined {
        lobby_id: Uuid,
        client: Client,
        /// In the host's copy only.
        #[serde(skip_serializing_if = "Option::is_none")] shared_secret: Option<String>,
    }
    "lobby/user_left" => UserLeft { lobby_id: Uuid, user_id: Uuid }
    "lobby/closed" => Closed { lobby_id: Uuid }
    "lobby/match_start" => MatchStart { lobby_id: Uuid, match_id: Uuid }
    "lobby/match_end" => MatchEnd { lobby_id: Uuid, match_id: Uuid }
    "lobby/message_received" => SaidInLobby { lobby_id: Uuid, message: MatchMessage }

    "communication/received_direct_message" => SaidDirectly { message: DirectMessage }
    "communication/room_list" => RoomList { rooms: Vec<ChatRoomSummary> }
    "communication/topic" => Topic { room: String, topic: Option<String> }
    "communication/received_room_message" => SaidInRoom { room: String, message: ChatMessage }

    "matchmaking/queue_list" => QueueList { queues: Vec<Queue> }
    "matchmaking/queue_info" => QueueInfo { queue: Queue }
    "matchmaking/match_found" => MatchFound { queue_id: Uuid, timeout_seconds: u64 }
    "matchmaking/match_cancelled" => MatchCancelled { queue_id: Uuid }
    "matchmaking/match_server" => MatchServer {
        match_id: Uuid,
        queue_id: Uuid,
        address: String,
        /// Proves this player to the game server.
        ticket: String,
        /// Whatever else the allocator gave.
        data: String,
        seat: u8,
        seats: u8,
        team: u8,
        map: String,
        region: Option<String>,
        settings: BTreeMap<String, String>,
    }
    "matchmaking/removed" => Removed { queue_ids: Vec<Uuid>, reason: &'static str }
    "matchmaking/ratings" => Ratings { user_id: Uuid, ratings: Vec<Rating> }
    "matchmaking/waits" => Waits { waits: Vec<Wait> }
    "matchmaking/hints" => Hints { queue_ids: Vec<Uuid> }
    "matchmaking/challenge" => Challenge { queue_id: Uuid, playing: Vec<Challenger>, line: Vec<Challenger> }
    "matchmaking/requeued" => Requeued { queue_id: Uuid }

    "rating/ladder_list" => LadderList { ladders: Vec<Ladder> }
    "rating/ladder" => LadderPage { ladder: String, season: u32, rows: Vec<LadderRow> }
    "rating/result" => ResultChanged { result: MatchResult }
    "rating/result_list" => ResultList { results: Vec<MatchResult> }
    "rating/voided" => Voided { match_count: u32, skipped_count: u32 }

    "moderation/record" => LookedUp { record: Record }
    "moderation/kicked" => Kicked { #[serde(rename = "was_online?")] was_online: bool }

    "party/created" => PartyCreated { party: Party }
    "party/updated" => PartyUpdated { party: Party }
    "party/message_received" => SaidInParty { party_id: Uuid, message: ChatMessage }

    "social/relationships" => Relationships {
        friends: Vec<Uuid>,
        incoming: Vec<Uuid>,
        outgoing: Vec<Uuid>,
        ignored: Vec<Uuid>,
    }
}

impl From<&muster_model::Relationships> for Relationships {
    fn from(lists: &muster_model::Relationships) -> Self {
        Self {
            friends: uuids(&lists.friends),
            incoming: uuids(&lists.incoming),
            outgoing: uuids(&lists.outgoing),
            ignored: lists.ignored.iter().map(|(person, _)| person.uuid).collect(),
        }
    }
}
