use crate::support::seconds;
use crate::support::simulated::Simulated;

#[test]
fn registration_gives_the_first_reason_that_applies() {
    let mut simulated = Simulated::new("");
    let line = simulated.connect();
    assert_eq!(
        simulated.ask(line, "REGISTER [X]ada_1 secret Ada@example")[1],
        "REGISTRATIONACCEPTED"
    );
    for (arguments, reason) in [
        ("this_name_is_too_long! secret", "Max length 20 characters"),
        ("[x]ADA_1 secret no-at-sign", "Username already taken"),
        ("bob secret no-at-sign", "invalid email"),
    ] {
        assert_eq!(
            simulated.ask(line, &format!("REGISTER {arguments}")),
            [format!("REGISTRATIONDENIED {reason}")]
        );
    }
}

#[test]
fn of_two_who_register_one_name_at_once_one_succeeds() {
    let mut simulated = Simulated::new("");
    let lines = [(); 2].map(|()| simulated.connect());
    simulated.server.set_stalled(0, true);
    lines.iter().for_each(|&line| simulated.send(line, "REGISTER ada secret"));
    simulated.server.set_stalled(0, false);
    let answers = lines.map(|line| simulated.read(line).remove(1));
    assert_eq!(answers, ["REGISTRATIONACCEPTED", "REGISTRATIONDENIED Username already taken"]);
}

#[test]
fn the_burst_lists_everyone_and_the_others_hear_of_arrival_and_exit() {
    let mut simulated = Simulated::new("");
    let [ada] = simulated.sign_in(["ada"]);
    let bob = simulated.connect();
    let burst = simulated.ask(
        bob,
        "REGISTER bob pw\n#3 LOGIN bob pw 0 * LuaLobby\rChobby\t1993717506 0d04\tb sp\nPING",
    );
    let arrival = ["ADDUSER bob ?? 2 LuaLobby Chobby", "CLIENTSTATUS bob 0"];
    let head = ["ACCEPTED bob", "MOTD Welcome to Muster", "ADDUSER ada ?? 1 test", arrival[0]];
    let own_users = ["ADDUSER Coordinator ?? 16777215 Muster", "ADDUSER SLDB ?? 16777216 Muster"];
    let statuses =
        ["CLIENTSTATUS ada 0", arrival[1], "CLIENTSTATUS Coordinator 64", "CLIENTSTATUS SLDB 64"];
    assert_eq!(burst[2..], [&head[..], &own_users, &statuses, &["LOGININFOEND", "PONG"]].concat());
    simulated.server.reset(bob);
    assert_eq!(simulated.read(ada), [arrival[0], arrival[1], "REMOVEUSER bob"]);
}

#[test]
fn a_second_login_evicts_the_first_and_everyone_sees_one_roster() {
    let mut simulated = Simulated::new("");
    let [ada, old] = simulated.sign_in(["ada", "bob"]);
    let new = simulated.log_in("bob");
    assert_eq!(simulated.read(old), ["s.system.disconnect Logged in elsewhere"]);
    assert!(simulated.server.is_closed(old));
    assert_eq!(simulated.read(new).iter().filter(|line| line.contains("USER bob")).count(), 1);
    assert_eq!(
        simulated.read(ada),
        ["REMOVEUSER bob", "ADDUSER bob ?? 2 test", "CLIENTSTATUS bob 0"]
    );
}

#[test]
fn a_refused_login_leaves_the_connection_open() {
    let mut simulated = Simulated::new("");
    let [ada] = simulated.sign_in(["Ada"]);
    assert_eq!(simulated.ask(ada, "LOGIN Ada secret 0 * test"), ["DENIED Already logged in"]);
    let line = simulated.connect();
    simulated.read(line);
    for (arguments, reason) in [
        ("bob secret 0 * test", "No user found for 'bob'"),
        ("ada secret 0 * test", "Username is case sensitive, try 'Ada'"),
        ("Ada wrong 0 * test", "Invalid password"),
        ("Ada secret", "Invalid details format"),
    ] {
        assert_eq!(
            simulated.ask(line, &format!("LOGIN {arguments}")),
            [format!("DENIED {reason}")]
        );
    }
    assert_eq!(simulated.ask(line, "LOGIN Ada secret 0 * test")[0], "ACCEPTED Ada");
}

