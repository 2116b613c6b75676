//! Sessions across shards, and their pushes.

use muster_wire::websocket::Opcode;
use serde_json::{Value, json};

use super::client::{Backend, Player, Virtual, post};
use crate::support::seconds;

impl Virtual {
    /// On both shards, for a fixed answer and for one from the world.
    pub fn is_alive(&mut self, player: &Player) -> bool {
        let statuses = ["chat/getChatChannels", "chat/getChatChannels", "account/getProfileName"]
            .map(|route| {
                self.send(&post(
                    &format!("/game/{route}"),
                    &format!("sessionID={}", player.session),
                ))
                .0
            });
        assert!(statuses == [200; 3] || statuses == [401; 3], "{statuses:?}");
        statuses[0] == 200
    }

    /// Each causes one push to the player.
    fn mark(&mut self, player: &Player, states: &[i32]) {
        states.iter().for_each(|state| {
            _ = self.succeeds(player, "relationship/setPresence", &format!("presence_id={state}"))
        });
    }

    fn marks(&mut self, player: &Player) -> Vec<Value> {
        std::iter::from_fn(|| Some(self.push(player, "PresenceMessage")?[0][15].take())).collect()
    }

    fn reconnect(&mut self, player: &mut Player) {
        player.socket = self.open_socket(&player.session);
    }
}

#[test]
fn a_session_ends_by_logout_or_silence_and_pings_keep_it() {
    let (mut game, [leaver, pinger, silent]) = Virtual::with_players("");
    let id = game.host(&silent, "");
    assert!(game.is_alive(&leaver));
    game.succeeds(&leaver, "login/logout", "");
    assert!(!game.is_alive(&leaver) && game.simulated.server.is_closed(game.line(leaver.socket)));
    game.simulated.server.reset(game.line(silent.socket));
    game.wait(301);
    assert!(game.is_alive(&pinger) && !game.is_alive(&silent));
    assert_eq!(game.join(&pinger, &id, "")[0], 2, "its lobby has gone with it");
    for session in ["", "short", &"0".repeat(30), &"z".repeat(30), &"é".repeat(15)] {
        assert!(!game.is_alive(&Player { session: session.to_owned(), ..pinger.clone() }));
    }
    assert_eq!(game.send(&post("/game/no/such", "")).0, 404);
    assert_eq!(game.send(&post("/GAME/News/getnews", "")), (200, "[0,[],[]]".to_owned()));
}

#[test]
fn a_socket_needs_a_good_session_within_a_minute() {
    let mut game = Virtual::new("");
    let [wrong, late] = [&"0".repeat(30), ""].map(|session| game.open_socket(session));
    assert_eq!(game.simulated.server.read(game.line(wrong)), b"\x88\x02\x03\xe8");
    game.wait(59);
    assert!(!game.simulated.server.is_closed(game.line(late)));
    game.wait(1);
    assert!(game.simulated.server.is_closed(game.line(late)));
}

#[test]
fn pushes_wait_for_the_next_socket_and_come_once_in_order() {
    let (mut game, [mut own]) = Virtual::with_players("");
    game.mark(&own, &[2]);
    assert_eq!(game.marks(&own), [1, 2]);
    game.simulated.server.reset(game.line(own.socket));
    game.mark(&own, &[3, 4]);
    game.reconnect(&mut own);
    assert_eq!(game.marks(&own), [3, 4]);

    game.wait(1);
    let old = own.socket;
    game.reconnect(&mut own);
    assert!(game.simulated.server.is_closed(game.line(old)));
    game.mark(&own, &[5]);
    assert_eq!(game.marks(&own), [5], "the old socket's close must not unbind the new one");
}

#[test]
fn recent_pushes_to_a_socket_that_fell_silent_are_sent_again() {
    let (mut game, [mut own]) = Virtual::with_players("");
    game.mark(&own, &[2]);
    game.wait(1);
    game.mark(&own, &[3, 4]);
    game.simulated.wait(seconds(30));
    game.reconnect(&mut own);
    assert_eq!(game.marks(&own), [3, 4]);
}

#[test]
fn a_client_that_acknowledges_is_sent_again_what_it_has_not() {
    let (mut game, [mut own]) = Virtual::with_players("");
    game.mark(&own, &[2, 3, 4]);
    [1, 1].into_iter().for_each(|count| {
        game.say(
            own.socket,
            Opcode::Text,
            &json!({ "operation": 1, "ackCount": count }).to_string(),
        )
    });
    game.reconnect(&mut own);
    assert_eq!(game.marks(&own), [3, 4]);
}

#[test]
fn a_long_poll_gets_each_push_until_it_is_acknowledged() {
    let (mut game, [own]) = Virtual::with_players("");
    game.simulated.server.reset(game.line(own.socket));
    let read = |ack: &str| {
        post("/game/login/readSession", &format!("ack={ack}&sessionID={}", own.session))
    };
    assert_eq!(game.send(&read("x")).1, "0,[[]]");
    let line = game.begin(&read("1"));
    game.simulated.wait(seconds(18));
    assert_eq!(game.answer(line), None);
    game.simulated.wait(seconds(1));
    assert_eq!(game.answer(line).unwrap().1, "1,[null]");

    let line = game.begin(&read("1"));
    game.mark(&own, &[2, 3]);
    assert!(game.answer(line).unwrap().1.starts_with(r#"2,[[[0,"PresenceMessage","#));
    let again = game.send(&read("1")).1;
    let pushes: Value = serde_json::from_str(again.strip_prefix("3,").unwrap()).unwrap();
    assert_eq!([&pushes[0][0][3][0][15], &pushes[0][1][3][0][15]], [2, 3]);
}

#[test]
fn layouts_follow_each_receivers_library() {
    let mut game = Virtual::new("");
    let players = [185, 190, 194].map(|lib| game.log_in(lib, &format!("clientLibVersion={lib}")));
    let id = game.host(&players[0], "");
    players.iter().for_each(|player| _ = game.join(player, &id, ""));
    let everyone = json!(players.each_ref().map(|player| &player.id));
    game.succeeds(
        &players[0],
        "party/sendMatchChat",
        &format!("match_id={id}&message=0*gg&metadata=m&to_profile_ids={everyone}"),
    );
    game.mark(&players[2], &[2]);
    let lengths = players.map(|own| {
        let (chat, presence) = (
            game.push(&own, "MatchReceivedChatMessage").unwrap(),
            game.push(&own, "PresenceMessage").unwrap(),
        );
        [&own.welcome[5][0], &own.welcome[10], &own.welcome[10][3][0], &chat, &presence[0]]
            .map(|row| row.as_array().unwrap().len())
    });
    assert_eq!(lengths, [[14, 10, 17, 5, 17], [15, 10, 19, 5, 18], [15, 11, 19, 6, 18]]);
}

#[test]
fn a_session_has_a_limited_rate() {
    let (mut game, [own]) = Virtual::with_players("rlink.requests_per_minute = 3");
    let request = post("/game/account/getProfileName", &format!("sessionID={}", own.session));
    assert_eq!([(); 3].map(|()| game.send(&request).0), [200, 200, 429]);
}
