//! Queueing by chat.

use super::stand_ins::Community;
use crate::support::seconds;

const CONFIG: &str = r#"
    queues = [
        { id = 1, name = "Duel", dodge_penalty_seconds = 30, pairing.avoid_rematch_seconds = 0 },
        { id = 2, name = "ffa", team_count = 3, rated = false },
    ]
    ladders = [{ name = "Duel", placement_games = 1 }]
"#;
const FOUND: &str = "A match is found in Duel. Say \"ready\" within 15 s, or \"decline\".";
const JOINED: &str = "You are in the queue Duel. I will tell you when a match is found.";

#[test]
fn commands_work_in_any_case_and_with_any_prefix() {
    let community = &mut Community::new(CONFIG);
    let help = community.ask(0, "help").join(" ");
    for command in ["queues", "join", "leave", "ready", "decline", "why", "rating", "ladder"] {
        assert!(help.contains(command), "{command}");
    }
    for join in ["join Duel", "!JOIN duel", "$Join  DUEL ", "join 1"] {
        assert_eq!(community.ask(0, join), [JOINED]);
        assert_eq!(
            community.ask(0, "!queues")[..2],
            [
                "Duel: 1v1, rated, 1 waiting, you among them",
                "ffa: 3 teams of 1, not rated, 0 waiting"
            ]
        );
        let why = community.ask(0, "$why").remove(0);
        assert!(why.starts_with("Duel: you have waited 0 s. Too few are waiting: 1 more needed."));
        assert_eq!(community.ask(0, "Leave duel"), ["You are out of that queue."]);
    }
    for (command, answer) in [
        ("join chess", "There is no such queue. Say \"queues\" for the list."),
        ("ready", "No match is waiting for your answer."),
        ("why", "You are in no queue. Say \"queues\" for the list."),
        ("rating", "ada has played no rated match yet."),
        ("rating nobody", "No such user."),
        ("hello there", "I do not know that command. Say \"help\" for the list."),
        ("!", "I do not know that command. Say \"help\" for the list."),
    ] {
        assert_eq!(community.ask(0, command), [answer]);
    }
}

#[test]
fn ready_checks_and_penalties_come_as_plain_messages() {
    let community = &mut Community::new(CONFIG);
    community.ask(0, "join duel");
    assert_eq!(community.ask(1, "join duel"), [JOINED, FOUND]);
    assert_eq!(community.ask(0, "ready"), ["You are ready."]);
    community.run(seconds(15));
    assert!(community.players[1].heard.iter().all(|line| !line.starts_with("s.")));
    assert_eq!(
        community.messages(1),
        [
            "You are no longer in Duel: you or your party did not answer in time.",
            "Penalty: you missed a match, and cannot queue for 30 s."
        ]
    );
    assert_eq!(
        community.messages(0),
        ["The match in Duel is cancelled: another player did not take part. You keep your place."]
    );
    assert_eq!(community.ask(1, "join duel"), ["bob cannot queue until 1970-01-01T00:00:45Z."]);
}

#[test]
fn chat_and_commands_share_the_queues_and_each_hears_its_own_form() {
    let community = &mut Community::new(CONFIG);
    let bob = community.players[1].line;
    community.ask(0, "join duel");
    community.messages(1);
    let told = community.simulated.ask(bob, "c.matchmaking.join_queue 1");
    assert_eq!(told, ["OK cmd=c.matchmaking.join_queue\t1", "s.matchmaking.ready_check 1"]);
    assert_eq!(community.messages(0), [FOUND]);
    community.say(0, "ready");
    community.simulated.send(bob, "c.matchmaking.ready\nc.rating.report 1 0");
    assert_eq!(
        community.messages(0).pop().unwrap(),
        "Match 1: you won. Your rating on Duel goes from 25.00 to 27.64."
    );
    assert_eq!(
        community.ask(2, "rating bob"),
        ["bob on Duel: 22.36 (0 won, 1 lost, 0 drawn), rank 2 of 2"]
    );
    let ladder = [
        "The ladder Duel, season 1:",
        "1. ada 27.64 (1 won, 0 lost, 0 drawn)",
        "2. bob 22.36 (0 won, 1 lost, 0 drawn)",
    ];
    assert_eq!([community.ask(0, "ladder"), community.ask(2, "ladder duel")], [ladder; 2]);
    assert!(
        community.ask(2, "ladder chess")[0]
            .starts_with("There is no such ladder. These exist: Duel")
    );
}

#[test]
fn a_report_that_comes_too_late_is_an_appeal() {
    let community = &mut Community::new(CONFIG);
    (0..2).for_each(|player| community.say(player, "join duel"));
    (0..2).for_each(|player| community.say(player, "ready"));
    community.say(0, "report won");
    community.run(seconds(100));
    community.messages(1);
    assert_eq!(
        community.ask(1, "report won"),
        ["The result of match 1 stands. Your report goes to the moderators as an appeal."]
    );
    assert!(community.ask(1, "rating")[0].starts_with("bob on Duel: 22.36 (0 won, 1 lost"));
}

#[test]
fn nobody_can_take_a_name_that_autohosts_trust() {
    let community = &mut Community::new("");
    let line = community.simulated.connect();
    for name in ["coordinator", "SLDB", "SpringLobbyMonitor"] {
        let reply = community.simulated.ask(line, &format!("REGISTER {name} secret")).pop();
        assert_eq!(reply.unwrap(), "REGISTRATIONDENIED Username already taken");
    }
}
