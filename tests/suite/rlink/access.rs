//! Who gets in, and what an RLink account can never be.

use muster_model::{Moderation, OperatorCommand, Platform, PlayerOrder, Reply, Role, Timestamp};
use serde_json::{Value, json};

use super::client::{Backend, Real, Virtual, login_request};

const NAME: &str = "/steam/76561190000000001";

fn code(game: &mut Virtual, number: u32, more: &str) -> Value {
    let answer: Value = serde_json::from_str(&game.send(&login_request(number, more)).1).unwrap();
    assert_eq!(answer.as_array().unwrap().len(), 14);
    answer[0].clone()
}

#[test]
fn an_allow_list_and_a_bound_device_keep_others_out() {
    let game = &mut Virtual::new("rlink = { allowed_ids = [76561190000000001] }");
    let own = game.log_in(1, "");
    for (number, more) in [
        (2, ""),
        (1, "macAddress=02-01"),
        (1, "macAddress="),
        (1, "platformUserID=x"),
        (1, "accountType=OTHER"),
        (1, "accountType=XBOXLIVE"),
    ] {
        assert_eq!(code(game, number, more), 2, "{more}");
    }
    assert!(game.is_alive(&own));
    game.simulated.order(NAME, PlayerOrder::ResetDevice).unwrap();
    assert_eq!([code(game, 1, "macAddress=02-01"), code(game, 1, "")], [0, 2]);
}

#[test]
fn an_allowed_xbox_account_does_not_let_in_the_same_number_from_steam() {
    let name = Platform::Xbox.account_name(76561190000000001);
    let game = &mut Virtual::new(&format!("rlink.allowed_ids = [{name:?}]"));
    assert_eq!([code(game, 1, "accountType=XBOXLIVE"), code(game, 1, "")], [0, 2]);
}

#[test]
fn a_plain_listener_with_no_public_address_is_warned_of() {
    for (config, is_warned) in [("", true), (r#"public_address = "192.0.2.7""#, false)] {
        let game = Real::start(&format!("{config}\nports.rlink_plain = 0"), &[]);
        assert_eq!(game.server.log().contains("rlink_plain is open"), is_warned);
    }
}

#[test]
fn one_address_can_make_only_so_many_accounts() {
    let game = &mut Virtual::new("limits.registrations_per_address_per_hour = 2");
    assert_eq!([1, 1, 2, 3, 1].map(|number| code(game, number, "")), [0, 0, 0, 2, 0]);
}

#[test]
fn a_platform_account_has_no_role_and_no_other_way_in() {
    let (mut game, [own]) = Virtual::with_players("angen.load_test_logins = true");
    let grant = PlayerOrder::Moderate(Moderation::Grant(Role::Admin));
    assert!(game.simulated.order(NAME, grant).is_err());
    let line = game.simulated.connect_angen();
    game.simulated.fails(line, "enfys/login", json!({ "name": NAME }), "name: has invalid format");
    let squatter =
        json!({ "name": "/steam/76561190000000002", "email": "a@b", "password": "secret" });
    game.simulated.get(line, "account/register", squatter, "system/failure");
    let spring = game.simulated.log_in_by_token("ada");
    assert_eq!(
        game.simulated
            .read(spring)
            .iter()
            .filter(|line| line.starts_with("ADDUSER") && !line.ends_with(" Muster"))
            .count(),
        1
    );
    assert_ne!(game.log_in(2, "alias=ada").id, 1);

    game.simulated.moderate(NAME, Moderation::BanUntil(Timestamp::NEVER));
    assert!(!game.is_alive(&own) && code(&mut game, 1, "") == 2);
    assert_eq!(game.simulated.read(spring), [""; 0]);
}

#[test]
fn a_second_login_with_one_id_ends_the_first_and_is_logged() {
    let mut game = Real::start("", &[]);
    let [first, other] = [1, 2].map(|number| game.log_in(number, ""));
    let id = game.host(&first, "");
    let second = game.log_in(1, "");
    assert!(second.id == first.id && game.join(&other, &id, "")[0] == 2);
    assert!(game.push(&first, "none").is_none(), "its socket closes");
    let log = game.server.wait_for_log("two players share one platform id");
    assert!(!log.contains(&first.session), "{log}");
    assert_eq!(log.matches("no [[rlink.relays]]").count(), 1);
}

#[test]
fn profiles_are_found_by_any_part_of_their_alias_and_kept() {
    let mut game = Virtual::new("");
    (1..=120).for_each(|number| _ = game.send(&login_request(number, "")));
    let own = game.log_in(1, "alias=Zo%C3%8B+%22100%25%22");
    let mut count = |name: &str| {
        game.call(&own, "account/FindProfiles", &format!("name={name}"))[1]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        ["LAYER", "r11", "%C3%AB+", "%25", "_", "player1&name=r1%00", ""].map(&mut count),
        [100, 11, 1, 1, 0, 0, 0]
    );

    game.succeeds(&own, "account/setAvatarMetadata", "metaData={}");
    game.succeeds(
        &own,
        "leaderboard/setAvatarStatValues",
        "avatarStat_ids=[7]&values=[-9]&updateTypes=[2]",
    );
    assert_eq!(
        game.push(&own, "AvatarStatsUpdatedMessage"),
        Some(json!([[[7, own.id, -9, "", 0]]]))
    );
    let welcome = game.log_in(1, "").welcome;
    assert_eq!([&welcome[5][0][3], &welcome[10][4][0][2]], [&json!("{}"), &json!(-9)]);
}

#[test]
fn reports_about_players_reach_the_operator_and_are_limited() {
    let (mut game, [own, other]) = Virtual::with_players("");
    let form = format!("reportee_profile_id={}&reportReason=7&comment=rude", other.id);
    let codes = Vec::from_iter((0..21).map(|_| game.call(&own, "playerreport/reportUser", &form)));
    assert_eq!([&codes[19], &codes[20]], [&json!([0, 20]), &json!([2, 0])]);
    let Ok(Reply::Complaints(all)) = game
        .simulated
        .operate(OperatorCommand::ListComplaints { before: None, includes_closed: false })
    else {
        panic!()
    };
    let complaint = &all[0].complaint;
    assert_eq!(
        (&*complaint.comment, json!(complaint.about.id), complaint.reason),
        ("rude", other.id, 7)
    );
}
