//! Relays that are down.

use std::net::SocketAddr;

use muster::protocols::registration::RunningServer;
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use super::client::{Backend, Player, Real, Virtual, settings};

fn regions(player: &Player) -> Value {
    player.welcome[13].as_array().unwrap().iter().map(|relay| relay[0].clone()).collect()
}

#[test]
fn a_relay_that_is_down_gets_no_new_lobby_or_match_while_another_is_up() {
    for (silent, offered) in [
        (&["eu"][..], json!(["us"])),
        (&["eu", "us"], json!(["eu", "us"])),
        (&[], json!(["eu", "us"])),
    ] {
        let (mut game, [host, joiner]) =
            Virtual::with_players(r#"rlink.relays = [{ region = "eu" }, { region = "us" }]"#);
        let pings = r#"relayRegions=["eu","us"]&relayPingTimes=[10,90]"#;
        let old = game.host(&host, "");
        game.poll(&host, pings);
        game.simulated.control(|control| {
            control.avoid_relays(silent.iter().map(|&one| one.into()).collect())
        });
        let late = game.log_in(3, "");
        assert_eq!(regions(&late), offered);
        assert_eq!(game.join(&late, &old, "")[3], 27012, "a lobby stays where it is");
        for region in ["relayRegion=eu", ""] {
            assert_eq!(
                game.succeeds(&late, "advertisement/host", &settings(region))[7],
                offered[0]
            );
        }
        game.poll(&joiner, pings);
        assert_eq!(game.poll(&host, pings)[18], offered[0]);
    }
}

#[test]
fn the_server_finds_out_which_relays_listen() {
    // A socket that is bound and does not listen refuses connections, and keeps its port.
    let sockets = [(); 3].map(|()| Socket::new(Domain::IPV4, Type::STREAM, None).unwrap());
    let [late, up, unchecked] = sockets.each_ref().map(|socket| {
        socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        format!("ports = {:?}", [socket.local_addr().unwrap().as_socket().unwrap().port(); 3])
    });
    sockets[1].listen(64).unwrap();
    let config = format!(
        "rlink.relays = [{{ region = 'late', address = '127.0.0.1', {late} }}, {{ region = 'up', {up} }}, \
         {{ region = 'unchecked', check = false, {unchecked} }}]"
    );
    let mut game = Real::start(&config, &[]);
    game.server.wait_for_log(r#"relay "late" does not answer"#);
    assert_eq!(regions(&game.log_in(1, "")), json!(["up", "unchecked"]));
    sockets[0].listen(64).unwrap();
    game.server.wait_for_log(r#"relay "late" is in use again"#);
    assert_eq!(regions(&game.log_in(2, "")), json!(["late", "up", "unchecked"]));
}
