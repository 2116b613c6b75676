use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use muster::server::Config;
use muster_model::{Moderation, PlayerOrder, Role, Timestamp};
use serde_json::{Value, json};

use super::bench::{Bench, PASSWORD, info, line, opening};
use crate::support::seconds;

const OPENING: [&str; 2] = ["UpdateMissionInfo#7", "UpdateLobbyInfo#7"];
const NOTHING: [&str; 0] = [];
const SIGN_IN: &str = r#"error["Sign in to watch live"]"#;
const NEEDS_ADMIN: &str = r#"error["That needs the admin role"]"#;

pub fn claims(token: &str) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap())
        .unwrap()
}

pub fn with_claim(token: &str, key: &str, value: Value) -> String {
    let mut changed = claims(token);
    changed[key] = value;
    token.replace(token.split('.').nth(1).unwrap(), &URL_SAFE_NO_PAD.encode(changed.to_string()))
}

fn lobby(is_private: bool, is_connected: bool) -> (Bench, usize) {
    let mut bench = Bench::new("");
    let producer = bench.producer(PASSWORD);
    bench.send(producer, &opening("7", is_private, is_connected));
    bench.heard(producer);
    (bench, producer)
}

#[test]
fn only_a_configured_password_makes_a_producer() {
    let mut bench = Bench::new("");
    let [stranger, guesser] = [(); 2].map(|()| bench.open());
    bench.send(stranger, &line(None, "Application.CreateLobby", json!(["7"])));
    bench.send(guesser, "");
    assert_eq!(bench.heard(guesser)[1], "1008");
    assert_eq!(bench.heard(stranger), NOTHING);
    assert!(Config::default().liveview.producers.is_empty());
    let problem = Config::parse("[[liveview.producers]]\npassword = \"hunter2\"").unwrap_err();
    assert!(
        problem.contains("at least 16 characters") && !problem.contains("hunter2"),
        "{problem}"
    );
}

#[test]
fn an_account_signs_in_by_form_and_out_again() {
    let (mut bench, _) = lobby(false, true);
    let angen = bench.simulated.connect_to(3);
    let register = json!({"name": "account/register", "command": {"name": "zoe", "email": "z@example.org", "password": "pass word"}});
    assert!(bench.simulated.ask(angen, &register.to_string())[0].contains("zoe"));
    assert!(String::from_utf8(bench.get("/api/auth/steam/login").body).unwrap().contains("<form"));
    for (body, headers, status) in [
        ("name=zoe&password=wrong", "", 401),
        ("name=nobody&password=wrong", "", 401),
        ("name=zoe", "", 400),
        ("name=zoe&password=pass+word", "Sec-Fetch-Site: cross-site\r\n", 403),
    ] {
        let answer = bench.http("POST /api/auth/login", headers, body);
        assert_eq!((answer.status, answer.header("Set-Cookie")), (status, None), "{body}");
    }
    let by_json = bench.http(
        "POST /api/auth/token",
        "",
        r#"{"email":"z@example.org","password":"pass word"}"#,
    );
    assert_eq!(claims(by_json.json()["token"].as_str().unwrap())["username"], "zoe");

    let answer = bench.http("POST /api/auth/login", "", "name=zoe&password=pass+word");
    let cookie = answer.header("Set-Cookie").unwrap().split(';').next().unwrap();
    let (token, headers) =
        (cookie.strip_prefix("user_token=").unwrap(), format!("Cookie: a=b; {cookie}\r\n"));
    let life = claims(token)["exp"].as_i64().unwrap() - claims(token)["iat"].as_i64().unwrap();
    assert_eq!(
        (answer.status, life, &claims(token)["scopes"]),
        (303, 14 * 86_400, &json!(["alpha_access"]))
    );
    assert!(
        bench
            .http("GET /api/auth/refresh", &headers, "")
            .header("Set-Cookie")
            .unwrap()
            .starts_with("user_token=ey")
    );

    let viewer = bench.open();
    bench.heard(viewer);
    assert_eq!(bench.ask(viewer, "subscribe", json!(["7"])), [SIGN_IN]);
    bench.call(viewer, "setUser", json!([token]));
    assert_eq!(bench.ask(viewer, "subscribe", json!(["7"])), OPENING);
    assert!(
        bench
            .http("GET /api/auth/logout", &headers, "")
            .header("Set-Cookie")
            .unwrap()
            .starts_with("user_token=;")
    );
    assert_eq!(bench.ask(viewer, "setUser", json!([token])), ["invalidateToken[]"]);
}

