//! A player's report about another, and the chat that goes with it.

use std::time::Duration;

use muster_model::{OperatorCommand, PlayerOrder, Reply};
use serde_json::json;

use super::{history, online, open_battle};
use crate::admin::Operated;
use crate::rlink::client::{Backend, Virtual};
use crate::support::simulated::Simulated;

const REPORT: &str = "SAYPRIVATE Coordinator report troll was rude";

/// The comment, and then each line of the chat.
fn read(simulated: &mut Simulated, number: u32) -> Vec<String> {
    let Ok(Reply::Complaint(filed, chat)) =
        simulated.operate(OperatorCommand::ReadComplaint(number))
    else {
        panic!()
    };
    let lines =
        chat.iter().map(|line| format!("{} {}: {}", line.place, line.sender.name, line.text));
    [filed.complaint.comment].into_iter().chain(lines).collect()
}

#[test]
fn a_report_quotes_only_what_its_author_could_see() {
    let (mut simulated, [ada, troll, bob]) = online("", ["ada", "troll", "bob"]);
    let battle = open_battle(&mut simulated, troll);
    let script = [
        (
            troll,
            "JOIN main\nSAY main before she came\nJOIN other\nSAY other elsewhere\nSAYBATTLE alone",
        ),
        (ada, &format!("JOIN main\nJOINBATTLE {battle}")),
        (bob, "JOIN main\nSAY main one\nSAY main two\nSAY main three\nSAYPRIVATE ada unrelated"),
        (
            troll,
            "SAY main abuse\nSAYPRIVATE bob behind her back\nSAYPRIVATE ada threat\nSAYBATTLE taunt",
        ),
        (ada, "LEAVE main"),
        (troll, "SAY main after she left"),
        (ada, REPORT),
    ];
    script.into_iter().for_each(|(line, text)| simulated.send(line, text));
    assert!(simulated.read(ada).last().unwrap().contains("The moderators have your report"));
    let expected = [
        "was rude",
        "#main bob: two",
        "#main bob: three",
        "#main troll: abuse",
        "private troll: threat",
        "lobby troll: taunt",
    ];
    assert_eq!(read(&mut simulated, 1), expected);
    assert_eq!(
        ["ada", "troll", "bob"].map(|name| history(&mut simulated, name).complaints.len()),
        [1, 1, 0]
    );
}

#[test]
fn every_protocol_can_report() {
    let (mut simulated, [ada, troll]) = online("", ["ada", "troll"]);
    simulated.send(troll, "SAYPRIVATE ada threat");
    let answer = simulated.ask(ada, "c.moderation.report_user troll\tchat\t1\tby command");
    assert_eq!(answer.last().unwrap(), "OK cmd=c.moderation.report_user");
    let [gamer, accused] = ["ada", "troll"].map(|name| simulated.gamer(name));
    simulated.ok(
        gamer.line,
        "moderation/report",
        json!({ "user_id": accused.id, "comment": "by Angen" }),
    );
    assert_eq!(read(&mut simulated, 1), ["by command", "private troll: threat"]);
    assert_eq!(read(&mut simulated, 2), ["by Angen", "private troll: threat"]);

    let (mut game, [host, guest]) = Virtual::with_players("");
    let id = game.host(&host, "");
    game.join(&guest, &id, "");
    game.succeeds(
        &guest,
        "party/sendMatchChat",
        &format!("match_id={id}&broadcast=1&messageTypeID=0&message=wololo"),
    );
    game.succeeds(
        &host,
        "playerreport/reportUser",
        &format!("reportee_profile_id={}&reportReason=2&comment=noisy", guest.id),
    );
    assert!(read(&mut game.simulated, 1)[1].ends_with(": wololo"));
}

#[test]
fn chat_is_kept_for_a_quarter_of_an_hour_and_with_a_report_for_thirty_days() {
    let (mut simulated, [ada, troll]) = online("", ["ada", "troll"]);
    simulated.send(troll, "SAYPRIVATE ada threat");
    for minutes in [13, 2] {
        simulated.wait(Duration::from_mins(minutes));
        simulated.send(ada, REPORT);
    }
    assert_eq!([1, 2].map(|number| read(&mut simulated, number).len()), [2, 1]);
    simulated.wait(Duration::from_hours(29 * 24));
    assert_eq!(read(&mut simulated, 1).len(), 2);
    simulated.wait(Duration::from_hours(26));
    assert_eq!(read(&mut simulated, 1), ["was rude"]);
}

#[test]
fn an_erasure_takes_the_players_lines_and_name_out_of_reports() {
    let (mut simulated, [ada, troll, bob]) = online("", ["ada", "troll", "bob"]);
    [ada, troll, bob].into_iter().for_each(|line| simulated.send(line, "JOIN main"));
    simulated.send(bob, "SAY main my secret");
    simulated.send(troll, "SAY main bob is slow");
    simulated.send(ada, "SAYPRIVATE Coordinator report troll insulted bob");
    assert_eq!(read(&mut simulated, 1).len(), 3);
    simulated.order("bob", PlayerOrder::Erase).unwrap();
    let left = read(&mut simulated, 1).join("\n");
    assert!(
        left.contains("is slow") && !left.contains("bob") && !left.contains("secret"),
        "{left}"
    );
    simulated.send(ada, REPORT);
    assert_eq!(read(&mut simulated, 2), ["was rude"]);
}

#[test]
fn taking_a_word_for_a_name_does_not_erase_it_from_earlier_reports() {
    let (mut simulated, [ada, ..]) = online("", ["ada", "troll", "sly"]);
    simulated.send(ada, REPORT);
    simulated.wait(Duration::from_mins(1));
    simulated.order("sly", PlayerOrder::Rename("rude".to_owned())).unwrap();
    simulated.order("rude", PlayerOrder::Erase).unwrap();
    assert_eq!(read(&mut simulated, 1), ["was rude"]);
}

#[test]
fn a_moderator_neither_sees_nor_closes_a_report_about_themselves() {
    let own = Operated::start("");
    let passes =
        [("warden", "moderator"), ("chief", "admin")].map(|(name, role)| own.staff(name, role));
    let report = json!({ "user_id": own.json("player warden")["uuid"], "comment": "unfair" });
    own.gamer("ada").call("moderation/report", report);
    for (call, parameters) in [
        ("reports", json!({})),
        ("report", json!({ "number": 1 })),
        ("player-history", json!({ "name": "warden" })),
        ("player-history", json!({ "name": "ada" })),
    ] {
        let sees = |pass: &String| {
            own.call(pass, call, parameters.clone()).1.to_string().contains("unfair")
        };
        assert_eq!(passes.each_ref().map(sees), [false, true], "{call}");
    }
    assert_eq!(
        passes.map(|pass| own.call(&pass, "close-report", json!({ "number": 1 })).0),
        [403, 200]
    );
}
