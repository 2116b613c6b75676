//! Nobody reads what a muted player writes, wherever they write it.

use muster_model::{Moderation, Timestamp};
use serde_json::json;

use super::{OPEN_BATTLE, history, online, open_battle};
use crate::rlink::client::{Backend, Virtual, login_request};

const STEAM_NAME: &str = "/steam/76561190000000001";
const MUTE: Moderation = Moderation::MuteUntil(Timestamp::NEVER);

#[test]
fn on_spring() {
    let (mut simulated, [troll, ada]) = online("", ["troll", "ada"]);
    let join = format!("JOINBATTLE {}", open_battle(&mut simulated, troll));
    simulated.send(ada, &join);
    simulated.moderate("troll", MUTE);
    simulated.read(ada);
    for attempt in [
        "ADDBOT insult 0 0 ai",
        "UPDATEBATTLEINFO 0 0 1 insult",
        "JOIN insult",
        "RENAMEACCOUNT insult",
        "LEAVEBATTLE",
    ] {
        simulated.send(troll, attempt);
    }
    simulated.send(troll, &OPEN_BATTLE.replace("Title", "insult"));
    let seen = simulated.ask(ada, "CHANNELS").join("\n");
    assert!(seen.contains("BATTLECLOSED") && !seen.contains("insult"), "{seen}");
    assert_eq!(
        simulated.read(troll).iter().filter(|line| line.contains("You are muted")).count(),
        5
    );
}

#[test]
fn on_angen() {
    let (mut simulated, _) = online("", ["troll"]);
    let troll = simulated.gamer("troll").line;
    simulated.get(troll, "lobby/open", json!({ "name": "polite" }), "lobby/opened");
    simulated.moderate("troll", MUTE);
    let muted = muster_model::Refusal::Muted { until: Timestamp::NEVER }.to_string();
    simulated.fails(troll, "lobby/change", json!({ "name": "insult" }), &muted);
    simulated.fails(troll, "lobby/change", json!({ "tags": ["insult"] }), &muted);
    simulated.ok(troll, "lobby/close", json!({}));
    simulated.fails(troll, "lobby/open", json!({ "name": "insult" }), &muted);
}

#[test]
fn on_rlink_where_they_can_still_host() {
    let (mut game, [_, ada]) = Virtual::with_players("");
    game.simulated.moderate(STEAM_NAME, MUTE);
    let troll = game.log_in(1, "alias=insult");
    let id = game.host(&troll, "description=insult&mapname=insult");
    let seen = game.join(&ada, &id, "").to_string()
        + &game
            .call(&ada, "account/getProfileName", &format!("profile_ids=[{}]", troll.id))
            .to_string();
    assert!(seen.contains("Player1") && !seen.contains("insult"), "{seen}");
}

#[test]
fn a_banned_player_keeps_their_alias_and_an_earlier_alias_is_remembered() {
    let (mut game, [_]) = Virtual::with_players("");
    game.log_in(1, "alias=Second");
    game.simulated.moderate(STEAM_NAME, Moderation::BanUntil(Timestamp::NEVER));
    game.send(&login_request(1, "alias=insult"));
    let names = history(&mut game.simulated, STEAM_NAME).former_names;
    assert_eq!(Vec::from_iter(names.into_iter().map(|own| own.0)), ["Player1"]);
}
