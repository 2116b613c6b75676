//! Turns an Angen command into a command for the world.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::time::Duration;

use uuid::Uuid;

use super::commands::{self, Outcome, QueueName, Request};
use super::config::AngenConfig;
use super::types::queue_id;
use muster_model::{
    AccountCommand, Capabilities, ChatCommand, ClientInfo, Command, Consent, Credential,
    EventSource, Game, JsonObject, JudgeCommand, LobbyCommand, LobbyEdit, LobbyFilter, LobbyId,
    LobbySettings, MatchId, MatchKey, MatchOutcome, MatchResult, Origin, PartyCommand, PartyId,
    Password, PreferenceEdit, QueueCommand, QueueId, QueueKey, RatingCommand, RecoveryCommand,
    Refusal, RelationAction, Secret, SlotEdit, StaffCommand, StatusEdit, TelemetryEvent, UserId,
    UserKey,
};

const LIMIT_DEFAULT: i64 = 50;

pub enum Order {
    Ask(Command),
    /// The reply must be filtered before it is sent.
    AskAndFilter(Command, ReplyFilter),
    Fail(String),
    Pong,
    ListNodes,
    Disconnect,
}

#[derive(Debug)]
pub enum ReplyFilter {
    Users { name: Option<String>, limit: usize },
    SettingKeys(BTreeSet<String>),
}

/// Text that is not a UUID becomes the nil UUID, which names nothing.
fn uuid(text: &str) -> Uuid {
    text.parse().unwrap_or_default()
}

fn user(text: &str) -> UserKey {
    UserKey::Uuid(uuid(text))
}

fn queue(name: QueueName) -> QueueKey {
    match name {
        QueueName::Number(number) => QueueKey::Id(QueueId(number)),
        QueueName::Text(text) => {
            let id = queue_id(uuid(&text)).or(text.parse().ok().map(QueueId));
            id.map_or(QueueKey::Name(text), QueueKey::Id)
        }
    }
}

/// Text that is not an outcome becomes an empty ranking, which the world refuses.
fn outcome(given: Outcome) -> MatchOutcome {
    match given {
        Outcome::Winner(team) => MatchOutcome::Ranking(vec![team]),
        Outcome::Text(text) => text.parse().unwrap_or(MatchOutcome::Ranking(Vec::new())),
    }
}

fn limit(given: Option<i64>) -> usize {
    given.unwrap_or(LIMIT_DEFAULT).try_into().unwrap_or(0)
}

