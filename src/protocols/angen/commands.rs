//! Every command, by its name on the wire. Parsing and the schema both come from this list.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};
use uuid::Uuid;

use muster_model::JsonObject;

pub type ShapeError = serde_path_to_error::Error<serde_json::Error>;

macro_rules! commands {
    ($($name:literal => $kind:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[derive(Deserialize, JsonSchema)]
            pub struct $kind { $($(#[$meta])* pub $field: $type),* }
        )*

        pub enum Request { $($kind($kind)),* }

        impl Request {
            /// `None` for an unknown name.
            pub fn parse(name: &str, body: &str) -> Option<(&'static str, Result<Self, ShapeError>)> {
                let body = &mut serde_json::Deserializer::from_str(body);
                match name {
                    $($name => Some(($name, serde_path_to_error::deserialize(body).map(Self::$kind))),)*
                    _ => None,
                }
            }

            pub fn schemas(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
                vec![$(($name, $kind::json_schema(generator))),*]
            }
        }
    };
}

commands! {
    "system/ping" => Ping {}
    "system/nodes" => Nodes {}
    "system/integration_data" => IntegrationData {}

    "account/register" => Register { name: String, password: String, email: String }
    "account/update" => UpdateAccount { password: String, name: Option<String>, email: Option<String> }
    "account/change_password" => ChangePassword { current_password: String, new_password: String }
    "account/get_terms" => GetTerms {}
    "account/request_reset" => RequestReset { email: String }
    "account/reset_password" => ResetPassword {
        /// This or `name` says whose code it is.
        email: Option<String>,
        name: Option<String>,
        code: String,
        new_password: String,
    }
    "account/verify_email" => VerifyEmail { code: String }
    "account/resend_verification" => ResendVerification {
        token: String,
        /// Corrects the address of an account that cannot log in yet.
        email: Option<String>,
    }
    "account/revoke_tokens" => RevokeTokens {}
    "account/user_query" => UserQuery { filters: UserFilters, limit: Option<i64> }
    "account/get_settings" => GetSettings { keys: Option<Vec<String>> }
    "account/put_settings" => PutSettings { settings: JsonObject }

    "auth/get_token" => GetToken {
        password: String,
        user_agent: String,
        email: Option<String>,
        id: Option<String>,
        name: Option<String>,
    }
    "auth/login" => LogIn {
        token: String,
        user_agent: String,
        /// Grants nothing.
        #[serde(rename = "bot?")] _bot: Option<bool>,
        /// The player has accepted the text that `account/get_terms` gives.
        #[serde(rename = "accept_terms?")] accepts_terms: Option<bool>,
        /// Lets staff recognise the computer. Up to 64 ASCII characters.
        machine_id: Option<String>,
    }
    "auth/renew" => Renew { identifier_code: String, renewal_code: String }
    "enfys/login" => LoadTestLogIn { name: String }

    "connections/whoami" => WhoAmI {}
    "connections/update_client" => UpdateClient {
        #[serde(rename = "afk?")] afk: Option<bool>,
        #[serde(rename = "in_game?")] in_game: Option<bool>,
        #[serde(rename = "ready?")] ready: Option<bool>,
        sync: Option<JsonObject>,
    }
    "connections/disconnect" => Disconnect {}

    "lobby/open" => OpenLobby { name: String }
    "lobby/change" => ChangeLobby {
        name: Option<String>,
        tags: Option<Vec<String>>,
        host_data: Option<JsonObject>,
        settings: Option<JsonObject>,
        /// Null or empty clears it.
        #[serde(default, deserialize_with = "even_if_null")] password: Option<Option<String>>,
        #[serde(rename = "locked?")] locked: Option<bool>,
        #[serde(rename = "public?")] public: Option<bool>,
        #[serde(rename = "rated?")] rated: Option<bool>,
        match_type: Option<String>,
        game_name: Option<String>,
        game_version: Option<String>,
    }
    "lobby/close" => CloseLobby {}
    "lobby/match_start" => StartMatch {}
    "lobby/match_end" => EndMatch {
        winning_team: i32,
        #[serde(rename = "ended_normally?")] ended_normally: bool,
        /// By user id. Each may hold `left_after_seconds`.
        players: JsonObject,
    }
    "lobby/query" => QueryLobbies { filters: LobbyFilters, limit: Option<i64> }
    "lobby/join" => JoinLobby { id: String, password: Option<String> }
    "lobby/get" => GetLobby {}
    "lobby/leave" => LeaveLobby {}
    "lobby/update_client" => UpdateSlot {
        #[serde(rename = "player?")] player: Option<bool>,
        player_number: Option<i32>,
        team_number: Option<i32>,
        player_colour: Option<String>,
    }
    "lobby/send_message" => SayInLobby { content: String }

    "communication/send_direct_message" => SayTo { to_id: String, content: String }
    "communication/list_rooms" => ListRooms {}
    "communication/join_room" => JoinRoom { room: String }
    "communication/leave_room" => LeaveRoom { room: String }
    "communication/set_topic" => SetTopic { room: String, topic: String }
    "communication/kick_from_room" => KickFromRoom { room: String, user_id: String }
    "communication/send_room_message" => SayInRoom { room: String, content: String }

    "events/anonymous" => AnonymousEvent { event: String, hash_id: Uuid, details: Option<JsonObject> }
    "events/client" => ClientEvent { event: String, details: Option<JsonObject> }
    "events/match" => MatchEvent { event: String, game_seconds: i64, details: Option<JsonObject> }
    "events/host_match" => HostMatchEvent { event: String, user_id: String, game_seconds: i64, details: Option<JsonObject> }

    "matchmaking/list_queues" => ListQueues {}
    "matchmaking/get_queue" => GetQueue { queue_id: QueueName }
    "matchmaking/join_queue" => JoinQueue { queue_id: QueueName }
    "matchmaking/leave_queue" => LeaveQueue { queue_id: Option<QueueName> }
    "matchmaking/accept" => AcceptMatch {}
    "matchmaking/decline" => DeclineMatch {}
    "matchmaking/rejoin" => RejoinMatch {}
    "matchmaking/get_ratings" => GetRatings { user_id: Option<String> }
    "matchmaking/set_preferences" => SetPreferences {
        game_version: Option<String>,
        vetoes: Option<Vec<String>>,
        /// In milliseconds, by region.
        pings: Option<BTreeMap<String, u16>>,
    }
    "matchmaking/why" => ExplainWait {}
    "matchmaking/get_hints" => GetHints {
        /// Starts or stops pushes of each change.
        #[serde(rename = "watch?")] watch: Option<bool>,
    }
    "matchmaking/get_challenge" => GetChallenge { queue_id: QueueName }

    "rating/list_ladders" => ListLadders {}
    "rating/get_ladder" => GetLadder {
        ladder: String,
        /// The first rank, from 1.
        start: Option<u32>,
        limit: Option<i64>,
        season: Option<u32>,
    }
    "rating/report" => Report { match_id: Uuid, outcome: Outcome }
    "rating/list_results" => ListResults {}
    "rating/list_disputes" => ListDisputes {
        /// The last match of the page before.
        after: Option<Uuid>,
    }
    "rating/rule" => Rule { match_id: Uuid, outcome: Outcome }
    "rating/void_player" => VoidPlayer { user_id: String }

    "moderation/report" => Complain { user_id: String, comment: String }
    "moderation/look_up" => LookUp { user_id: String }
    "moderation/kick" => KickUser { user_id: String, reason: Option<String> }
    "moderation/mute" => Mute {
        user_id: String,
        /// Without it, the mute lasts until it is lifted.
        minutes: Option<NonZeroU32>,
        reason: Option<String>,
    }
    "moderation/unmute" => Unmute { user_id: String, reason: Option<String> }
    "moderation/ban" => Ban { user_id: String, minutes: Option<NonZeroU32>, reason: Option<String> }
    "moderation/unban" => Unban { user_id: String, reason: Option<String> }

    "party/create" => CreateParty {}
    "party/invite" => Invite { user_id: String }
    "party/cancel_invite" => CancelInvite { user_id: String }
    "party/kick" => Kick { user_id: String }
    "party/accept" => AcceptInvite { party_id: String }
    "party/decline" => DeclineInvite { party_id: String }
    "party/leave" => LeaveParty {}
    "party/send_message" => SayInParty { content: String }

    "social/request_friend" => RequestFriend { user_id: String }
    "social/accept_friend" => AcceptFriend { user_id: String }
    "social/reject_friend" => RejectFriend { user_id: String }
    "social/remove_friend" => RemoveFriend { user_id: String }
    "social/ignore" => Ignore { user_id: String }
    "social/unignore" => Unignore { user_id: String }
    "social/list" => ListRelationships {}
}

#[derive(Deserialize, JsonSchema)]
pub struct UserFilters {
    pub id: Option<Vec<String>>,
    pub name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct LobbyFilters {
    #[serde(rename = "match_ongoing?")]
    pub match_ongoing: Option<bool>,
    #[serde(rename = "passworded?")]
    pub passworded: Option<bool>,
    #[serde(rename = "locked?")]
    pub locked: Option<bool>,
    #[serde(rename = "public?")]
    pub public: Option<bool>,
    #[serde(rename = "rated?")]
    pub rated: Option<bool>,
    pub game_name: Option<String>,
    pub game_version: Option<String>,
    #[serde(default)]
    pub match_type: Vec<String>,
    #[serde(default)]
    pub require_all_tags: Vec<String>,
    #[serde(default)]
    pub require_any_tags: Vec<String>,
    #[serde(default)]
    pub exclude_tags: Vec<String>,
    pub min_player_count: Option<i64>,
    pub max_player_count: Option<i64>,
}

/// A queue's id as it is listed, or its number or name in the configuration.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it is wrong, expected a queue's id")]
pub enum QueueName {
    Text(String),
    Number(u32),
}

/// The winning team; or as text `draw`, `none`, or teams from best to worst, such as `2,0,1`.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it is wrong, expected a team's number or text")]
pub enum Outcome {
    Winner(i32),
    Text(String),
}

fn even_if_null<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
