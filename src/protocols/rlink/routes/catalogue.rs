//! The routes that list ladders, match types and regions.

use serde_json::Value;

use super::{Route, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::route_context::{RouteContext, Step, answer};
use crate::protocols::rlink::row::{EMPTY, Each, NULL, record, row};
use crate::protocols::rlink::settings::{QueueEntry, RlinkSettings};

pub const REGIONS: [&str; 8] = [
    "Europe",
    "Middle East",
    "Asia",
    "North America",
    "South America",
    "Oceania",
    "Africa",
    "Unknown",
];

/// The server's own queues and ladders are added to the first three lists of the operator's
/// catalogue. This is the field that identifies a row in each.
const ROW_KEYS: [usize; 3] = [1, 0, 0];

pub const ROUTES: &[Route] = &[handled(
    "/game/Leaderboard/getAvailableLeaderboards",
    "[2,[],[],[],[],[],[],[],[],[]]",
    list,
)];

pub struct MatchType {
    pub id: i32,
    pub name: String,
    shape: [u8; 2],
    weight: f64,
    kind: u8,
    category: &'static str,
}

pub fn match_types(settings: &RlinkSettings) -> Vec<MatchType> {
    let unqueued = [(0, "CUSTOM", 1), (1, "PARTY", 0)].map(|(id, name, kind)| MatchType {
        id,
        name: name.to_owned(),
        shape: [0, 0],
        weight: kind.into(),
        kind,
        category: "multiplayer_custom",
    });
    let queued = settings.queues.iter().map(|QueueEntry { match_type, rules }| MatchType {
        id: *match_type,
        name: rules.name.to_string(),
        shape: [rules.shape.team_size, rules.shape.team_count],
        weight: 1.0,
        kind: 2,
        category: rules.ladder.as_ref().map_or("multiplayer_quickplay", |_| "multiplayer_ranked"),
    });
    unqueued.into_iter().chain(queued).collect()
}

/// Returns the ladder and the match type of each rated queue.
pub fn ladder_map(settings: &RlinkSettings) -> impl Iterator<Item = (i32, i32)> + Clone {
    let ladder_of = |queue: &QueueEntry| settings.ladder_id(queue.rules.ladder.as_deref());
    let pairs = settings.queues.iter().map(move |queue| (ladder_of(queue), queue.match_type));
    pairs.filter(|&(ladder, _)| ladder != 0)
}

fn list(ctx: &mut RouteContext, _: &Params) -> Option<Step> {
    let settings = ctx.recipient.settings;
    let Some(listed) = &settings.catalogues.leaderboard_lists else {
        return answer(Catalogue(settings));
    };
    let served = serde_json::to_value(Catalogue(settings)).ok()?;
    let lists = listed.iter().enumerate().map(|(index, rows)| {
        let key = ROW_KEYS.get(index).copied();
        let is_missing = move |added: &&Value| {
            key.is_some_and(|key| rows.iter().all(|row| row[key] != added[key]))
        };
        let own = served[index + 1].as_array().into_iter().flatten();
        rows.iter().chain(own.filter(is_missing)).cloned().collect()
    });
    answer(Value::from_iter(std::iter::once(Value::from(0)).chain(lists)))
}

record! {
    /// Civilisations and avatar counters are the publisher's data, which only the operator can supply.
    Catalogue(settings: &'a RlinkSettings) => row![
        0,
        Each(ladder_map(settings).map(|(ladder, kind)| [ladder, kind, 1, -1, -1])),
        Each(settings.ladders.iter().map(|ladder| row![ladder.id, &ladder.name, 1])),
        Each(match_types(settings).iter().map(|one| {
            row![one.id, &one.name, one.shape[0], one.shape[1], NULL, one.weight, one.kind, "", one.category, 1]
        })),
        EMPTY,
        EMPTY,
        Each((0..).zip(REGIONS).map(|(id, name)| row![id, name, NULL])),
        EMPTY,
        EMPTY,
        EMPTY,
    ]
}