#[test]
fn a_viewer_token_and_an_ordinary_one_do_not_stand_for_each_other() {
    let mut bench = Bench::new("");
    let (token, viewer) = (bench.token("ada"), bench.open());
    assert_eq!(bench.ask(viewer, "setUser", json!(["ada"])), ["invalidateToken[]"]);
    for text in [&token, token.rsplit('.').next().unwrap()] {
        let line = bench.simulated.log_in_by_token(text);
        assert!(!bench.simulated.read(line).contains(&"LOGININFOEND".to_owned()));
    }
}

#[test]
fn claims_are_corrected_and_never_trusted() {
    let mut bench = Bench::new("");
    let (token, viewer) = (bench.token("ada"), bench.open());
    let mut renew = |token: String| {
        bench.call(viewer, "setUser", json!([token]));
        let [call] = &bench.calls(viewer)[..] else { panic!("not one answer") };
        assert_eq!(call["method"], "newToken");
        assert_eq!(bench.ask(viewer, "kickUser", json!(["1"])), [NEEDS_ADMIN]);
        assert_eq!(bench.ask(viewer, "setUser", call["args"].clone()), NOTHING);
        call["args"][0].as_str().unwrap().to_owned()
    };
    assert_eq!(
        claims(&renew(with_claim(&token, "scopes", json!(["admin"]))))["scopes"],
        json!(["alpha_access"])
    );
    let ending =
        with_claim(&token, "exp", (claims(&token)["iat"].as_i64().unwrap() + 86_400).into());
    assert!(claims(&renew(ending))["exp"].as_i64() >= claims(&token)["exp"].as_i64());
}

#[test]
fn only_a_renewed_token_outlasts_its_fourteen_days() {
    let mut bench = Bench::new("");
    let [renewed, idle] = ["ada", "bob"].map(|name| bench.token(name));
    let mut answer_after = |days: u64, token: &str| {
        bench.simulated.wait(seconds(days * 86_400));
        let viewer = bench.open();
        bench.call(viewer, "setUser", json!([token]));
        let call = bench.calls(viewer).pop().unwrap_or_default();
        (call["method"].clone(), call["args"][0].as_str().unwrap_or_default().to_owned())
    };
    let (method, renewed) = answer_after(11, &renewed);
    assert_eq!(method, "newToken");
    assert_eq!(answer_after(4, &renewed).0, Value::Null);
    assert_eq!(answer_after(0, &idle).0, "invalidateToken");
}

#[test]
fn a_ban_ends_a_subscription_and_a_call_for_another_connection_is_dropped() {
    let (mut bench, producer) = lobby(false, true);
    let [banned, other] = ["eve", "ada"].map(|name| bench.spectator(name, "7"));
    let foreign = format!("Client.subscribe#{}", bench.sockets[other].id);
    assert_eq!(bench.ask(banned, &foreign, json!(["7"])), OPENING);
    bench.simulated.moderate("eve", Moderation::BanUntil(Timestamp::NEVER));
    bench.send(producer, &line(Some("7"), "New.Tick", json!([])));
    assert_eq!(bench.heard(banned), ["invalidateToken[]"]);
    assert_eq!(bench.heard(other), [OPENING[0], OPENING[1], "Tick[]"]);
    bench.simulated.order("ada", PlayerOrder::Kick).unwrap();
    assert_eq!(bench.heard(other), ["1008"]);
}

