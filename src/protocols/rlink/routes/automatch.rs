//! The routes under `/game/automatch2/`, which join, poll and leave queues.

use super::{FAILED, NO_LIST, Route, constant, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::{AUTH_TOKEN, Peers, UNKNOWN};
use crate::protocols::rlink::route_context::{
    Recipient, RouteContext, Step, answer, ask, fixed, order,
};
use crate::protocols::rlink::row::{EMPTY, Each, NULL, record, row};
use crate::protocols::rlink::settings::{QueueEntry, RelayAddress, RlinkSettings};
use muster_model::{
    AdvertCommand, Automatch, Command, PeerRole, Poll, PollAnswer, PreferenceEdit, QueueCommand,
    QueueId, Reply, UserId, Wait,
};

const REFUSED: &str =
    r#"[2,[],0,null,-1,"",-1,-1,-1,"0","0","-1",-1,"authtoken","0.0.0.0",0,0,0,"",[],null,0]"#;
const LISTS_MAX: usize = 64;
/// Enough for a party of four in each match type.
const RACE_ROWS_MAX: usize = 4 * LISTS_MAX;

pub const ROUTES: &[Route] = &[
    handled("/game/automatch/getAutomatchMap", NO_LIST, list_maps),
    handled("/game/automatch2/getAutomatchMap", NO_LIST, list_maps),
    handled("/game/automatch2/polling", REFUSED, poll),
    handled("/game/automatch2/stoppolling", FAILED, |_, params| {
        order(AdvertCommand::StopPolling { is_final: params.flag("commit") })
    }),
    constant("/game/automatch2/updateStatus", "[0,0]"),
];

fn list_maps(ctx: &mut RouteContext, _: &Params) -> Option<Step> {
    let RlinkSettings { queues, catalogues, has_configured_queues, .. } = ctx.recipient.settings;
    if let Some(listed) = catalogues.map_list.as_deref().filter(|_| !has_configured_queues) {
        return fixed(listed);
    }
    let maps = queues.iter().flat_map(|queue| queue.rules.maps.iter().map(move |map| (queue, map)));
    let rows = maps.zip(1..).map(|((queue, map), id)| {
        let shape = queue.rules.shape;
        let player_count = shape.team_count * shape.team_size;
        row![id, map, shape.team_count, player_count, queue.match_type, NULL, NULL, ""]
    });
    answer(row![0, Each(rows)])
}

/// For each entry of `matchTypes`, the queues that it stands for.
type Searches<'a> = Vec<(i32, Vec<&'a QueueEntry>)>;

fn poll(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let (settings, match_types) = (ctx.recipient.settings, params.numbers("matchTypes")?);
    let search = |kind| (kind, settings.queues_of(kind));
    let searches: Searches = match_types.into_iter().take(LISTS_MAX).map(search).collect();
    let queues = searches.iter().flat_map(|search| &search.1);
    // The ping to a region that does not answer may be anything.
    let pings =
        params.list("relayPingTimes").into_iter().map(|ping| ping.parse().unwrap_or(u16::MAX));
    let preferences = PreferenceEdit {
        version: Some(params.version()),
        vetoes: Some(vetoes(params, queues.clone().next()?)),
        pings: Some(params.list("relayRegions").into_iter().zip(pings).take(LISTS_MAX).collect()),
    };
    let checked = party(params).and_then(|party| Ok((party, races(settings, params, &searches)?)));
    let complain = |problem: &&str| {
        *ctx.remark = Some(format!("refused a poll of profile {}: {problem}", ctx.recipient.user))
    };
    let (party, races) = checked.inspect_err(complain).ok()?;
    let poll =
        Poll { queues: queues.map(|queue| queue.rules.id).collect(), preferences, party, races };
    ask(AdvertCommand::Poll(Box::new(poll)), |_, reply| {
        let Reply::Automatch(polled) = reply else { return None };
        // Someone who has a match or a penalty is in no queue, and still gets an answer.
        let then = move |ctx: &mut RouteContext, result| {
            let waits = if let Ok(Reply::Waits(waits)) = result { waits } else { Vec::new() };
            answer_poll(&ctx.recipient, &polled, &waits)
        };
        Some(Step::Ask(Command::Queue(QueueCommand::ExplainWait), Box::new(then)))
    })
}

fn party(params: &Params) -> Result<Option<u32>, &'static str> {
    match params.get("partySessionID") {
        None | Some("" | "-1") => Ok(None),
        Some(id) => id.parse().map(Some).or(Err("partySessionID is neither -1 nor an id")),
    }
}