#[test]
fn wrong_passwords_hold_up_only_that_account_at_that_address() {
    let mut simulated = Simulated::new("");
    simulated.sign_in(["ada", "bob"]);
    let guesser = simulated.connect();
    simulated.send(guesser, &"LOGIN ada wrong 0 * test\n".repeat(5));
    let attempt = |simulated: &mut Simulated, name| {
        let line = simulated.log_in(name);
        simulated.read(line).remove(1)
    };
    assert_eq!(
        attempt(&mut simulated, "ada"),
        "DENIED Flood protection - Please wait 20 seconds and try again"
    );
    assert_eq!(attempt(&mut simulated, "bob"), "ACCEPTED bob");
    simulated.host = 2;
    assert_eq!(attempt(&mut simulated, "ada"), "ACCEPTED ada");
    simulated.host = 1;
    simulated.wait(seconds(20));
    assert_eq!(attempt(&mut simulated, "ada"), "ACCEPTED ada");
}

#[test]
fn a_full_login_queue_refuses_at_once() {
    let mut simulated = Simulated::new("[limits]\nlogin_queue = 2");
    let lines = [(); 5].map(|()| simulated.connect());
    simulated.server.set_stalled(0, true);
    (0..)
        .zip(lines)
        .for_each(|(number, line)| simulated.send(line, &format!("REGISTER p{number} secret")));
    simulated.server.set_stalled(0, false);
    let answers = lines.map(|line| simulated.read(line).remove(1));
    assert_eq!(answers.iter().filter(|answer| *answer == "REGISTRATIONACCEPTED").count(), 3);
    assert_eq!(answers.iter().filter(|answer| answer.contains("The server is busy")).count(), 2);
}

#[test]
fn those_who_hang_up_leave_the_login_queue_but_still_count_as_registrations() {
    let limits = "[limits]\nlogin_queue = 2\nregistrations_per_address_per_hour = 6";
    let mut simulated = Simulated::new(limits);
    let lines = [(); 14].map(|()| simulated.connect());
    let [quitters @ .., stayer, late] = [0, 2, 4, 6, 8, 10, 12].map(|index| lines[index]);
    simulated.server.set_stalled(0, true);
    for (number, line) in (0..).zip(quitters) {
        simulated.send(line, &format!("REGISTER p{number} secret"));
        simulated.server.reset(line);
    }
    simulated.send(stayer, "REGISTER ada secret");
    simulated.server.set_stalled(0, false);
    assert_eq!(simulated.read(stayer)[1], "REGISTRATIONACCEPTED");
    assert!(simulated.ask(late, "REGISTER bob secret")[1].contains("Too many attempts"));
}

#[test]
fn a_tab_may_come_before_the_name_of_the_client() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    let line = simulated.connect();
    let burst = simulated.ask(line, "LOGIN ada secret 0 *\tstresstester client\t0\tsp cl p");
    assert_eq!(burst[1], "ACCEPTED ada");
    assert!(burst.contains(&"ADDUSER ada ?? 1 stresstester client".to_owned()));
}

#[test]
fn rank_follows_hours_played_at_once_and_at_the_next_login() {
    let mut simulated = Simulated::seeded("spring.silence_seconds = 100000", &["ada", "bob"]);
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.log_in_by_token(name));
    simulated.send(ada, "OPENBATTLE 0 0 * 1 16 1 0 1 e\tv\tm\tt\tg");
    simulated.send(bob, "JOINBATTLE 1\nMYBATTLESTATUS 1024 0");
    for (played, rank) in [(5 * 3600 - 1, None), (1, Some(1)), (10 * 3600, Some(2))] {
        simulated.send(ada, "MYSTATUS 1");
        simulated.wait(seconds(played));
        simulated.send(ada, "MYSTATUS 0");
        simulated.read(ada);
        let heard = simulated.ask(bob, "PING");
        let own = heard.iter().rev().find_map(|line| line.strip_prefix("CLIENTSTATUS bob "));
        assert_eq!(
            own.filter(|&bits| bits != "0"),
            rank.map(|rank| (rank << 2).to_string()).as_deref()
        );
    }
    let again = simulated.log_in_by_token("bob");
    assert!(simulated.read(again).contains(&"CLIENTSTATUS bob 8".to_owned()));
    assert_eq!(simulated.ask(again, "GETUSERINFO")[2], "SERVERMSG Ingame time: 900 minutes");
}
