//! Upgrades on PostgreSQL, and of a cluster's nodes.

use serde_json::json;

use super::{Duel, sign_in, upgrade};
use crate::admin::Operated;
use crate::support::cluster::Cluster;
use crate::support::live::LiveMatrix;
use crate::support::postgres::Postgres;
use crate::support::until;

#[test]
fn each_node_is_upgraded_in_turn_and_the_others_notice_nothing() {
    let config = "angen.commands_per_minute = 10_000_000\nlimits.exempt_addresses = ['127.0.0.1']
                  queues = [{ id = 1, name = 'duel', ready_seconds = 120 }]";
    let Some(cluster) = Cluster::start(config) else { return };
    let nodes = &cluster.nodes;
    // The first room goes to the first node, which is the home too.
    let mut duel = Duel::start(&nodes[0].server);
    let mut waiting =
        [(1, "cat"), (2, "dan")].map(|(node, name)| sign_in(&nodes[node].server, name));
    waiting.iter_mut().for_each(|lobby| lobby.send("c.matchmaking.join_queue duel"));
    waiting.iter_mut().for_each(|lobby| _ = lobby.wait_for("s.matchmaking.ready_check"));
    let mut writers = [0, 1, 2].map(|node| nodes[node].gamer(&format!("writer{node}")));
    let lease = || cluster.postgres.query("SELECT holder, epoch FROM lease");
    let before = lease();

    duel.play_during(|| {
        std::thread::scope(|scope| {
            let operator = scope.spawn(|| [0, 1, 2, 0].map(|node| upgrade(&nodes[node])));
            for count in (1..).take_while(|_| !operator.is_finished()) {
                for writer in &mut writers {
                    writer.call("account/put_settings", json!({ "settings": { "count": count } }));
                }
            }
        })
    });
    duel.assert_still_logged_in();
    waiting.iter_mut().for_each(|lobby| lobby.send("c.matchmaking.ready"));
    for lobby in &mut waiting {
        let line = lobby.wait_for("s.matchmaking.match_room");
        let [_, address, ticket, ..] = Vec::from_iter(line.split('\t'))[..] else {
            panic!("{line}")
        };
        LiveMatrix::connect(address.parse().unwrap(), ticket).wait_for(|message| message.len() > 4);
    }
    assert_eq!(lease(), before);
    assert!(nodes.iter().all(|node| !node.server.log().contains("out of touch")));

    // The mirrors have been carried over too.
    nodes[0].admin("hand-over").unwrap();
    duel.play();
    duel.assert_still_logged_in();
}

#[test]
fn a_lone_server_keeps_its_lease_and_is_not_upgraded_while_postgresql_is_away() {
    let Some(mut postgres) = Postgres::start() else { return };
    let mut own =
        Operated::start(&format!("store.url = '{}'\nstop.drain_seconds = 0", postgres.url()));
    let mut duel = Duel::start(&own.server);
    let lease =
        |postgres: &Postgres, column| postgres.query(&format!("SELECT {column} FROM lease"));
    let epoch = lease(&postgres, "epoch");
    postgres.kill();
    let error = duel.play_during(|| own.admin("upgrade")).unwrap_err();
    assert!(error.contains("Nothing was upgraded: cannot use the database"), "{error}");

    postgres.restart();
    duel.play_during(|| until(|| own.admin("upgrade").is_ok()));
    own.gamer("newcomer");
    for _ in 0..2 {
        let expiry = lease(&postgres, "expires_at");
        until(|| lease(&postgres, "expires_at") != expiry);
    }
    assert!(own.server.terminate().success());
    assert_eq!(
        [lease(&postgres, "epoch"), lease(&postgres, "expires_at")],
        [epoch, vec![String::new()]]
    );
}
