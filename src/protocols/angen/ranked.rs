//! The objects of queues, results and ladders.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::types::{User, queue_uuid};
use muster_model::{Case, LadderView, Person, QueueView, Ranked};

#[derive(Serialize, JsonSchema)]
pub struct Queue {
    id: Uuid,
    name: String,
    team_size: u8,
    team_count: u8,
    player_count: u32,
    mean_wait_seconds: u64,
    #[serde(rename = "joined?")]
    joined: bool,
    #[serde(rename = "winner_stays?")]
    winner_stays: bool,
    /// Null if its matches are not rated.
    ladder: Option<String>,
    maps: Vec<String>,
    regions: Vec<String>,
    settings: BTreeMap<String, String>,
    /// As in the server's configuration.
    conditions: serde_json::Value,
}

#[derive(Serialize, JsonSchema)]
pub struct Wait {
    queue_id: Uuid,
    waited_seconds: u64,
    reason: &'static str,
    /// The reason, for the player to read.
    explanation: String,
    /// How much longer. Null if there is nothing to go by.
    estimate_seconds: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Challenger {
    user: User,
    win_streak: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Ladder {
    name: String,
    system: &'static str,
    season: u32,
    placement_games: u32,
    ranked_count: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Standing {
    season: u32,
    /// Null during placement games.
    rank: Option<u32>,
    rating: f64,
    uncertainty: f64,
    peak: f64,
    matches: u32,
    wins: u32,
    losses: u32,
    draws: u32,
    /// Wins in a row, or losses if it is negative.
    streak: i32,
    best_streak: i32,
}

#[derive(Serialize, JsonSchema)]
pub struct Rating {
    /// The ladder's name.
    r#type: String,
    #[serde(flatten)]
    standing: Standing,
}

#[derive(Serialize, JsonSchema)]
pub struct LadderRow {
    user: User,
    #[serde(flatten)]
    standing: Standing,
}

#[derive(Serialize, JsonSchema)]
pub struct MatchResult {
    match_id: Uuid,
    /// `claimed`, `settled`, `disputed` or `ruled`.
    state: &'static str,
    /// `draw`, `none`, or teams from best to worst, such as `2,0`. Null in a dispute.
    outcome: Option<String>,
    ladder: Option<String>,
    players: Vec<Participant>,
    reports: Vec<Report>,
    /// The ids of its recordings, once they are finished.
    replays: Vec<Uuid>,
}

#[derive(Serialize, JsonSchema)]
struct Participant {
    user: User,
    team: Option<i32>,
    /// This and the next are null unless the match is rated.
    rating_before: Option<f64>,
    rating_after: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct Report {
    user_id: Uuid,
    outcome: String,
}

impl From<&QueueView> for Queue {
    fn from(view: &QueueView) -> Self {
        Self {
            id: queue_uuid(view.queue.id),
            name: view.queue.name.to_string(),
            team_size: view.team_size,
            team_count: view.team_count,
            player_count: view.players,
            mean_wait_seconds: view.mean_wait.as_secs(),
            joined: view.is_joined,
            winner_stays: view.winner_stays,
            ladder: view.ladder.as_deref().map(str::to_owned),
            maps: view.maps.iter().map(|map| map.to_string()).collect(),
            regions: view.regions.iter().map(|region| region.to_string()).collect(),
            settings: (*view.settings).clone(),
            conditions: serde_json::json!(view.conditions),
        }
    }
}

impl From<&muster_model::Wait> for Wait {
    fn from(wait: &muster_model::Wait) -> Self {
        Self {
            queue_id: queue_uuid(wait.queue.id),
            waited_seconds: wait.waited.as_secs(),
            reason: wait.reason.code(),
            explanation: wait.reason.to_string(),
            estimate_seconds: wait.estimate_seconds(),
        }
    }
}

impl From<&(Person, u32)> for Challenger {
    fn from((person, win_streak): &(Person, u32)) -> Self {
        Self { user: (&**person).into(), win_streak: *win_streak }
    }
}

impl From<&LadderView> for Ladder {
    fn from(ladder: &LadderView) -> Self {
        Self {
            name: ladder.name.to_string(),
            system: ladder.formula.system.name(),
            season: ladder.season,
            placement_games: ladder.formula.placement_games,
            ranked_count: ladder.ranked_count,
        }
    }
}

impl From<&Ranked> for Standing {
    fn from(&Ranked { standing, rank, .. }: &Ranked) -> Self {
        Self {
            season: standing.season,
            rank,
            rating: standing.rating,
            uncertainty: standing.uncertainty,
            peak: standing.peak,
            matches: standing.games(),
            wins: standing.wins,
            losses: standing.losses,
            draws: standing.draws,
            streak: standing.streak,
            best_streak: standing.best_streak,
        }
    }
}

impl From<&(LadderView, Ranked)> for Rating {
    fn from((ladder, row): &(LadderView, Ranked)) -> Self {
        Self { r#type: ladder.name.to_string(), standing: row.into() }
    }
}

impl From<&(Person, Ranked)> for LadderRow {
    fn from((person, row): &(Person, Ranked)) -> Self {
        Self { user: (&**person).into(), standing: row.into() }
    }
}

impl From<&Case> for MatchResult {
    fn from(case: &Case) -> Self {
        let players = case.players.iter().map(|player| {
            let (rating_before, rating_after) = player.ratings().unzip();
            let user = (&*player.person).into();
            Participant { user, team: player.team, rating_before, rating_after }
        });
        let reports = case.reports.iter();
        Self {
            match_id: case.match_id.0,
            state: case.state.name(),
            outcome: case.outcome.as_ref().map(ToString::to_string),
            ladder: case.ladder.as_deref().map(str::to_owned),
            players: players.collect(),
            replays: case.replays.clone(),
            reports: reports
                .map(|one| Report { user_id: one.by.uuid, outcome: one.outcome.to_string() })
                .collect(),
        }
    }
}
