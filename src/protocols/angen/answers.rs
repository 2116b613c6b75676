//! Turns the world's reply into the direct answer to an Angen command.

use super::frame::encode;
use super::messages::{self, Failure, Success};
use super::orders::ReplyFilter;
use super::types::{ChatRoomSummary, Token, queue_uuid};
use muster_model::{LobbyEntry, QueueRef, Refusal, Reply, Voided};

/// The command that is being answered.
#[derive(Debug)]
pub struct Pending {
    pub command: &'static str,
    pub message_id: Option<String>,
    pub filter: Option<ReplyFilter>,
}

pub fn joined(entry: &LobbyEntry) -> messages::Joined {
    let shared_secret = entry.secret.text().to_owned();
    messages::Joined { lobby: (&*entry.lobby).into(), shared_secret }
}

pub fn hints(queues: &[QueueRef]) -> messages::Hints {
    messages::Hints { queue_ids: queues.iter().map(|queue| queue_uuid(queue.id)).collect() }
}

fn each<'a, T, Object: From<&'a T>>(items: &'a [T]) -> Vec<Object> {
    items.iter().map(Into::into).collect()
}

impl Pending {
    pub fn fail(&self, reason: String, is_transient: bool) -> Vec<u8> {
        encode(&Failure { command: self.command, reason, is_transient }, self.message_id.as_deref())
    }

    pub fn answer(&self, result: Result<Reply, Refusal>) -> Vec<u8> {
        let id = self.message_id.as_deref();
        let reply = match result {
            Ok(reply) => self.apply_filter(reply),
            Err(refusal) => {
                return self.fail(reason(self.command, &refusal), refusal.is_transient());
            }
        };
        match (self.command, reply) {
            (_, Reply::Registered(person)) => {
                encode(&messages::Registered { user: (&*person).into() }, id)
            }
            (_, Reply::LoggedIn(user)) => {
                encode(&messages::LoggedIn { user: (&*user.person).into() }, id)
            }
            (_, Reply::Token { owner, token }) => {
                encode(&messages::Issued { token: Token::new(&owner, &token) }, id)
            }
            ("connections/whoami", Reply::User(user)) => {
                let client = (&*user).into();
                encode(&messages::YouAre { user: (&*user.person).into(), client }, id)
            }
            (_, Reply::People(people)) => {
                let users = people.iter().map(|person| (&**person).into()).collect();
                encode(&messages::UserList { users }, id)
            }
            ("account/get_settings", Reply::Settings(settings)) => {
                encode(&messages::Settings { settings }, id)
            }
            (_, Reply::Terms(text)) => {
                encode(&messages::Terms { text: text.as_deref().map(str::to_owned) }, id)
            }
            (_, Reply::PlayerHistory(history)) => {
                encode(&messages::LookedUp { record: (*history).into() }, id)
            }
            (_, Reply::Kicked { was_online }) => encode(&messages::Kicked { was_online }, id),
            (_, Reply::Relationships(lists)) => encode(&messages::Relationships::from(&lists), id),
            (_, Reply::Rooms(rooms)) => {
                let rooms = rooms.into_iter().map(|own| ChatRoomSummary {
                    name: own.name.to_string(),
                    member_count: own.member_count,
                    topic: own.topic.as_deref().map(str::to_owned),
                });
                encode(&messages::RoomList { rooms: rooms.collect() }, id)
            }
            (_, Reply::Party(party)) => {
                encode(&messages::PartyCreated { party: (&party).into() }, id)
            }
            (_, Reply::Lobbies(lobbies)) => {
                let lobbies = lobbies.iter().map(|lobby| (&**lobby).into()).collect();
                encode(&messages::LobbyList { lobbies }, id)
            }
            ("lobby/open", Reply::Lobby(entry)) => {
                encode(&messages::Opened { lobby_id: entry.lobby.id.0 }, id)
            }
            (_, Reply::Lobby(entry)) => encode(&joined(&entry), id),
            (_, Reply::Queues(queues)) => {
                encode(&messages::QueueList { queues: each(&queues) }, id)
            }
            ("matchmaking/get_queue", Reply::Queue(queue)) => {
                encode(&messages::QueueInfo { queue: (&queue).into() }, id)
            }
            (_, Reply::Waits(waits)) => encode(&messages::Waits { waits: each(&waits) }, id),
            (_, Reply::Hints(queues)) => encode(&hints(&queues), id),
            (_, Reply::Challenge(view)) => {
                let (playing, line) = (each(&view.playing), each(&view.line));
                let queue_id = queue_uuid(view.queue.id);
                encode(&messages::Challenge { queue_id, playing, line }, id)
            }
            (_, Reply::Ratings { person, ratings }) => {
                encode(&messages::Ratings { user_id: person.uuid, ratings: each(&ratings) }, id)
            }
            (_, Reply::Ladders(ladders)) => {
                encode(&messages::LadderList { ladders: each(&ladders) }, id)
            }
            (_, Reply::LadderPage(page)) => {
                let (ladder, rows) = (page.ladder.to_string(), each(&page.rows));
                encode(&messages::LadderPage { ladder, season: page.season, rows }, id)
            }
            (_, Reply::Case(case)) => {
                encode(&messages::ResultChanged { result: (&*case).into() }, id)
            }
            (_, Reply::Cases(cases)) => encode(&messages::ResultList { results: each(&cases) }, id),
            (_, Reply::Voided(Voided { count, skipped })) => {
                encode(&messages::Voided { match_count: count, skipped_count: skipped }, id)
            }
            (command, _) => encode(&Success { command }, id),
        }
    }

