use muster_model::{OperatorCommand, PlayerOrder};
use serde_json::json;

use super::Operated;
use crate::rlink::client::{Backend, Virtual, post};

const QUEUE: &str = "[[queues]]\nid = 1\nname = 'duel'\nready_seconds = 0\n[[ladders]]\nname = 'duel'\nsystem = 'elo'\nplacement_games = 0\n";

#[test]
fn a_kick_and_a_notice_reach_every_protocol() {
    let (mut game, [player]) = Virtual::with_players("");
    let simulated = &mut game.simulated;
    let (spring, angen) = (simulated.log_in("ada"), simulated.gamer("ada").line);
    simulated.operate(OperatorCommand::Announce("Back\nsoon".to_owned())).unwrap();
    assert!(simulated.read(spring).contains(&"SERVERMSG Back soon".to_owned()));
    assert_eq!(simulated.pushes(angen, "system/notice"), [json!({ "text": "Back\nsoon" })]);
    for name in ["ada", "/steam/76561190000000001"] {
        simulated.order(name, PlayerOrder::Kick).unwrap();
    }
    assert!(simulated.server.is_closed(spring) && simulated.server.is_closed(angen));
    assert_eq!(
        game.send(&post("/game/advertisement/leave", &format!("sessionID={}", player.session))).0,
        401
    );
}

#[test]
fn an_account_is_found_sentenced_exported_and_erased() {
    let own = Operated::start(QUEUE);
    let mut gamers = ["adalovelace", "bob"].map(|name| own.gamer(name));
    gamers[0].call("account/put_settings", json!({ "settings": { "town": "Marylebone" } }));
    for _ in 0..2 {
        gamers.iter_mut().for_each(|gamer| {
            _ = gamer.call("matchmaking/join_queue", json!({ "queue_id": "duel" }))
        });
        gamers.iter_mut().for_each(|gamer| _ = gamer.next_push("lobby/match_start"));
        crate::support::until(|| own.json("matches")[0]["state"] == "unreported");
        let latest = &own.json("matches --player adalovelace")[0];
        let winner = latest["players"]
            .as_array()
            .unwrap()
            .iter()
            .find(|one| one["name"] == "adalovelace")
            .unwrap();
        own.admin(&format!("rule {} {}", latest["number"], winner["team"])).unwrap();
    }
    // The second match's favourite led by 32 points.
    let (calibration, chance) =
        (own.json("calibration duel"), 1.0 / (1.0 + 10f64.powf(-32.0 / 400.0)));
    let bin = &calibration["bins"][0];
    assert!(
        bin["matches"] == 2
            && (bin["predicted"].as_f64().unwrap() - (0.5 + chance) / 2.0).abs() < 1e-9,
        "{calibration}"
    );

    own.admin("ban bob --minutes 5").unwrap();
    assert!(gamers[1].try_call("connections/whoami", json!({})).is_none());
    let found = own.json("players O");
    assert_eq!([&found[0]["online"], &found[1]["online"]], [true, false]);
    assert!(found[0]["banned_until"].is_null() && found[1]["banned_until"].is_string());

    let export = own.json("export-account adalovelace");
    assert!(
        export["settings"].to_string().contains("Marylebone")
            && export["matches"].as_array().unwrap().len() == 2
    );
    let rating = own.json("ratings bob")[0]["rating"].clone();
    own.admin("erase adalovelace --confirm").unwrap();
    assert!(own.admin("player adalovelace").unwrap_err().contains("no account"));
    assert!(own.admin("matches").unwrap().contains("/erased/1"));
    assert_eq!(
        own.json("ladder duel")["rows"].as_array().unwrap()[..],
        [own.json("ladder duel")["rows"][0].clone()]
    );
    assert_eq!(own.json("ladder duel")["rows"][0]["rating"], rating);

    let Operated { mut server, directory } = own;
    server.signal(rustix::process::Signal::INT);
    assert!(server.terminate().success());
    for file in std::fs::read_dir(directory.path().join("data"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains("lovelace") && !text.contains("Marylebone"), "{}", file.display());
    }
}