pub fn translate(
    request: Request,
    caller: Option<UserId>,
    is_over_tls: bool,
    config: &AngenConfig,
) -> Order {
    let plain = |text: String| Password::from_plain(&text);
    let log_in = |credential, name, machine, consent| {
        // A listener without TLS is on loopback or behind a proxy, unless the operator chose otherwise.
        let capabilities = Capabilities {
            enters_rooms: true,
            is_private: true,
            is_listed: true,
            lists_everyone: false,
        };
        let grace = config.grace_seconds.duration();
        let client = ClientInfo {
            name,
            game: Game::Angen,
            machine,
            capabilities,
            is_exclusive: false,
            grace,
        };
        Command::LogIn { credential, client, consent }
    };
    let staff = |command, reason: Option<String>| Command::Staff {
        command,
        reason: reason.unwrap_or_default(),
        is_over_tls,
    };
    let length =
        |minutes: Option<NonZeroU32>| minutes.map(|count| Duration::from_mins(count.get().into()));
    let event = |name, details, source| Command::Record(TelemetryEvent { name, details, source });
    Order::Ask(match request {
        Request::Ping(_) => return Order::Pong,
        Request::Nodes(_) => return Order::ListNodes,
        Request::IntegrationData(_) => return Order::Fail("Integration not active".to_owned()),
        Request::Disconnect(_) => return Order::Disconnect,

        Request::Register(commands::Register { name, password, email }) => {
            Command::Register { name, email: Some(email), password: plain(password) }
        }
        Request::GetToken(body) => {
            let key = body.email.map(UserKey::Email).or(body.id.as_deref().map(user));
            let user = key.or(body.name.map(UserKey::Name)).unwrap_or(user(""));
            Command::IssueToken { user, password: plain(body.password), agent: body.user_agent }
        }
        Request::LogIn(body) => {
            let machine = body.machine_id.and_then(|id| Origin::of_machine(&id).ok());
            let consent =
                (body.accepts_terms == Some(true)).then_some(Consent { email_code: None });
            log_in(Credential::Token(Secret::new(body.token)), body.user_agent, machine, consent)
        }
        Request::Renew(body) => Command::RenewToken {
            code: Secret::new(body.identifier_code),
            renewal: Secret::new(body.renewal_code),
        },
        Request::LoadTestLogIn(_) if !config.load_test_logins => {
            return Order::Fail("Not enabled".to_owned());
        }
        Request::LoadTestLogIn(body) => {
            log_in(Credential::NameOnly(body.name), "enfys".to_owned(), None, None)
        }
        Request::UpdateAccount(commands::UpdateAccount { password, name, email }) => {
            Command::Account(AccountCommand::Update {
                password: Some(plain(password)),
                name,
                email,
            })
        }
        Request::ChangePassword(body) => Command::Account(AccountCommand::ChangePassword {
            current: plain(body.current_password),
            new: plain(body.new_password),
            keeps_own_connection: false,
        }),
        Request::GetTerms(_) => Command::Recovery(RecoveryCommand::GetTerms),
        Request::RequestReset(body) => {
            Command::Recovery(RecoveryCommand::RequestReset { email: body.email })
        }
        Request::ResetPassword(body) => Command::Recovery(RecoveryCommand::Reset {
            user: body
                .email
                .map(UserKey::Email)
                .or(body.name.map(UserKey::Name))
                .unwrap_or(user("")),
            code: Secret::new(body.code),
            password: Some(plain(body.new_password)),
        }),
        Request::VerifyEmail(body) => {
            Command::Recovery(RecoveryCommand::VerifyEmail(Secret::new(body.code)))
        }
        Request::ResendVerification(commands::ResendVerification { token, email }) => {
            let credential = Credential::Token(Secret::new(token));
            Command::Recovery(RecoveryCommand::ResendVerification { credential, email })
        }
        Request::RevokeTokens(_) => Command::Account(AccountCommand::RevokeTokens),
        Request::UserQuery(_) if caller.is_none() => {
            return Order::Fail(Refusal::NotLoggedIn.to_string());
        }
        Request::UserQuery(body) => return query_users(body),
        Request::GetSettings(commands::GetSettings { keys: None }) => {
            Command::Account(AccountCommand::GetSettings)
        }
        Request::GetSettings(commands::GetSettings { keys: Some(keys) }) => {
            let filter = ReplyFilter::SettingKeys(keys.into_iter().collect());
            return Order::AskAndFilter(Command::Account(AccountCommand::GetSettings), filter);
        }
        Request::PutSettings(body) => {
            Command::Account(AccountCommand::MergeSettings(body.settings))
        }

        Request::WhoAmI(_) => Command::WhoAmI,
        Request::UpdateClient(commands::UpdateClient { afk, in_game, ready, sync }) => {
            let edit =
                StatusEdit { is_away: afk, is_in_game: in_game, is_ready: ready, downloads: sync };
            Command::SetStatus(edit)
        }

        Request::OpenLobby(commands::OpenLobby { name }) => {
            let settings =
                LobbySettings { name, is_public: true, is_rated: true, ..LobbySettings::default() };
            Command::Lobby(LobbyCommand::Open(Box::new(settings)))
        }
        Request::ChangeLobby(body) => {
            Command::Lobby(LobbyCommand::Edit(Box::new(lobby_edit(body))))
        }
        Request::CloseLobby(_) => Command::Lobby(LobbyCommand::Close),
        Request::StartMatch(_) => Command::Lobby(LobbyCommand::StartMatch),
        Request::EndMatch(commands::EndMatch { winning_team, ended_normally, players }) => {
            let leavers = players.entries().into_iter().filter_map(|(id, about)| {
                let about: JsonObject = serde_json::from_str(about.get()).ok()?;
                Some((id.parse().ok()?, about.get("left_after_seconds")?))
            });
            let result = MatchResult { winning_team, ended_normally, leavers: leavers.collect() };
            Command::Lobby(LobbyCommand::EndMatch(result))
        }
        Request::QueryLobbies(body) => Command::Lobby(LobbyCommand::Query {
            filter: Box::new(lobby_filter(body.filters)),
            limit: limit(body.limit),
        }),
        Request::JoinLobby(body) => {
            let (id, password) = (LobbyId(uuid(&body.id)), body.password.map(Secret::new));
            let number = id.number();
            Command::Lobby(LobbyCommand::Join { number, id: Some(id), password, secret: None })
        }
        Request::GetLobby(_) => Command::Lobby(LobbyCommand::Describe),
        Request::LeaveLobby(_) => Command::Lobby(LobbyCommand::Leave),
        Request::UpdateSlot(body) => Command::Lobby(LobbyCommand::SetOwnSlot(SlotEdit {
            is_player: body.player,
            number: body.player_number,
            team: body.team_number,
            colour: body.player_colour,
            ..SlotEdit::default()
        })),

        Request::SayInLobby(commands::SayInLobby { content: text }) => {
            Command::Chat(ChatCommand::SayInLobby { text, is_action: false, only_to: None })
        }
        Request::SayTo(commands::SayTo { to_id, content: text }) => {
            Command::Chat(ChatCommand::SayTo { user: user(&to_id), text, is_action: false })
        }
        Request::SayInRoom(commands::SayInRoom { room, content: text }) => {
            Command::Chat(ChatCommand::SayInRoom { room, text, is_action: false })
        }
        Request::SayInParty(body) => Command::Chat(ChatCommand::SayInParty { text: body.content }),
        Request::ListRooms(_) => Command::Chat(ChatCommand::ListRooms),
        Request::JoinRoom(body) => Command::Chat(ChatCommand::JoinRoom(body.room)),
        Request::LeaveRoom(body) => Command::Chat(ChatCommand::LeaveRoom(body.room)),
        Request::SetTopic(commands::SetTopic { room, topic }) => {
            Command::Chat(ChatCommand::SetTopic { room, topic })
        }
        Request::KickFromRoom(body) => {
            Command::Chat(ChatCommand::KickFromRoom { room: body.room, user: user(&body.user_id) })
        }

        Request::Complain(body) => {
            Command::Complain { about: user(&body.user_id), reason: 0, comment: body.comment }
        }
        Request::LookUp(body) => staff(StaffCommand::LookUp(user(&body.user_id)), None),
        Request::KickUser(body) => staff(StaffCommand::Kick(user(&body.user_id)), body.reason),
        Request::Mute(body) => {
            staff(StaffCommand::Mute(user(&body.user_id), length(body.minutes)), body.reason)
        }
        Request::Unmute(body) => {
            staff(StaffCommand::Mute(user(&body.user_id), Some(Duration::ZERO)), body.reason)
        }
        Request::Ban(body) => {
            staff(StaffCommand::Ban(user(&body.user_id), length(body.minutes)), body.reason)
        }
        Request::Unban(body) => {
            staff(StaffCommand::Ban(user(&body.user_id), Some(Duration::ZERO)), body.reason)
        }

        Request::AnonymousEvent(body) => {
            event(body.event, body.details, EventSource::Anonymous(body.hash_id))
        }
        Request::ClientEvent(body) => event(body.event, body.details, EventSource::Client),
        Request::MatchEvent(body) => {
            let source = EventSource::Match { seconds: body.game_seconds, about: None };
            event(body.event, body.details, source)
        }
        Request::HostMatchEvent(body) => {
            let (seconds, about) = (body.game_seconds, Some(user(&body.user_id)));
            event(body.event, body.details, EventSource::Match { seconds, about })
        }

        Request::ListQueues(_) => Command::Queue(QueueCommand::List),
        Request::GetQueue(body) => Command::Queue(QueueCommand::Describe(queue(body.queue_id))),
        Request::JoinQueue(body) => Command::Queue(QueueCommand::Join(queue(body.queue_id))),
        Request::LeaveQueue(body) => Command::Queue(QueueCommand::Leave(body.queue_id.map(queue))),
        Request::AcceptMatch(_) => Command::Queue(QueueCommand::Accept),
        Request::DeclineMatch(_) => Command::Queue(QueueCommand::Decline),
        Request::RejoinMatch(_) => Command::Queue(QueueCommand::Rejoin),
        Request::SetPreferences(commands::SetPreferences { game_version, vetoes, pings }) => {
            let edit =
                PreferenceEdit { version: game_version, vetoes, pings: pings.map(Vec::from_iter) };
            Command::Queue(QueueCommand::SetPreferences(edit))
        }
        Request::ExplainWait(_) => Command::Queue(QueueCommand::ExplainWait),
        Request::GetHints(body) => Command::Queue(QueueCommand::Hints { watch: body.watch }),
        Request::GetChallenge(body) => {
            Command::Queue(QueueCommand::DescribeChallenge(queue(body.queue_id)))
        }

        Request::GetRatings(body) => {
            let key = body.user_id.as_deref().map(user).or(caller.map(UserKey::Id));
            Command::Rating(RatingCommand::Ratings(key.unwrap_or(user(""))))
        }
        Request::ListLadders(_) => Command::Rating(RatingCommand::ListLadders),
        Request::GetLadder(body) => Command::Rating(RatingCommand::Page {
            ladder: body.ladder,
            season: body.season,
            skipped: body.start.unwrap_or(1).saturating_sub(1) as usize,
            count: limit(body.limit),
        }),
        Request::Report(body) => {
            Command::Report(MatchKey::Id(MatchId(body.match_id)), outcome(body.outcome).into())
        }
        Request::ListResults(_) => Command::ListResults,
        Request::ListDisputes(body) => {
            let after = MatchId(body.after.unwrap_or_default()).number();
            Command::Judge(JudgeCommand::ListDisputes { after })
        }
        Request::Rule(body) => Command::Judge(JudgeCommand::Rule(
            MatchKey::Id(MatchId(body.match_id)),
            outcome(body.outcome),
        )),
        Request::VoidPlayer(body) => {
            Command::Judge(JudgeCommand::VoidMatchesOf(user(&body.user_id)))
        }

        Request::CreateParty(_) => Command::Party(PartyCommand::Create),
        Request::Invite(body) => Command::Party(PartyCommand::Invite(user(&body.user_id))),
        Request::CancelInvite(body) => {
            Command::Party(PartyCommand::CancelInvitation(user(&body.user_id)))
        }
        Request::Kick(body) => Command::Party(PartyCommand::Kick(user(&body.user_id))),
        Request::AcceptInvite(body) => {
            Command::Party(PartyCommand::Accept(PartyId(uuid(&body.party_id))))
        }
        Request::DeclineInvite(body) => {
            Command::Party(PartyCommand::Decline(PartyId(uuid(&body.party_id))))
        }
        Request::LeaveParty(_) => Command::Party(PartyCommand::Leave),

        Request::RequestFriend(body) => {
            Command::Relate(user(&body.user_id), RelationAction::Request)
        }
        Request::AcceptFriend(body) => Command::Relate(user(&body.user_id), RelationAction::Accept),
        Request::RejectFriend(body) => {
            Command::Relate(user(&body.user_id), RelationAction::Decline)
        }
        Request::RemoveFriend(body) => {
            Command::Relate(user(&body.user_id), RelationAction::Unfriend)
        }
        Request::Ignore(body) => Command::Relate(user(&body.user_id), RelationAction::Ignore),
        Request::Unignore(body) => Command::Relate(user(&body.user_id), RelationAction::Unignore),
        Request::ListRelationships(_) => Command::ListRelationships,
    })
}

