//! The answers to the calls that a studio's services make. The OpenAPI description comes from these
//! types. Programs depend on them, so a key is never removed or renamed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use muster_model::{
    self as model, ExternalPlayer, FeedChange, HostedSeat, LadderView, MatchId, Ranked, Timestamp,
};

#[derive(Serialize, JsonSchema)]
pub struct Player {
    /// The account's number, as in a room's messages.
    id: u32,
    /// The account's id on Angen.
    uuid: Uuid,
    name: String,
    /// The id given to `issue-token`. Null for any other account.
    external_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct IssuedToken {
    /// What `auth/login` takes.
    token: String,
    /// What `auth/renew` takes with it.
    renewal_code: String,
    expires_at: String,
    #[serde(flatten)]
    player: Player,
}

#[derive(Serialize, JsonSchema)]
pub struct Match {
    match_id: Uuid,
    /// Later matches have higher numbers.
    match_number: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Allocation {
    #[serde(flatten)]
    id: Match,
    queue: String,
    map: String,
    /// The region with the lowest worst ping. Null if the server has no regions.
    region: Option<String>,
    /// The queue's `settings`.
    settings: BTreeMap<String, String>,
    /// In the order of their seats.
    players: Vec<RosterEntry>,
    /// When the match will be called off, unless it has been given a server.
    expires_at: String,
}

#[derive(Serialize, JsonSchema)]
struct RosterEntry {
    #[serde(flatten)]
    player: Player,
    team: u8,
    /// A secret that only this player is told. Your game server can ask for it.
    ticket: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Event {
    /// Counts from 1, with no gap.
    number: i64,
    at: String,
    #[serde(flatten)]
    change: Change,
}

/// Later releases may add kinds, so pass over any that you do not know.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Change {
    /// A match has a result. A later result for the same match replaces it.
    Result {
        #[serde(flatten)]
        id: Match,
        ladder: Option<String>,
        map: Option<String>,
        /// `settled`, `ruled` or `disputed`.
        state: &'static str,
        /// `draw`, `none`, or teams from best to worst, such as `1,0`. Null if a dispute has
        /// withdrawn the result.
        outcome: Option<String>,
        players: Vec<Participant>,
    },
    /// A match that waited for a game server has not got one, and will not be played.
    CalledOff {
        #[serde(flatten)]
        id: Match,
    },
    /// A changed result or an import has been carried through the ladder, so any of its ratings may have changed.
    Rerating { ladder: String },
    /// A player is banned.
    Ban {
        player: Player,
        /// A time, or `forever`.
        until: String,
    },
    /// A ban has been lifted. One that runs out makes no event.
    Unban { player: Player },
    /// A player has reported another.
    Report {
        /// The number that `close-report` takes.
        report: u32,
        by: Player,
        about: Player,
        /// The game's code for the reason.
        reason: i32,
        /// Null once the report has been deleted.
        comment: Option<String>,
    },
}

#[derive(Serialize, JsonSchema)]
struct Participant {
    #[serde(flatten)]
    player: Player,
    team: Option<i32>,
    /// This and the next are null unless the result is rated.
    rating_before: Option<f64>,
    rating_after: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Ladder {
    name: String,
    system: &'static str,
    season: u32,
    /// How many players have a rank.
    ranked: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct LadderPage {
    ladder: String,
    season: u32,
    rows: Vec<LadderRow>,
}

#[derive(Serialize, JsonSchema)]
struct LadderRow {
    id: u32,
    name: String,
    #[serde(flatten)]
    standing: Standing,
}

#[derive(Serialize, JsonSchema)]
pub struct Rating {
    ladder: String,
    #[serde(flatten)]
    standing: Standing,
}

#[derive(Serialize, JsonSchema)]
struct Standing {
    /// Null during placement games.
    rank: Option<u32>,
    rating: f64,
    uncertainty: f64,
    peak: f64,
    wins: u32,
    losses: u32,
    draws: u32,
    /// Wins in a row, or losses if it is negative.
    streak: i32,
}

impl From<ExternalPlayer> for Player {
    fn from(ExternalPlayer { person, external_id }: ExternalPlayer) -> Self {
        Self { id: person.id.0, uuid: person.uuid, name: person.name.clone(), external_id }
    }
}

impl IssuedToken {
    pub fn new(owner: ExternalPlayer, token: &model::Token) -> Self {
        let [code, renewal_code] = [&token.code, &token.renewal].map(|one| one.text().to_owned());
        Self {
            token: code,
            renewal_code,
            expires_at: token.expires_at.to_string(),
            player: owner.into(),
        }
    }
}

impl From<MatchId> for Match {
    fn from(id: MatchId) -> Self {
        Self { match_id: id.0, match_number: id.number() }
    }
}

impl From<model::Allocation> for Allocation {
    fn from(model::Allocation { hosted, players, expires_at }: model::Allocation) -> Self {
        let entry = |(player, HostedSeat { team, ticket, .. }): (ExternalPlayer, _)| RosterEntry {
            player: player.into(),
            team,
            ticket: ticket.text().to_owned(),
        };
        Self {
            id: hosted.id.into(),
            queue: hosted.queue.name.to_string(),
            map: hosted.map.to_string(),
            region: hosted.region.as_deref().map(str::to_owned),
            settings: (*hosted.settings).clone(),
            players: players.into_iter().zip(hosted.seats).map(entry).collect(),
            expires_at: expires_at.to_string(),
        }
    }
}

impl From<model::FeedEvent> for Event {
    fn from(model::FeedEvent { number, at, change }: model::FeedEvent) -> Self {
        let change = match change {
            FeedChange::Result(model::FeedResult {
                match_id,
                ladder,
                map,
                state,
                outcome,
                players,
            }) => {
                let players = players.into_iter().map(Into::into).collect();
                Change::Result {
                    id: match_id.into(),
                    ladder,
                    map,
                    state: state.name(),
                    outcome,
                    players,
                }
            }
            FeedChange::CalledOff(id) => Change::CalledOff { id: id.into() },
            FeedChange::Rerating { ladder } => Change::Rerating { ladder },
            FeedChange::Ban { player, until } => {
                let until = if until == Timestamp::NEVER {
                    "forever".to_owned()
                } else {
                    until.to_string()
                };
                Change::Ban { player: player.into(), until }
            }
            FeedChange::Unban { player } => Change::Unban { player: player.into() },
            FeedChange::Report { number, by, about, reason, comment } => Change::Report {
                report: number,
                by: by.into(),
                about: about.into(),
                reason,
                comment,
            },
        };
        Self { number, at: at.to_string(), change }
    }
}

impl From<model::FeedParticipant> for Participant {
    fn from(model::FeedParticipant { player, team, ratings }: model::FeedParticipant) -> Self {
        let (rating_before, rating_after) = ratings.unzip();
        Self { player: player.into(), team, rating_before, rating_after }
    }
}

impl From<&LadderView> for Ladder {
    fn from(LadderView { name, formula, season, ranked_count, .. }: &LadderView) -> Self {
        Self {
            name: name.to_string(),
            system: formula.system.name(),
            season: *season,
            ranked: *ranked_count,
        }
    }
}

impl From<model::LadderPage> for LadderPage {
    fn from(model::LadderPage { ladder, season, rows }: model::LadderPage) -> Self {
        let row = |(person, ranked): &(model::Person, Ranked)| LadderRow {
            id: person.id.0,
            name: person.name.clone(),
            standing: ranked.into(),
        };
        Self { ladder: ladder.to_string(), season, rows: rows.iter().map(row).collect() }
    }
}

impl From<&(LadderView, Ranked)> for Rating {
    fn from((ladder, ranked): &(LadderView, Ranked)) -> Self {
        Self { ladder: ladder.name.to_string(), standing: ranked.into() }
    }
}

impl From<&Ranked> for Standing {
    fn from(&Ranked { rank, standing, .. }: &Ranked) -> Self {
        let model::Standing { rating, uncertainty, peak, wins, losses, draws, streak, .. } =
            standing;
        Self { rank, rating, uncertainty, peak, wins, losses, draws, streak }
    }
}
