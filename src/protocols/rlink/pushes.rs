//! From the domain's pushes to messages, each laid out for its receiver.

use serde::Serialize;

use super::outbox::Outbox;
use super::records::{
    AUTH_TOKEN, Advertisement, LeaderboardStat, PeerLists, Peers, ProfileInfo, UNKNOWN,
    stat_group_id, xbox_session,
};
use super::row::{EMPTY, Each, NULL, record, row};
use super::visit::Viewer;
use muster_model::{
    AdvertDetails, AdvertEvent, AdvertView, Automatch, Case, MatchOutcome, Participant, Push,
    Ranked, ResultState, Standing, UserId,
};

pub fn add(viewer: &Viewer, outbox: &mut Outbox, push: &Push) {
    let (to, lib) = (viewer.user, viewer.lib);
    let event = match push {
        Push::Advert(event) => event,
        Push::ResultChanged(case) => return add_result(viewer, outbox, case),
        _ => return,
    };
    match event {
        AdvertEvent::Presence(own) => {
            outbox.add(to, "PresenceMessage", [ProfileInfo(&own.profile, Some(own), lib)])
        }
        AdvertEvent::PlatformSessionSet(advert) => {
            let update =
                row![advert.number, xbox_session(advert), advert.platform_session, 0, "", ""];
            outbox.add(to, "PlatformSessionUpdateMessage", update)
        }
        AdvertEvent::Started(advert) => {
            outbox.add(to, "MatchStartMessage", MatchStart(advert, viewer))
        }
        AdvertEvent::Said(sender, chat) => {
            let said = row![sender, &chat.text, &chat.text, chat.kind, chat.number, when lib.has_chat_metadata() => &chat.metadata];
            outbox.add(to, "MatchReceivedChatMessage", said)
        }
        AdvertEvent::Invited { number, by, password } => outbox.add(
            to,
            "ExtendInvitationMessage",
            row![ProfileInfo(by, None, lib), number, password.text()],
        ),
        AdvertEvent::InvitationAnswered { number, by, answer } => outbox.add(
            to,
            "ReplyInvitationMessage",
            row![ProfileInfo(by, None, lib), number, answer.to_string()],
        ),
        AdvertEvent::InvitationCancelled { number, by } => {
            outbox.add(to, "CancelInvitationMessage", row![ProfileInfo(by, None, lib), number])
        }
        AdvertEvent::Matched(automatch) => add_game(viewer, outbox, automatch),
    }
}

record! {
    MatchStart(advert: &'a AdvertView, viewer: &'a Viewer<'a>) => row![
        PeerLists(advert, false),
        Each(advert.peers.iter().map(|peer| [peer.profile.user.to_string(), peer.role.race.to_string()])),
        advert.started_at,
        PeerLists(advert, true),
        Advertisement(advert, viewer),
        PeerLists(advert, true),
    ]
}

/// The client reads the keys in this order.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GameMessage<'a> {
    #[serde(rename = "hostProfileID")]
    host: UserId,
    #[serde(rename = "matchID")]
    number: u32,
    map_name: &'a str,
    #[serde(rename = "raceID")]
    race: i32,
    #[serde(rename = "teamID")]
    team: i32,
    #[serde(rename = "factionID")]
    faction: i32,
    team_count: u8,
    max_players_per_team: usize,
    relay_auth_token: &'a str,
    #[serde(rename = "relayIP")]
    relay: &'a str,
    relay_port_raw: u16,
    relay_port_web_sockets: u16,
    relay_port_out_of_band_socket: u16,
    match_members: Vec<GameMember<'a>>,
    options: &'a str,
}

#[derive(Serialize)]
struct GameMember<'a> {
    #[serde(rename = "sessionID")]
    session: UserId,
    #[serde(rename = "profileID")]
    profile: UserId,
    #[serde(rename = "statGroupID")]
    stat_group: u32,
    #[serde(rename = "raceID")]
    race: i32,
    #[serde(rename = "teamID")]
    team: i32,
    ranking: i32,
    url: &'a str,
}

