//! Requests that real clients sent, each against the shape of its answer.

use serde_json::Value;

use super::client::{Backend, Player, Virtual, post};
use crate::support::skips;

/// Routes for which a server with no store or clans can only refuse.
const REFUSED: [&str; 6] = [
    "clan/apply",
    "clan/create",
    "clan/getClanInfoFull",
    "clan/update",
    "item/moveItem",
    "item/signItems",
];

fn fits(value: &Value, shape: &Value, types: &Value) -> bool {
    match shape {
        Value::String(names) => names.split('|').any(|name| match name {
            "int" => value.is_i64() || value.is_u64(),
            "float" => value.is_f64(),
            "str" => value.is_string(),
            "null" => value.is_null(),
            "any" => true,
            named => fits(value, &types[named], types),
        }),
        Value::Array(shapes) => value.as_array().is_some_and(|values| {
            values.len() == shapes.len()
                && values.iter().zip(shapes).all(|(value, shape)| fits(value, shape, types))
        }),
        _ => match shape["object"].as_object() {
            Some(keys) => keys
                .iter()
                .all(|(key, shape)| value.get(key).is_some_and(|value| fits(value, shape, types))),
            None => value.as_array().is_some_and(|values| {
                values.iter().all(|value| fits(value, &shape["list"], types))
            }),
        },
    }
}

/// A world with a rated match behind it, a lobby that `own` hosts and a game to watch.
fn furnish(version: &str) -> (Virtual, Player, Vec<(String, String)>) {
    let (mut game, [own, other, third]) = Virtual::with_players(
        "[[ladders]]\nname = \"SOLO_RM_RANKED\"\nsystem = \"elo\"\nplacement_games = 1",
    );
    let played = game.automatch(&[&own, &other], "");
    game.report_win(&other, &played, [&own, &other]);
    game.succeeds(&own, "leaderboard/setAvatarStatValues", "avatarStat_ids=[1]&values=[2]");
    let running = game.host(&other, &format!("isObservable=1&{version}"));
    game.succeeds(
        &other,
        "advertisement/updateState",
        &format!("advertisementid={running}&state=1"),
    );
    let (open, hosted) = (game.host(&third, version), game.host(&own, ""));
    let (one, two) = (format!("[{}]", own.id), format!("[{},{}]", own.id, other.id));
    let values = [
        ("advertisement/join advertisementid", open.to_string()),
        ("advertisement/host advertisementid", "-1".to_owned()),
        ("advertisement/join party", "-1".to_owned()),
        ("party/reportMatch match_id", played.to_string()),
        ("party/reportMatch profile_ids", two.clone()),
        ("party/reportMatch results", "[1,0]".to_owned()),
        ("party/peerAdd race_ids", "[0]".to_owned()),
        ("login/platformlogin clientLibVersion", "194".to_owned()),
        ("advertisementid", hosted.to_string()),
        ("match_id", hosted.to_string()),
        ("matchID", hosted.to_string()),
        ("gatheringid", hosted.to_string()),
        ("profile_ids", one.clone()),
        ("profileids", one),
        ("inviteeid", other.id.to_string()),
        ("reportee_profile_id", other.id.to_string()),
        ("targetProfileID", other.id.to_string()),
    ];
    (game, own, values.map(|(key, value)| (key.to_owned(), value)).into())
}

#[test]
fn every_captured_request_gets_its_shape_both_as_it_is_and_with_live_ids() {
    let Some(path) = skips::vectors("rlink/aoe2de_requests.json") else { return };
    let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let vectors = file["vectors"].as_array().unwrap();
    assert!(vectors.len() > 50);
    for vector in vectors {
        let text = |key: &str| vector[key].as_str().unwrap_or_default();
        let (path, response) = (text("path"), &vector["response"]);
        let shape = response.get("current_shape").unwrap_or(&response["captured_shape"]);
        let checksums = vector["params"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(name, _)| name.to_lowercase().ends_with("checksum"));
        let version = String::from_iter(
            checksums.map(|(name, value)| format!("{name}={}&", value.as_str().unwrap())),
        );
        let (mut game, own, values) = furnish(&version);
        let placeholder = file["session_placeholder"].as_str().unwrap();
        let [query, body] =
            ["query", "body"].map(|key| text(key).replace(placeholder, &own.session));

        let mut live = format!("{query}&{body}");
        for (key, value) in values.iter().rev() {
            let (route, name) = key.split_once(' ').unwrap_or(("", key));
            if path.ends_with(route) && vector["params"].get(name).is_some() {
                live += &format!("&{name}={value}");
            }
        }
        let answer: Value = serde_json::from_str(&game.send(&post(path, &live)).1).unwrap();
        assert!(fits(&answer, shape, &file["types"]), "{path}: {answer}");
        let code = answer.get(0).or(answer["result"].get("code")).unwrap_or(&answer["result"]);
        assert_eq!(
            code == 0,
            !REFUSED.iter().any(|route| path.ends_with(route)),
            "{path}: {answer}"
        );

        let headers = vector["headers"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|header| header[0] != "Content-Length");
        let headers = String::from_iter(headers.map(|pair| {
            format!("{}: {}\r\n", pair[0].as_str().unwrap(), pair[1].as_str().unwrap())
        }));
        let fresh = game.log_in(1, "").session;
        let [query, body] = [query, body].map(|text| text.replace(&own.session, &fresh));
        let request = format!(
            "{} {path}?{query} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}",
            text("method"),
            body.len()
        );
        let as_it_is: Value = serde_json::from_str(&game.send(&request).1).unwrap();
        assert_eq!(
            as_it_is.as_array().map(Vec::len),
            answer.as_array().map(Vec::len),
            "{path}: {as_it_is}"
        );
    }
}
