//! `/game/automatch2/`

use super::{FAILED, NO_LIST, Route, constant, handled};
use crate::domain::{
    AdvertCommand, Automatch, Command, PeerRole, Poll, PreferenceEdit, QueueCommand, Reply, Wait,
};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::{AUTH_TOKEN, Peers, UNKNOWN};
use crate::protocols::rlink::row::{EMPTY, Each, NULL, record, row};
use crate::protocols::rlink::settings::RelayAddress;
use crate::protocols::rlink::visit::{Step, Viewer, Visit, answer, ask, order};

const REFUSED: &str =
    r#"[2,[],0,null,-1,"",-1,-1,-1,"0","0","-1",-1,"authtoken","0.0.0.0",0,0,0,"",[],null,0]"#;
const LISTS_MAX: usize = 64;

pub const ROUTES: &[Route] = &[
    handled("/game/automatch/getAutomatchMap", list_maps, NO_LIST),
    handled("/game/automatch2/getAutomatchMap", list_maps, NO_LIST),
    handled("/game/automatch2/polling", poll, REFUSED),
    handled(
        "/game/automatch2/stoppolling",
        |_, params| order(AdvertCommand::StopPolling { is_final: params.flag("commit") }),
        FAILED,
    ),
    constant("/game/automatch2/updateStatus", "[0,0]"),
];

fn list_maps(visit: &mut Visit, _: &Params) -> Option<Step> {
    let queues = visit.viewer.settings.queues.iter();
    let maps = queues.flat_map(|queue| queue.rules.maps.iter().map(move |map| (queue, map)));
    let rows = maps.zip(1..).map(|((queue, map), id)| {
        let shape = queue.rules.shape;
        row![
            id,
            map,
            shape.team_count,
            shape.team_count * shape.team_size,
            queue.match_type,
            NULL,
            NULL,
            ""
        ]
    });
    answer(row![0, Each(rows)])
}

fn poll(visit: &mut Visit, params: &Params) -> Option<Step> {
    let match_types = params.numbers("matchTypes")?.into_iter().take(LISTS_MAX);
    let queues =
        Vec::from_iter(match_types.map(|kind| Some(visit.viewer.settings.queue(kind)?.rules.id)));
    let choices = params.ids("raceInfoKey").into_iter().zip(params.users("raceInfoProfileID"));
    let races = choices.zip(params.numbers("raceInfoRaceID").unwrap_or_default());
    let races =
        races.filter_map(|((key, user), race)| Some(((*queues.get(key as usize)?)?, user, race)));
    // The ping to a region that does not answer may be anything.
    let pings =
        params.list("relayPingTimes").into_iter().map(|ping| ping.parse().unwrap_or(u16::MAX));
    let preferences = PreferenceEdit {
        version: Some(params.version()),
        vetoes: Some(params.list("vetoMaps").into_iter().take(LISTS_MAX).collect()),
        pings: Some(params.list("relayRegions").into_iter().zip(pings).take(LISTS_MAX).collect()),
    };
    let poll = Poll {
        races: races.collect(),
        queues: queues.into_iter().flatten().collect(),
        preferences,
    };
    ask(AdvertCommand::Poll(Box::new(poll)), |_, reply| {
        let Reply::Automatch(found) = reply else { return None };
        // Someone who has a match or a penalty is in no queue, and still gets an answer.
        let then = move |visit: &mut Visit, result| {
            let waits = if let Ok(Reply::Waits(waits)) = result { waits } else { Vec::new() };
            answer_poll(&visit.viewer, found.as_deref(), &waits)
        };
        Some(Step::Ask(Command::Queue(QueueCommand::ExplainWait), Box::new(then)))
    })
}

fn answer_poll(viewer: &Viewer, found: Option<&Automatch>, waits: &[Wait]) -> Option<Step> {
    let match_type = |id| viewer.settings.queue_by_id(id).map_or(UNKNOWN, |queue| queue.match_type);
    let mut waited =
        Vec::from_iter(waits.iter().map(|wait| (match_type(wait.queue.id), wait.waited.as_secs())));
    let estimate = waits
        .iter()
        .filter_map(|wait| Some(wait.waited + wait.estimate?))
        .min()
        .unwrap_or_default();
    let Some(found) = found else {
        let nowhere = RelayAddress { host: "0.0.0.0".to_owned(), ..RelayAddress::default() };
        return answer(Polling(&waited, estimate.as_millis(), None, &nowhere));
    };
    let kind = match_type(found.queue.id);
    if waited.is_empty() {
        waited.push((kind, 0));
    }
    answer(Polling(
        &waited,
        estimate.as_millis(),
        Some((found, kind, found.role_of(viewer.user)?)),
        &viewer.relay_at(&found.site()),
    ))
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
        found.map_or(UNKNOWN, |(.., own)| own.race),
        found.map_or(UNKNOWN, |(.., own)| own.team),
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
