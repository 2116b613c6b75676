//! The routes under `/game/advertisement/`, which host, find and join lobbies.

use super::{FAILED, NO_LIST, NO_LISTS, Route, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::{
    AUTH_TOKEN, Advertisement, Peer, PeerLists, Peers, ProfileInfo, UNKNOWN, peer_url, xbox_session,
};
use crate::protocols::rlink::route_context::{Recipient, RouteContext, Step, answer, ask, order};
use crate::protocols::rlink::row::{Each, NULL, row};
use muster_model::{
    AdvertCommand, AdvertFilter, AdvertSettings, AdvertView, Automatch, PeerRole, RelayLocation,
    Reply, Tags,
};

const PARTY_MATCH_TYPE: i32 = 1;
const REGION_BYTES_MAX: usize = 64;

pub const ROUTES: &[Route] = &[
    handled(
        "/game/advertisement/host",
        r#"[2,0,"authtoken","",0,0,0,"",[],0,0,null,null,"0",""]"#,
        host,
    ),
    handled("/game/advertisement/update", NO_LIST, update),
    handled("/game/advertisement/join", r#"[2,"","",0,0,0,[[]]]"#, join),
    handled("/game/advertisement/leave", FAILED, |_, params| {
        order(AdvertCommand::Leave(number(params)?))
    }),
    handled("/game/advertisement/updateState", FAILED, |_, params| {
        order(AdvertCommand::SetState(number(params)?, params.number("state")?))
    }),
    handled("/game/advertisement/updateTags", FAILED, |_, params| {
        order(AdvertCommand::SetTags(number(params)?, tags(params)?))
    }),
    handled("/game/advertisement/updatePlatformSessionID", FAILED, set_platform_session),
    handled("/game/advertisement/updatePlatformLobbyID", FAILED, set_platform_session),
    handled("/game/advertisement/getAdvertisements", NO_LIST, get),
    handled("/game/advertisement/findAdvertisements", NO_LISTS, |_, params| find(filter(params)?)),
    handled("/game/advertisement/getLanAdvertisements", NO_LISTS, find_on_lan),
    handled("/game/advertisement/findObservableAdvertisements", NO_LISTS, |_, params| {
        find(AdvertFilter { is_running: true, ..filter(params)? })
    }),
    handled("/game/advertisement/startObserving", r#"[2,"",0,0,0,[],0,[]]"#, observe),
    handled("/game/advertisement/stopObserving", FAILED, |_, params| {
        order(AdvertCommand::StopObserving(number(params).unwrap_or(0)))
    }),
];

fn number(params: &Params) -> Option<u32> {
    params.number("advertisementid")
}

fn role(ctx: &RouteContext, params: &Params) -> PeerRole {
    let race = ctx.recipient.settings.catalogues.race_or_unknown(params.number("race"));
    PeerRole { race, team: params.number("team").unwrap_or(UNKNOWN), is_playing: true }
}

fn settings(params: &Params) -> Box<AdvertSettings> {
    Box::new(AdvertSettings {
        version: params.version(),
        description: params.text("description"),
        map: params.text("mapname"),
        match_type: params.number("matchtype").unwrap_or(0),
        players_max: params.number("maxplayers").unwrap_or(0),
        options: params.text("options"),
        slots: params.text("slotinfo"),
        state: params.number("state").unwrap_or(0).max(0),
        password: params.secret("password"),
        is_passworded: params.flag("passworded"),
        is_visible: params.flag("visible"),
        is_joinable: params.get("joinable") != Some("0"),
        is_observable: params.flag("isObservable"),
        observer_delay: params.number("observerDelay").unwrap_or(0),
        observer_password: params.secret("observerPassword"),
    })
}

fn tags(params: &Params) -> Option<Tags> {
    let mut tags = Tags::new();
    for [names, values] in
        [["numericTagNames", "numericTagValues"], ["stringTagNames", "stringTagValues"]]
    {
        let [names, values] = [names, values].map(|list| params.list(list));
        (names.len() == values.len()).then(|| tags.extend(names.into_iter().zip(values)))?;
    }
    Some(tags)
}

fn show(
    command: AdvertCommand,
    lay_out: fn(&AdvertView, &Recipient) -> Option<Step>,
) -> Option<Step> {
    ask(command, move |ctx, reply| {
        let Reply::Advert(advert) = reply else { return None };
        lay_out(&advert, &ctx.recipient)
    })
}

fn host(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let region = params.get("relayRegion").unwrap_or_default();
    let is_lan = uuid::Uuid::try_parse(region).is_ok_and(|id| id.get_version_num() == 4);
    let mut settings = settings(params);
    if region.len() > REGION_BYTES_MAX
        || settings.players_max == 0
        || params.get("advertisementid").is_some_and(|id| id != "-1")
    {
        return None;
    }
    let region =
        if is_lan { region.into() } else { ctx.recipient.settings.working_region(region)? };
    let site = RelayLocation { region, is_lan };
    if params.number::<i64>("automatchPoll_id").is_some_and(|id| id > 0) {
        settings.match_type = Automatch::MATCH_TYPE;
    }
    let (is_party, party) = (settings.match_type == PARTY_MATCH_TYPE, params.number("party"));
    let role = role(ctx, params);
    show(AdvertCommand::Host { settings, site, role, is_party, party }, |advert, recipient| {
        let relay = recipient.relay_at(&advert.site);
        let (url, [raw, web_sockets, out_of_band]) = (peer_url(advert, &relay), relay.ports);
        let (peers, description) =
            (Peers(&advert.peers, advert.number, &url), &advert.settings.description);
        answer(row![
            0,
            advert.number,
            AUTH_TOKEN,
            &relay.host,
            raw,
            web_sockets,
            out_of_band,
            &relay.region,
            peers,
            0,
            0,
            NULL,
            NULL,
            xbox_session(advert),
            description
        ])
    })
}

fn update(_: &mut RouteContext, params: &Params) -> Option<Step> {
    show(AdvertCommand::Update(number(params)?, settings(params)), |advert, recipient| {
        answer(row![0, Advertisement(advert, recipient)])
    })
}

fn join(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let (number, version, password) =
        (number(params)?, params.version(), params.secret("password"));
    let role = role(ctx, params);
    show(AdvertCommand::Join { number, version, password, role }, |advert, recipient| {
        let relay = recipient.relay_at(&advert.site);
        let (url, [raw, web_sockets, out_of_band]) = (peer_url(advert, &relay), relay.ports);
        let peer = Peer(advert.peer(recipient.user)?, advert.number, &url);
        answer(row![0, &url, &relay.host, raw, web_sockets, out_of_band, [peer]])
    })
}

fn observe(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (number, version, password) =
        (number(params)?, params.version(), params.secret("password"));
    show(AdvertCommand::Observe { number, version, password }, |advert, recipient| {
        let relay = recipient.relay_at(&advert.site);
        let [raw, web_sockets, out_of_band] = relay.ports;
        let [by_number, by_text] = [false, true].map(|as_text| PeerLists(advert, as_text));
        let (host, started_at) = (&relay.host, advert.started_at);
        answer(row![0, host, raw, web_sockets, out_of_band, by_number, started_at, by_text])
    })
}

fn set_platform_session(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let session = params.number("platformSessionID").or(params.number("platformlobbyID"))?;
    order(AdvertCommand::SetPlatformSession(params.number("matchID")?, session))
}

fn get(_: &mut RouteContext, params: &Params) -> Option<Step> {
    ask(AdvertCommand::Get(params.ids("match_ids")), |ctx, reply| {
        let Reply::Adverts(adverts) = reply else { return None };
        answer(row![0, Each(adverts.iter().map(|advert| Advertisement(advert, &ctx.recipient)))])
    })
}

fn filter(params: &Params) -> Option<AdvertFilter> {
    Some(AdvertFilter {
        version: Some(params.version()),
        match_type: params.number("matchType_id"),
        tags: tags(params)?,
        newest_first: params.flag("desc"),
        skipped: params.number("start").unwrap_or(0),
        count: params.number("count").filter(|&count| count > 0),
        ..AdvertFilter::default()
    })
}

fn find_on_lan(_: &mut RouteContext, params: &Params) -> Option<Step> {
    find(AdvertFilter { lan_regions: Some(params.list("lanServerGuids")), ..filter(params)? })
}

/// Running games come with their players' profiles.
fn find(filter: AdvertFilter) -> Option<Step> {
    let is_running = filter.is_running;
    ask(AdvertCommand::Find(Box::new(filter)), move |ctx, reply| {
        let (Reply::Adverts(adverts), recipient) = (reply, &ctx.recipient) else { return None };
        let peers = adverts.iter().filter(|_| is_running).flat_map(|advert| &advert.peers);
        let profiles = Each(peers.map(|peer| ProfileInfo(&peer.profile, None, recipient.lib)));
        let rows = Each(adverts.iter().map(|advert| Advertisement(advert, recipient)));
        answer(row![0, rows, profiles])
    })
}