/// Reads three parallel lists. A key is an index into `matchTypes`, or else one of its values.
fn races(
    settings: &RlinkSettings,
    params: &Params,
    searches: &Searches,
) -> Result<Vec<(QueueId, UserId, i32)>, &'static str> {
    let is_known = |&race: &i32| race == UNKNOWN || settings.catalogues.has_race(race);
    let races = params.numbers("raceInfoRaceID").filter(|races| races.iter().all(is_known));
    let races = races.ok_or("raceInfoRaceID has an unknown civilisation")?;
    let choices = params.ids("raceInfoKey").into_iter().zip(params.users("raceInfoProfileID"));
    let rows = choices.zip(races).take(RACE_ROWS_MAX).filter_map(|((key, user), race)| {
        let by_value = || searches.iter().find(|search| search.0 as u32 == key);
        let queues = &searches.get(key as usize).or_else(by_value)?.1;
        Some(queues.iter().map(move |queue| (queue.rules.id, user, race)))
    });
    Ok(rows.flatten().collect())
}

/// Prefers the maps' names, since the keys are ambiguous: they may be indices into `matchTypes`.
fn vetoes(params: &Params, queue: &QueueEntry) -> Vec<String> {
    let mut names = params.list("vetoMaps");
    if names.is_empty() {
        let map_of = |key: usize| Some(queue.rules.maps.get(key)?.to_string());
        let keys = params.list("vetoMapKey").into_iter().filter_map(|key| key.parse().ok());
        names.extend(keys.take(LISTS_MAX).filter_map(map_of));
    }
    names.truncate(LISTS_MAX);
    names
}

fn answer_poll(recipient: &Recipient, polled: &PollAnswer, waits: &[Wait]) -> Option<Step> {
    let match_type =
        |id| recipient.settings.queue_by_id(id).map_or(UNKNOWN, |queue| queue.match_type);
    let mut waited =
        Vec::from_iter(waits.iter().map(|wait| (match_type(wait.queue.id), wait.waited.as_secs())));
    // A match type that is searched under both its meanings is shown as its alias alone.
    for &(alias, target) in &recipient.settings.aliases {
        if waited.iter().any(|row| row.0 == target) {
            waited.retain(|row| row.0 == target || row.0 != alias);
        }
    }
    let totals = waits.iter().filter_map(|wait| Some(wait.waited + wait.estimate?));
    let estimate = totals.min().unwrap_or_default();
    let Some(found) = polled.found.as_deref() else {
        let nowhere = RelayAddress { host: "0.0.0.0".to_owned(), ..RelayAddress::default() };
        return answer(Polling(&waited, estimate.as_millis(), None, &nowhere));
    };
    let kind = match_type(found.queue.id);
    if waited.is_empty() {
        waited.push((kind, polled.waited.as_secs()));
    }
    let (role, relay) = (found.role_of(recipient.user)?, recipient.relay_at(&found.site()));
    answer(Polling(&waited, estimate.as_millis(), Some((found, kind, role)), &relay))
}

record! {
    /// `waited` holds match types with seconds. A match comes with its type and the receiver's role.
    Polling(waited: &'a [(i32, u64)], estimate_millis: u128, found: Option<(&'a Automatch, i32, PeerRole)>, relay: &'a RelayAddress) => row![
        0,
        Each(waited.iter().map(|(kind, seconds)| row![kind.to_string(), seconds, [[0, 1]], "0"])),
        estimate_millis as u64,
        NULL,
        found.map_or(UNKNOWN, |(game, ..)| game.host().0 as i32),
        found.map_or("", |(game, ..)| &*game.map),
        found.map_or(UNKNOWN, |(.., role)| role.race),
        found.map_or(UNKNOWN, |(.., role)| role.team),
        found.map_or(UNKNOWN, |_| 0),
        found.map_or(0, |(game, ..)| game.team_count).to_string(),
        found.map_or(0, |(game, ..)| game.team_size()).to_string(),
        found.map_or(UNKNOWN, |(_, kind, _)| kind).to_string(),
        found.map_or(UNKNOWN, |(game, ..)| game.id.number() as i32),
        AUTH_TOKEN,
        &relay.host,
        relay.ports[0],
        relay.ports[1],
        relay.ports[2],
        &relay.region,
        when found.is_some() => found.map(|(game, ..)| Peers(&game.peers, game.id.number(), &relay.host)),
        when found.is_none() => EMPTY,
        found.map(|_| ""),
        found.map_or(0, |_| 225),
    ]
}
