use crate::support::simulated::Simulated;
use crate::support::{millis, seconds};

#[test]
fn lines_may_be_split_pipelined_and_tagged() {
    let mut simulated = Simulated::new("");
    let line = simulated.connect();
    for byte in
        b"#4 PING\r\n\n\xFF\n!x\n#7 REGISTER a! b\nLISTCOMPFLAGS\nJOIN main\nc.telemetry.x\nPI"
    {
        simulated.server.write(line, &[*byte]);
    }
    let expected = [
        "TASSERVER 0.38 * 8201 0",
        "#4 PONG",
        "#7 REGISTRATIONDENIED Invalid characters in name (only a-z, A-Z, 0-9, [, ] and _ allowed)",
        "COMPFLAGS sp teiserver matchmaking token-auth b u",
        "DENIED Unauthenticated",
    ];
    assert_eq!(simulated.read(line), expected);
    assert_eq!(simulated.ask(line, "NG\nEXIT bye\nPING"), ["PONG"]);
    assert!(simulated.server.is_closed(line));
}

#[test]
fn an_unknown_or_malformed_command_gets_one_message_and_an_extension_none() {
    let mut simulated = Simulated::new("");
    let [ada] = simulated.sign_in(["ada"]);
    let answers =
        simulated.ask(ada, "#1 DANCE now\nc.matchmaking.join_queue\nc.future.thing\nPING");
    let malformed = "SERVERMSG Bad arguments for c.matchmaking.join_queue";
    assert_eq!(answers, ["#1 SERVERMSG Unknown command DANCE", malformed, "PONG"]);
}

#[test]
fn commands_sent_before_a_half_close_are_answered() {
    let mut simulated = Simulated::new("");
    simulated.server.set_stalled(0, true);
    let line = simulated.connect();
    simulated.send(line, "REGISTER ada secret\nPING");
    simulated.server.write(line, &[]);
    simulated.server.set_stalled(0, false);
    assert_eq!(simulated.read(line)[1..], ["REGISTRATIONACCEPTED", "PONG"]);
    assert!(simulated.server.is_closed(line));
}

#[test]
fn each_limit_ends_the_connection_with_its_reason() {
    let mut simulated = Simulated::new("");
    let [quiet] = simulated.sign_in(["quiet"]);
    let [long, flooding, stranger] = [(); 3].map(|()| simulated.connect());
    simulated.server.write(long, &vec![b'A'; (64 << 10) + 1]);
    simulated.send(flooding, &"PING\n".repeat(201));
    simulated.wait(seconds(59));
    simulated.send(stranger, "LOGIN nobody secret 0 * test");
    assert!(!simulated.server.is_closed(stranger));
    simulated.wait(millis(1001));
    assert!(simulated.server.is_closed(stranger) && !simulated.server.is_closed(quiet));
    simulated.wait(seconds(60));
    for (line, count, reason) in [
        (long, 2, "Line too long"),
        (flooding, 202, "Flood protection"),
        (stranger, 3, "Login timeout"),
        (quiet, 1, "Heartbeat"),
    ] {
        let lines = simulated.read(line);
        assert_eq!(
            (lines.len(), lines.last()),
            (count, Some(&format!("s.system.disconnect {reason}")))
        );
        assert!(simulated.server.is_closed(line));
    }
}

#[test]
fn limits_per_address_spare_other_and_exempt_addresses() {
    let limits =
        "[limits]\nunauthenticated_per_address = 1\nregistrations_per_address_per_hour = 1";
    let mut simulated = Simulated::new(&format!("{limits}\nexempt_addresses = [\"192.0.2.9\"]"));
    simulated.sign_in(["ada"]);
    let [first, second] = [(); 2].map(|()| simulated.connect());
    assert_eq!(
        simulated.read(second),
        ["s.system.disconnect Too many connections from this address"]
    );
    assert_eq!(
        simulated.ask(first, "REGISTER bob secret")[1],
        "REGISTRATIONDENIED Too many attempts; try again later"
    );
    simulated.host = 9;
    let lines = [(); 2].map(|()| simulated.connect());
    assert!(!lines.iter().any(|&line| simulated.server.is_closed(line)));
    simulated.sign_in(["bob", "cat"]);
}

#[test]
fn blank_lines_count_towards_a_flood() {
    let mut simulated = Simulated::new("");
    let line = simulated.connect();
    assert_eq!(simulated.ask(line, &"\n".repeat(1000))[1], "s.system.disconnect Flood protection");
}