fn query_users(query: commands::UserQuery) -> Order {
    let commands::UserFilters { id, name } = query.filters;
    let keys = match (id, &name) {
        (Some(ids), _) => {
            let mut seen = std::collections::HashSet::new();
            ids.iter().map(|id| uuid(id)).filter(|&id| seen.insert(id)).map(UserKey::Uuid).collect()
        }
        (None, Some(name)) => vec![UserKey::Name(name.clone())],
        (None, None) => return Order::Fail("Must provide at least 1 filter".to_owned()),
    };
    let filter = ReplyFilter::Users { name, limit: limit(query.limit) };
    Order::AskAndFilter(Command::Account(AccountCommand::FindPeople(keys)), filter)
}

fn lobby_edit(body: commands::ChangeLobby) -> LobbyEdit {
    LobbyEdit {
        name: body.name,
        tags: body.tags,
        host_data: body.host_data,
        options: body.settings,
        password: body.password.map(|text| text.filter(|text| !text.is_empty()).map(Secret::new)),
        is_locked: body.locked,
        is_public: body.public,
        is_rated: body.rated,
        match_type: body.match_type,
        game_name: body.game_name,
        game_version: body.game_version,
        ..LobbyEdit::default()
    }
}

fn lobby_filter(filters: commands::LobbyFilters) -> LobbyFilter {
    LobbyFilter {
        is_playing: filters.match_ongoing,
        has_password: filters.passworded,
        is_locked: filters.locked,
        is_public: filters.public,
        is_rated: filters.rated,
        game_name: filters.game_name,
        game_version: filters.game_version,
        match_types: filters.match_type,
        all_tags: filters.require_all_tags,
        any_tags: filters.require_any_tags,
        no_tags: filters.exclude_tags,
        players_min: filters.min_player_count,
        players_max: filters.max_player_count,
    }
}
