//! Turns the world's pushes into RLink messages, laid out for each receiver.

use serde::Serialize;

use super::outbox::Outbox;
use super::records::{
    AUTH_TOKEN, Advertisement, LeaderboardStat, PeerLists, Peers, ProfileInfo, UNKNOWN,
    stat_group_id, xbox_session,
};
use super::route_context::Recipient;
use super::row::{EMPTY, Each, NULL, record, row};
use muster_model::{
    AdvertDetails, AdvertEvent, AdvertView, Automatch, Case, MatchOutcome, Participant, Push,
    Ranked, ResultState, Standing, UserId,
};

pub fn add(recipient: &Recipient, outbox: &mut Outbox, push: &Push) {
    let (to, lib) = (recipient.user, recipient.lib);
    let event = match push {
        Push::Advert(event) => event,
        Push::ResultChanged(case) => return add_result(recipient, outbox, case),
        _ => return,
    };
    match event {
        AdvertEvent::Presence(presence) => {
            outbox.add(to, "PresenceMessage", [ProfileInfo(&presence.profile, Some(presence), lib)])
        }
        AdvertEvent::PlatformSessionSet(advert) => {
            let update =
                row![advert.number, xbox_session(advert), advert.platform_session, 0, "", ""];
            outbox.add(to, "PlatformSessionUpdateMessage", update)
        }
        AdvertEvent::Started(advert) => {
            outbox.add(to, "MatchStartMessage", MatchStart(advert, recipient))
        }
        AdvertEvent::Said(sender, chat) => {
            let said = row![sender, &chat.text, &chat.text, chat.kind, chat.number, when lib.has_chat_metadata() => &chat.metadata];
            outbox.add(to, "MatchReceivedChatMessage", said)
        }
        AdvertEvent::Invited { number, by, password } => {
            let invitation = row![ProfileInfo(by, None, lib), number, password.text()];
            outbox.add(to, "ExtendInvitationMessage", invitation)
        }
        AdvertEvent::InvitationAnswered { number, by, answer } => {
            let reply = row![ProfileInfo(by, None, lib), number, answer.to_string()];
            outbox.add(to, "ReplyInvitationMessage", reply)
        }
        AdvertEvent::InvitationCancelled { number, by } => {
            outbox.add(to, "CancelInvitationMessage", row![ProfileInfo(by, None, lib), number])
        }
        AdvertEvent::Matched(automatch) => add_game(recipient, outbox, automatch),
    }
}

record! {
    MatchStart(advert: &'a AdvertView, recipient: &'a Recipient<'a>) => row![
        PeerLists(advert, false),
        Each(advert.peers.iter().map(|peer| [peer.profile.user.to_string(), peer.role.race.to_string()])),
        advert.started_at,
        PeerLists(advert, true),
        Advertisement(advert, recipient),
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

fn add_game(recipient: &Recipient, outbox: &mut Outbox, automatch: &Automatch) {
    const NAME: &str = "Automatch2GameMessage";
    let Some(role) = automatch.role_of(recipient.user) else { return };
    let (relay, host, number) =
        (recipient.relay_at(&automatch.site()), automatch.host(), automatch.id.number());
    let ([raw, web_sockets, out_of_band], team_size) = (relay.ports, automatch.team_size());
    if recipient.settings.game_message_as_array {
        let [team, faction, teams, size] =
            [role.team, 0, automatch.team_count.into(), team_size as i32]
                .map(|number| number.to_string());
        let peers = Peers(&automatch.peers, number, &relay.host);
        let message = row![
            host,
            number,
            &automatch.map,
            role.race,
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
        return outbox.add(recipient.user, NAME, message);
    }
    let members = automatch.peers.iter().map(|peer| {
        let (user, race, team) = (peer.profile.user, peer.role.race, peer.role.team);
        let url = if user == host { &*relay.host } else { "" };
        let stat_group = stat_group_id(user);
        GameMember { session: user, profile: user, stat_group, race, team, ranking: 0, url }
    });
    let message = GameMessage {
        host,
        number,
        map_name: &automatch.map,
        race: role.race,
        team: role.team,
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
    outbox.add(recipient.user, NAME, message);
}

/// A claimed result is not sent until it is settled, or the screen would show no change of rating.
pub fn add_result(recipient: &Recipient, outbox: &mut Outbox, case: &Case) {
    let outcome = Some((case.match_id, case.decision().cloned()));
    if case.state == ResultState::Claimed || outbox.last_result == outcome {
        return;
    }
    outbox.last_result = outcome;
    let (details, ladder) =
        (case.advert_details(), recipient.settings.ladder_id(case.ladder.as_deref()));
    let ranks = Vec::from_iter(case.players.iter().map(|player| {
        let unrated =
            Ranked { user: player.person.id, standing: Standing::new(0, 0.0, 0.0), rank: None };
        case.ranks.iter().find(|ranked| ranked.user == player.person.id).copied().unwrap_or(unrated)
    }));
    let stat = |ranked| LeaderboardStat(ranked, ladder, case.ranked_count, recipient.lib);
    let stats = Each(ranks.iter().map(stat));
    let match_type = match_type(recipient, &details);
    let rows =
        Each(case.players.iter().map(|player| PlayerResult(player, case, &details, match_type)));
    let result = row![rows, stats, EMPTY, case.match_id.number(), "", EMPTY];
    outbox.add(recipient.user, "GameResultNotificationMessage", result);
}

pub fn match_type(recipient: &Recipient, details: &AdvertDetails) -> i32 {
    let queue = details.queue.and_then(|id| recipient.settings.queue_by_id(id));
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
