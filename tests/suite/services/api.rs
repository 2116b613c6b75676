//! The services' calls over HTTP, with every answer checked against the OpenAPI description.

use serde_json::{Value, json};

use super::tokens::log_in;
use crate::admin::Operated;

const SERVICE: &str = "the-token-of-a-service";
const READER: &str = "the-token-of-a-reader";

fn start() -> (Operated, Value) {
    let own = Operated::start(&format!(
        "admin = {{ service_token = '{SERVICE}', read_token = '{READER}' }}\n\
         queues = [{{ id = 1, name = 'duel', host = 'service', maps = ['Arena'], settings = {{ mode = 'ctf' }} }}]\n\
         ladders = [{{ name = 'duel', placement_games = 1 }}]"
    ));
    let description = serde_json::from_str(&own.get("/openapi.json").1).unwrap();
    (own, description)
}

fn operation<'a>(description: &'a Value, name: &str) -> &'a Value {
    description["paths"][format!("/api/{name}")].as_object().unwrap().values().next().unwrap()
}

#[test]
fn a_limited_token_can_make_only_the_calls_that_are_described_for_it() {
    let (own, description) = start();
    let names = description["paths"].as_object().unwrap().keys().map(|path| &path["/api/".len()..]);
    let allowed = |token, scheme: &str| {
        Vec::from_iter(names.clone().filter(|&name| name != "sign-in").filter(|name| {
            let is_allowed = own.call(token, name, json!({})).0 != 403;
            let schemes = operation(&description, name)["security"].as_array().unwrap();
            assert_eq!(schemes.contains(&json!({ scheme: [] })), is_allowed, "{name}");
            is_allowed
        }))
    };
    assert_eq!(allowed(READER, "reader").join(" "), "events ladder ladders ratings");
    assert_eq!(
        allowed(SERVICE, "service").join(" "),
        "allocations assign-server events issue-token ladder ladders ratings refuse-match report-result start-match"
    );
}

#[test]
fn sixteen_readers_may_wait_for_an_event_and_do_not_crowd_out_the_allocator() {
    let (own, _) = start();
    own.admin_with(&["add-account", "eve"], "long secret").unwrap();
    let (sender, answers) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..17 {
            scope.spawn(|| sender.send(own.call(READER, "events", json!({ "wait": 60 }))));
        }
        assert_eq!(answers.recv().unwrap().0, 429);
        assert_eq!(own.call(SERVICE, "allocations", json!({ "wait": 1 })), (200, json!([])));
        own.admin("ban eve").unwrap();
    });
    let kinds = answers.try_iter().map(|(_, events)| events[0]["kind"].clone());
    assert_eq!(Vec::from_iter(kinds), ["ban"; 16]);
}

#[test]
fn a_chosen_match_is_hosted_rated_and_fed_as_described() {
    let (own, description) = start();
    let call = |name: &str, parameters: Value| {
        let (status, answer) = own.call(SERVICE, name, parameters);
        let response = &operation(&description, name)["responses"]
            [if status == 200 { "200" } else { "default" }];
        let mut schema = response["content"]["application/json"]["schema"].clone();
        schema["components"] = description["components"].clone();
        jsonschema::validate(&schema, &answer).unwrap();
        if status == 200 {
            Ok(answer)
        } else {
            Err((status, answer["error"].as_str().unwrap().to_owned()))
        }
    };
    let mut lobbies = ["ada", "bob"].map(|name| {
        let issued =
            call("issue-token", json!({ "external_id": name.to_uppercase(), "name": name }));
        log_in(&own, &issued.unwrap()["token"]).0
    });
    call("issue-token", json!({ "external_id": "away", "name": "eve" })).unwrap();
    for (teams, reason) in [
        (json!(["ada"]), "needs 2 teams"),
        (json!(["ada,bob", "eve"]), "needs 2 teams"),
        (json!(["ada", "ADA"]), "named twice"),
        (json!(["ada", "zoe"]), "No account is named"),
        (json!(["ada", "eve"]), "not online"),
    ] {
        let (_, error) =
            call("start-match", json!({ "queue": "duel", "teams": teams })).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
    let started =
        call("start-match", json!({ "queue": "duel", "teams": [["bob"], ["ada"]] })).unwrap();
    assert!(own.admin("start-match duel ada bob").unwrap_err().contains("in another match"));
    let offer = call("allocations", json!({ "wait": 60 })).unwrap()[0].take();
    let match_id = &started["match_id"];
    assert_eq!(
        [&offer["match_id"], &offer["map"], &offer["settings"]],
        [match_id, &json!("Arena"), &json!({ "mode": "ctf" })]
    );
    assert_eq!([0, 1].map(|seat| offer["players"][seat]["external_id"].clone()), ["BOB", "ADA"]);

    call(
        "assign-server",
        json!({ "match_id": match_id, "address": "game.example:7", "data": "x" }),
    )
    .unwrap();
    let told = lobbies[0].next_push("matchmaking/match_server").unwrap();
    assert_eq!([&told["ticket"], &told["team"]], [&offer["players"][1]["ticket"], &json!(1)]);

    let report =
        |outcome| call("report-result", json!({ "match_id": match_id, "outcome": outcome }));
    let first = std::thread::scope(|scope| {
        let reader = scope.spawn(|| call("events", json!({ "after": 0, "wait": 60 })));
        for outcome in ["1", "1"] {
            report(outcome).unwrap();
        }
        reader.join().unwrap().unwrap()
    });
    assert_eq!([&first[0]["outcome"], &first[0]["match_id"]], [&json!("1"), match_id]);
    assert_eq!(lobbies[1].next_push("rating/result").unwrap()["result"]["state"], "settled");
    assert_eq!(call("ladder", json!({ "ladder": "duel" })).unwrap()["rows"][0]["name"], "ada");
    assert_eq!(call("ratings", json!({ "name": "bob" })).unwrap()[0]["losses"], 1);
    assert_eq!(call("ladders", json!({})).unwrap()[0]["ranked"], 2);

    own.admin(&format!("rule {} 0", started["match_number"])).unwrap();
    crate::support::until(|| own.json("events").as_array().unwrap().len() == 3);
    for line in ["ban eve", "unban eve"] {
        own.admin(line).unwrap();
    }
    let events = call("events", json!({})).unwrap();
    let kinds = events
        .as_array()
        .unwrap()
        .iter()
        .map(|event| format!("{} {}", event["number"], event["kind"].as_str().unwrap()));
    assert_eq!(Vec::from_iter(kinds), ["1 result", "2 result", "3 rerating", "4 ban", "5 unban"]);
    assert_eq!(
        [own.json("events --after 4")[0].clone(), own.json("events --after 5")],
        [events[4].clone(), json!([])]
    );
    assert_eq!(call("events", json!({ "after": 6 })).unwrap_err().0, 410);
}