    fn apply_filter(&self, mut reply: Reply) -> Reply {
        match (&self.filter, &mut reply) {
            (Some(ReplyFilter::Users { name, limit }), Reply::People(people)) => {
                people.retain(|person| name.as_ref().is_none_or(|name| *name == person.name));
                people.truncate(*limit);
            }
            (Some(ReplyFilter::SettingKeys(keys)), Reply::Settings(settings)) => {
                *settings = settings.filtered(|key, _| keys.contains(key));
            }
            _ => {}
        }
        reply
    }
}

/// Clients match on these words, which differ from command to command.
fn reason(command: &str, refusal: &Refusal) -> String {
    const DETAILS: &str = "There was an error changing your details";
    const PASSWORD: &str = "There was an error changing your password";
    let words = match (command, refusal) {
        ("account/register", Refusal::Invalid(_)) => {
            return format!("There was an error registering: {refusal}");
        }
        ("account/update", Refusal::WrongPassword) => {
            return format!("{DETAILS}: password_confirmation: Incorrect password");
        }
        ("account/update" | "lobby/send_message", Refusal::Invalid(_)) => {
            return format!("{DETAILS}: {refusal}");
        }
        ("account/change_password", Refusal::WrongPassword) => {
            return format!("{PASSWORD}: existing: Incorrect password");
        }
        ("account/change_password", Refusal::Invalid(_)) => {
            return format!("{PASSWORD}: {refusal}");
        }
        (
            "auth/get_token" | "enfys/login",
            Refusal::NoUser | Refusal::NameCase(_) | Refusal::WrongPassword,
        ) => "Bad authentication",
        ("auth/renew", Refusal::BadToken) => "No token",
        ("connections/whoami", Refusal::NotLoggedIn) => "You are not logged in",
        ("lobby/join", Refusal::AlreadyAMember) => "Already an existing member",
        ("lobby/join", Refusal::WrongPassword) => "Incorrect password",
        ("lobby/leave" | "lobby/send_message", Refusal::NotInLobby) => "Not in a lobby",
        ("events/match" | "events/host_match", Refusal::NoOngoingMatch) => {
            "Must be in an ongoing match"
        }
        ("events/host_match", Refusal::NotHost) => "Must be the host of the lobby",
        (_, Refusal::Storage | Refusal::TooLarge) if command.starts_with("events/") => {
            "Error storing event"
        }
        (_, Refusal::NoUser) => "No user by that ID",
        _ => return refusal.to_string(),
    };
    words.to_owned()
}