fn add_game(viewer: &Viewer, outbox: &mut Outbox, automatch: &Automatch) {
    const NAME: &str = "Automatch2GameMessage";
    let Some(own) = automatch.role_of(viewer.user) else { return };
    let (relay, host, number) =
        (viewer.relay_at(&automatch.site()), automatch.host(), automatch.id.number());
    let ([raw, web_sockets, out_of_band], team_size) = (relay.ports, automatch.team_size());
    if viewer.settings.game_message_as_array {
        let [team, faction, teams, size] =
            [own.team, 0, automatch.team_count.into(), team_size as i32]
                .map(|number| number.to_string());
        let peers = Peers(&automatch.peers, number, &relay.host);
        let message = row![
            host,
            number,
            &automatch.map,
            own.race,
            team,
            faction,
            teams,
            size,
            AUTH_TOKEN,
            &relay.host,
            raw,
            web_sockets,
            out_of_band,
            peers,
            ""
        ];
        return outbox.add(viewer.user, NAME, message);
    }
    let members = automatch.peers.iter().map(|peer| {
        let (user, race, team) = (peer.profile.user, peer.role.race, peer.role.team);
        let url = if user == host { &*relay.host } else { "" };
        GameMember {
            session: user,
            profile: user,
            stat_group: stat_group_id(user),
            race,
            team,
            ranking: 0,
            url,
        }
    });
    let message = GameMessage {
        host,
        number,
        map_name: &automatch.map,
        race: own.race,
        team: own.team,
        faction: 0,
        team_count: automatch.team_count,
        max_players_per_team: team_size,
        relay_auth_token: AUTH_TOKEN,
        relay: &relay.host,
        relay_port_raw: raw,
        relay_port_web_sockets: web_sockets,
        relay_port_out_of_band_socket: out_of_band,
        match_members: members.collect(),
        options: "",
    };
    outbox.add(viewer.user, NAME, message);
}

/// A claim is not shown until its wait is over, or the screen would show no change of rating.
pub fn add_result(viewer: &Viewer, outbox: &mut Outbox, case: &Case) {
    let news = Some((case.match_id, case.decision().cloned()));
    if case.state == ResultState::Claimed || outbox.last_result == news {
        return;
    }
    outbox.last_result = news;
    let (details, ladder) =
        (case.advert_details(), viewer.settings.ladder_id(case.ladder.as_deref()));
    let ranks = Vec::from_iter(case.players.iter().map(|player| {
        let unrated =
            Ranked { user: player.person.id, standing: Standing::new(0, 0.0, 0.0), rank: None };
        case.ranks.iter().find(|ranked| ranked.user == player.person.id).copied().unwrap_or(unrated)
    }));
    let stats = Each(
        ranks.iter().map(|ranked| LeaderboardStat(ranked, ladder, case.ranked_count, viewer.lib)),
    );
    let match_type = match_type(viewer, &details);
    let rows =
        Each(case.players.iter().map(|player| PlayerResult(player, case, &details, match_type)));
    outbox.add(
        viewer.user,
        "GameResultNotificationMessage",
        row![rows, stats, EMPTY, case.match_id.number(), "", EMPTY],
    );
}

pub fn match_type(viewer: &Viewer, details: &AdvertDetails) -> i32 {
    let queue = details.queue.and_then(|id| viewer.settings.queue_by_id(id));
    queue.map_or(details.match_type, |queue| queue.match_type)
}

/// Several teams can win a custom game together, and are then all listed.
pub fn winning_teams(case: &Case) -> &[i32] {
    if let Some(MatchOutcome::Ranking(teams)) = case.decision() { teams } else { &[] }
}

record! {
    PlayerResult(player: &'a Participant, case: &'a Case, details: &'a AdvertDetails, match_type: i32) => row![
        player.person.id,
        match_type,
        details.race_of(player.person.id),
        player.team.unwrap_or(UNKNOWN),
        winning_teams(case),
        stat_group_id(player.person.id),
        EMPTY,
        0,
        0,
        EMPTY,
        NULL,
        EMPTY,
        EMPTY,
        EMPTY,
        EMPTY,
        EMPTY,
        EMPTY,
    ]
}