#[test]
fn an_admin_makes_guest_keys_and_kicks_but_grants_no_role() {
    let (mut bench, producer) = lobby(false, true);
    bench.simulated.moderate("ada", Moderation::Grant(Role::Admin));
    let ([admins, plain], key) = (["ada", "bob"].map(|name| bench.token(name)), "sixteen-letters!");
    let guest = bench.open();
    bench.heard(guest);
    assert_eq!(bench.ask(guest, "Application.genNewAlphaKey", json!([key, plain])), [NEEDS_ADMIN]);
    assert_eq!(bench.ask(guest, "setAlphaKey", json!([key])), ["alphaAuthResult[false]"]);
    assert!(
        bench.ask(guest, "Application.genNewAlphaKey", json!(["short", admins]))[0].contains("16")
    );
    for _ in 0..2 {
        let made = bench.ask(guest, "Application.genNewAlphaKey", json!([key, admins]));
        assert_eq!(made, [format!("createAlphaKey[{key:?}]")]);
    }
    assert_eq!(bench.ask(guest, "setAlphaKey", json!([key])), ["alphaAuthResult[true]"]);
    assert_eq!(bench.ask(guest, "subscribe", json!(["7"])), OPENING);
    assert_eq!(bench.ask(guest, "kickUser", json!(["5"])), [NEEDS_ADMIN]);
    assert_eq!(bench.ask(guest, "Application.genNewAlphaKey", json!([key, key])), [NEEDS_ADMIN]);

    let admin = bench.spectator("ada", "7");
    assert_eq!(bench.ask(admin, "kickUser", json!(["5"])), OPENING);
    assert_eq!(bench.heard(producer), [r#""crash_7_5""#]);
    assert_eq!(
        bench.ask(admin, "adminSearchUsers", json!(["nobody"])),
        ["adminSearchUsersResult[[]]"]
    );
    bench.call(admin, "adminSearchUsers", json!(["BOB"]));
    let bob = bench.calls(admin)[0]["args"][0][0]["id"].clone();
    assert!(
        bench.ask(admin, "adminSetUserScopes", json!([bob, ["admin"]]))[0].starts_with("error")
    );
    let claims = claims(&bench.token("bob"));
    assert_eq!((&claims["id"], &claims["scopes"]), (&bob, &json!(["alpha_access"])));
}

#[test]
fn a_private_lobby_opens_to_the_password_with_which_the_producer_got_in() {
    let (mut bench, producer) = lobby(true, false);
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| bench.viewer(name));
    [ada, bob, eve]
        .into_iter()
        .for_each(|one| bench.call(one, "unsubscribeFromLiveLobbyList", json!([])));
    let join = "Application.requestJoinPrivateLobby";
    let result = |success: bool| line(None, "VTOLLobby.ConnectionResult#7", json!([success]));
    let is_refused =
        |heard: Vec<String>| matches!(&heard[..], [only] if only.starts_with("error["));

    assert!(is_refused(bench.ask(eve, "Application.requestJoinLobby", json!(["7"]))));
    assert_eq!(bench.ask(eve, join, json!(["7", "guess"])), NOTHING);
    assert!(is_refused(bench.ask(ada, join, json!(["7", "right"]))), "one is tried at a time");
    bench.send(producer, &result(false));
    assert_eq!(bench.ask(ada, join, json!(["7", "right"])), NOTHING);
    assert_eq!(bench.ask(bob, join, json!(["7", "right"])), NOTHING);
    bench.send(producer, &result(true));
    assert!(
        is_refused(bench.ask(eve, join, json!(["7", "guess"]))),
        "the producer is inside already"
    );
    bench.send(producer, &info("7", true, true));
    let bob = bench.viewer("bob");
    bench.call(bob, "unsubscribeFromLiveLobbyList", json!([]));
    assert_eq!(bench.ask(ada, "subscribe", json!(["7"])), OPENING);

    // Once it is connected, viewers subscribe before they give the password.
    [bob, eve]
        .into_iter()
        .for_each(|one| assert_eq!(bench.ask(one, "subscribe", json!(["7"])), NOTHING));
    assert_eq!(bench.ask(bob, join, json!(["7", "right"])), OPENING);
    assert!(is_refused(bench.ask(eve, join, json!(["7", "guess"]))));
    let tried =
        Vec::from_iter(bench.calls(producer).iter().map(|command| command["password"].clone()));
    assert_eq!(tried, ["guess", "right"]);

    let (onlooker, stranger) = (bench.viewer("eve"), bench.spectator("eve", "7"));
    bench.send(producer, &line(None, "VTOLLobby.LogMessage#7", json!(["psst"])));
    (0..3).for_each(|_| bench.wait(seconds(1)));
    let [ada, bob, eve, onlooker, stranger] =
        [ada, bob, eve, onlooker, stranger].map(|one| bench.heard(one));
    assert!(
        ada == [r#"LogMessage#7["psst"]"#] && bob == ada && eve.is_empty() && onlooker.is_empty()
    );
    assert!(is_refused(stranger));
}

#[test]
fn a_second_viewer_may_leave_the_password_prompt_open_for_minutes() {
    let (mut bench, producer) = lobby(true, false);
    let (first, join) = (bench.viewer("ada"), "Application.requestJoinPrivateLobby");
    bench.call(first, join, json!(["7", "right"]));
    bench.send(producer, &line(None, "VTOLLobby.ConnectionResult#7", json!([true])));
    bench.send(producer, &info("7", true, true));
    bench.call(first, "subscribe", json!(["7"]));
    bench.heard(first);

    // The viewer subscribes, and then its prompt stops its script.
    let [typist, canceller] = ["bob", "eve"].map(|name| bench.spectator(name, "7"));
    [typist, canceller].into_iter().for_each(|one| bench.sockets[one].runs_script = false);
    bench.wait(seconds(150));
    assert_eq!([bench.heard(typist), bench.heard(canceller)], [NOTHING; 2]);

    bench.call(typist, join, json!(["7", "right"]));
    for one in [typist, canceller] {
        bench.sockets[one].runs_script = true;
        (0..150).for_each(|_| bench.call(one, "pong", json!([0])));
    }
    (0..3).for_each(|_| bench.wait(seconds(1)));
    assert_eq!(bench.heard(typist), OPENING);
    assert_eq!(
        bench.heard(canceller),
        [r#"error["This lobby is private, and needs its password"]"#]
    );
}

#[test]
fn a_producer_that_is_inside_is_asked_to_join_only_if_a_viewer_needs_its_answer() {
    let (mut bench, producer) = lobby(false, true);
    let (join, asked) = ("Application.requestJoinLobby", r#"{"lobbyId":"7","type":"JoinLobby"}"#);
    let waiting = bench.viewer("bob");
    bench.call(waiting, join, json!(["7"]));
    assert_eq!(bench.heard(producer), [asked]);

    bench.wait(seconds(7));
    assert!(bench.heard(producer)[0].contains("LeaveLobby"));
    let subscriber = bench.spectator("ada", "7");
    bench.call(subscriber, join, json!(["7"]));
    assert_eq!(bench.heard(producer), [asked], "it has been told to leave");

    bench.wait(seconds(2));
    bench.call(subscriber, join, json!(["7"]));
    assert_eq!(bench.ask(waiting, "enableRecordLobby", json!(["7"])), ["isRecording#7[true]"]);
    assert_eq!(bench.heard(producer), NOTHING);
}

#[test]
fn a_lobby_that_turns_private_keeps_only_moderators() {
    let (mut bench, producer) = lobby(false, true);
    bench.simulated.moderate("ada", Moderation::Grant(Role::Moderator));
    let [moderator, other] = ["ada", "eve"].map(|name| bench.spectator(name, "7"));
    assert_eq!([bench.heard(moderator), bench.heard(other)], [OPENING; 2]);
    bench.send(
        producer,
        &[info("7", true, true), line(Some("7"), "New.Tick", json!([]))].join("\n"),
    );
    assert_eq!((bench.heard(moderator), bench.heard(other)), (vec!["Tick[]".to_owned()], vec![]));
}

#[test]
fn an_order_to_record_a_private_lobby_stands_only_if_its_password_works() {
    let (mut bench, producer) = lobby(true, false);
    let viewer = bench.viewer("eve");
    for (success, expected) in [
        (false, &["ConnectionResult#7[false]"][..]),
        (true, &["isRecording#7[true]", "ConnectionResult#7[true]"]),
    ] {
        assert_eq!(bench.ask(viewer, "enableRecordLobby", json!(["7", "guess"])), NOTHING);
        bench.send(producer, &line(None, "VTOLLobby.ConnectionResult#7", json!([success])));
        assert_eq!(bench.heard(viewer), expected);
        bench.wait(seconds(70));
        assert_eq!(bench.heard(producer).len(), 1 + usize::from(success));
    }
}
