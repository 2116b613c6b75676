//! One of two PostgreSQL hosts and one of two NATS hosts go silent, in network namespaces. Both
//! PostgreSQL hosts lead to one database, as two poolers would.

use std::net::{Ipv4Addr, TcpListener};

use rustix::process::Signal;
use serde_json::json;

use super::faults::{ONE_AT_A_TIME, QUEUE, play_through};
use crate::admin::Operated;
use crate::support::cluster::{Cluster, Nats};
use crate::support::free_port;
use crate::support::namespaces::Hosts;
use crate::support::postgres::Postgres;
use crate::support::proxy::Proxy;

/// The namespace `client` has this address, and stands for the host that fails.
const FAILING: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 2);

fn nats_pair() -> Option<[Nats; 2]> {
    let ports = [free_port(), free_port()];
    let [first, second] = [0, 1].map(|index| {
        let (own, other) = (ports[index], ports[1 - index]);
        let routes = format!("routes: [\"nats://127.0.0.1:{other}\"], no_advertise: true");
        Nats::start(
            &format!("cluster {{ name: pair, listen: \"127.0.0.1:{own}\", {routes} }}"),
            &[],
        )
    });
    Some([first?, second?])
}

#[test]
fn nobody_is_logged_out_and_matching_goes_on() {
    let _turn = ONE_AT_A_TIME.lock();
    let Some(hosts) = Hosts::new(1) else { return };
    hosts.server.enter(|| {
        let Some(([doomed, nats], postgres)) = nats_pair().zip(Postgres::start()) else { return };
        let [far_nats, far_postgres] = [doomed.port, postgres.port].map(|port| {
            let listener = hosts.client.enter(|| TcpListener::bind((FAILING, 0)).unwrap());
            Proxy::on(listener, (Ipv4Addr::LOCALHOST, port).into())
        });
        let config = format!(
            "store.url = '{}'\ncluster.nats_url = 'nats://{},nats://127.0.0.1:{}'\ncluster.nats_tls = false\n{QUEUE}",
            postgres.url().replace('@', &format!("@{},", far_postgres.address)),
            far_nats.address,
            nats.port
        );
        let nodes = Vec::from_iter((0..3).map(|_| Operated::start(&config)));
        let mut cluster = Cluster { nodes, nats, postgres };
        let mut bystanders = [0, 1, 2].map(|node| cluster.nodes[node].gamer(&format!("bystander{node}")));

        play_through(&mut cluster, "hosts silent", None, |_| {
            // The router drops its packets without a word, and its NATS stops talking to the other.
            hosts.router.ip(&format!("route add blackhole {FAILING}"));
            doomed.signal(Signal::STOP);
        });
        for (node, bystander) in cluster.nodes.iter().zip(&mut bystanders) {
            assert!(!node.server.log().contains("out of touch"), "{}", node.server.log());
            bystander.call("account/put_settings", json!({ "settings": { "is_here": true } }));
        }
    });
}
