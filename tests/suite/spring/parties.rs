use crate::support::simulated::{Line, Simulated};

/// Ada has made a party. Returns its id.
fn party() -> (Simulated, [Line; 3], String) {
    let mut simulated = Simulated::seeded("", &["ada", "bob", "cat", "dan"]);
    let lines = ["ada", "bob", "cat"].map(|name| simulated.log_in_by_token(name));
    let lines = simulated.settle_in(lines);
    let answer = simulated.ask(lines[0], "c.party.create_new_party");
    let id =
        answer[0].strip_prefix("OK cmd=c.party.create_new_party\tparty_id=").unwrap().to_owned();
    assert_eq!(answer[1], format!("s.party.joined_party {id} ada"));
    (simulated, lines, id)
}

fn events(simulated: &mut Simulated, line: Line, id: &str) -> Vec<String> {
    simulated
        .read(line)
        .iter()
        .map(|line| line.replace("s.party.", "").replace(&format!(" {id}"), ""))
        .collect()
}

#[test]
fn an_invitee_learns_the_roster_and_hears_when_the_party_ends() {
    let (mut simulated, [ada, bob, cat], id) = party();
    simulated.ask(ada, "c.party.invite_to_party bob\nc.party.invite_to_party cat");
    assert_eq!(
        events(&mut simulated, cat, &id),
        ["invited_to_party cat", "joined_party ada", "invited_to_party bob"]
    );
    simulated.read(bob);
    assert_eq!(
        simulated.ask(ada, "c.party.leave_current_party"),
        ["OK cmd=c.party.leave_current_party"]
    );
    for (line, name) in [(bob, "bob"), (cat, "cat")] {
        assert_eq!(
            events(&mut simulated, line, &id),
            [&format!("invite_cancelled {name}"), "left_party ada"]
        );
    }
}

#[test]
fn a_member_who_logs_in_again_has_left_and_the_party_is_dequeued() {
    let (mut simulated, [ada, bob, _], id) = party();
    simulated.send(ada, "c.party.invite_to_party bob");
    simulated.send(bob, &format!("c.party.accept_invite_to_party {id}"));
    simulated.ask(ada, "c.matchmaking.join_queue 2");
    simulated.log_in_by_token("bob");
    assert_eq!(
        events(&mut simulated, ada, &id)[..4],
        [
            "s.matchmaking.your_queue_list ",
            "left_party bob",
            "REMOVEUSER bob",
            "ADDUSER bob ?? 2 test"
        ]
    );
}

#[test]
fn each_refusal_has_its_own_words() {
    let (mut simulated, [ada, bob, _], id) = party();
    let accept = format!("accept_invite_to_party {id}");
    for (line, command, reason) in [
        (ada, "create_new_party", "Already in a party"),
        (bob, "invite_to_party nobody", "no user found"),
        (bob, "invite_to_party dan", "cannot invite when not in party"),
        (ada, "invite_to_party dan", "user not connected"),
        (bob, "cancel_invite_to_party cat", "cannot cancel invite when not in party"),
        (bob, &accept, "Not invited"),
        (ada, &accept, "Already a member"),
        (bob, "leave_current_party", "not currently in a party"),
    ] {
        let name = command.split(' ').next().unwrap();
        assert_eq!(
            simulated.ask(line, &format!("c.party.{command}")),
            [format!("NO cmd=c.party.{name}\tmsg={reason}")]
        );
    }
}
