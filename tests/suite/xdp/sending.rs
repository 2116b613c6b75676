//! One shard's sender, driven by hand. The receiving kernel checks every header and checksum.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::{Instant, SystemTime};

use muster_engine::{Counters, Io, Path, SendBatch, SendOffload, Xdp};

use super::fail_call;
use crate::support::live::PATIENCE;
use crate::support::namespaces::{Hosts, Namespace};
use crate::support::{millis, until};

/// The client's address behind the router, and the length of the IP and UDP headers.
const FAMILIES: [(&str, usize); 2] = [("198.51.100.2", 28), ("2001:db8:2::2", 48)];

struct Sender {
    offload: Box<dyn SendOffload>,
    socket: UdpSocket,
    io: Io,
}

impl Sender {
    fn new(hosts: &Hosts) -> Self {
        hosts.server.enter(|| {
            let socket =
                muster_engine::bind_udp("[::]:0".parse().unwrap(), 1, None).unwrap().remove(0);
            let offload =
                Xdp::open("eth0", socket.local_addr().unwrap(), 1).unwrap().offloads.remove(0);
            Self { offload, socket, io: Io::new(Instant::now(), SystemTime::now(), 0) }
        })
    }

    /// Sends one turn's datagrams as a driver does, and returns what was counted.
    fn send(&mut self, path: Path, payloads: &[Vec<u8>]) -> Counters {
        for payload in payloads {
            assert!(self.io.send_datagram(path, |out| out.extend(payload)));
        }
        self.io.now = self.io.now.max(Instant::now());
        self.offload.send(&mut self.io);
        SendBatch::default().send(&self.socket, &mut self.io.outbox);
        std::mem::take(&mut self.io.counters)
    }

    /// Sends datagrams, each of which must arrive, until one is counted as `counter`.
    #[track_caller]
    fn send_until(&mut self, receiver: &Receiver, length: usize, counter: &str) {
        until(|| {
            let payloads = payloads([length]);
            let counters = self.send(receiver.path, &payloads);
            receiver.expect(&payloads);
            counters.get(counter) == 1
        });
    }

    /// The same, where datagrams may be lost at first.
    #[track_caller]
    fn send_until_one_arrives(&mut self, receiver: &Receiver, length: usize, counter: &str) {
        receiver.socket.set_nonblocking(true).unwrap();
        until(|| {
            let (payloads, mut buffer) = (payloads([length]), [0; 4000]);
            let (counters, mut has_arrived) = (self.send(receiver.path, &payloads), false);
            while let Ok(count) = receiver.socket.recv(&mut buffer) {
                has_arrived = buffer[..count] == payloads[0];
            }
            has_arrived && counters.get(counter) == 1
        });
        receiver.socket.set_nonblocking(false).unwrap();
    }
}

struct Receiver {
    socket: UdpSocket,
    path: Path,
}

/// An address as a socket that is bound to `::` shows it.
fn mapped(ip: IpAddr) -> IpAddr {
    if let IpAddr::V4(ip) = ip { ip.to_ipv6_mapped().into() } else { ip }
}

impl Receiver {
    fn new(host: &Namespace, ip: &str) -> Self {
        let address = SocketAddr::new(ip.parse().unwrap(), 0);
        let socket = host.enter(|| muster_engine::bind_udp(address, 1, None).unwrap().remove(0));
        socket.set_nonblocking(false).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let remote = (mapped(address.ip()), socket.local_addr().unwrap().port()).into();
        Self { socket, path: Path { remote, local: None } }
    }

    #[track_caller]
    fn expect(&self, payloads: &[Vec<u8>]) {
        let mut buffer = [0; 4000];
        for payload in payloads {
            let (count, from) = self.socket.recv_from(&mut buffer).unwrap();
            assert_eq!(&buffer[..count], payload);
            assert!(self.path.local.is_none_or(|local| local == mapped(from.ip())), "{from}");
        }
    }
}

fn payloads(lengths: impl IntoIterator<Item = usize>) -> Vec<Vec<u8>> {
    let random = |length| std::iter::repeat_with(|| fastrand::u8(..)).take(length).collect();
    lengths.into_iter().map(random).collect()
}

#[test]
fn every_length_up_to_the_mtu_arrives_from_the_chosen_address() {
    let Some(hosts) = Hosts::new(1) else { return };
    let mut sender = Sender::new(&hosts);
    let sources = [["192.0.2.10", "192.0.2.11"], ["2001:db8:1::10", "2001:db8:1::11"]];
    for ((ip, header_bytes), sources) in FAMILIES.into_iter().zip(sources) {
        let mut receiver = Receiver::new(&hosts.client, ip);
        for source in sources {
            receiver.path.local = Some(mapped(source.parse().unwrap()));
            sender.send_until(&receiver, 1, "xdp_sent");
            for batch in payloads(1..=1500 - header_bytes).chunks(50) {
                assert_eq!(sender.send(receiver.path, batch).get("xdp_sent"), batch.len() as u64);
                receiver.expect(batch);
            }
        }
    }
}

#[test]
fn a_turn_with_more_datagrams_than_the_ring_holds_needs_no_socket() {
    let Some(hosts) = Hosts::new(1) else { return };
    let (mut sender, receiver) = (Sender::new(&hosts), Receiver::new(&hosts.router, "192.0.2.1"));
    sender.send_until(&receiver, 1, "xdp_sent");
    let batch = payloads([8; 2048]);
    assert_eq!(sender.send(receiver.path, &batch).to_string(), " xdp_sent=2048");
    // The receiver's buffer may hold no more than these.
    receiver.expect(&batch[..200]);
}

#[test]
fn a_datagram_over_the_mtu_takes_the_socket_and_is_not_overtaken() {
    let Some(hosts) = Hosts::new(1) else { return };
    let mut sender = Sender::new(&hosts);
    for (ip, header_bytes) in FAMILIES {
        let receiver = Receiver::new(&hosts.client, ip);
        sender.send_until(&receiver, 1, "xdp_sent");
        let batch = payloads([10, 1501 - header_bytes, 20, 3000, 30]);
        assert_eq!(
            sender.send(receiver.path, &batch).to_string(),
            " xdp_fallback_too_long=2 xdp_fallback_order=2 xdp_sent=1"
        );
        receiver.expect(&batch);
        assert_eq!(sender.send(receiver.path, &batch[..1]).get("xdp_sent"), 1);
    }
}

#[test]
fn a_lower_mtu_beyond_the_router_is_learnt() {
    let Some(hosts) = Hosts::new(1) else { return };
    let mut sender = Sender::new(&hosts);
    let receivers = FAMILIES.map(|(ip, _)| Receiver::new(&hosts.client, ip));
    receivers.iter().for_each(|receiver| sender.send_until(receiver, 1400, "xdp_sent"));
    hosts.router.ip("link set up0 mtu 1300");
    for receiver in &receivers {
        sender.send_until_one_arrives(receiver, 1400, "xdp_fallback_too_long");
        sender.send_until(receiver, 1200, "xdp_sent");
    }
}

#[test]
fn a_local_destination_and_another_interface_take_the_socket() {
    let Some(hosts) = Hosts::new(1) else { return };
    let mut sender = Sender::new(&hosts);
    for ip in ["127.0.0.1", "::1", "192.0.2.11", "2001:db8:1::11"] {
        sender.send_until(&Receiver::new(&hosts.server, ip), 9, "xdp_fallback_local");
    }
    for ip in ["203.0.113.2", "2001:db8:3::2"] {
        sender.send_until(&Receiver::new(&hosts.client, ip), 9, "xdp_fallback_other_route");
    }
}

#[test]
fn a_new_policy_rule_for_the_port_is_followed_and_so_is_its_removal() {
    let Some(hosts) = Hosts::new(1) else { return };
    let mut sender = Sender::new(&hosts);
    let port = sender.socket.local_addr().unwrap().port();
    for ((ip, _), (family, gateway)) in
        FAMILIES.into_iter().zip([("-4", "203.0.113.2"), ("-6", "2001:db8:3::2")])
    {
        let receiver = Receiver::new(&hosts.client, ip);
        hosts.server.ip(&format!("route add default via {gateway} table 7"));
        sender.send_until(&receiver, 9, "xdp_sent");
        hosts.server.ip(&format!("{family} rule add ipproto 17 sport {port} table 7"));
        sender.send_until(&receiver, 9, "xdp_fallback_unresolved");
        sender.send_until(&receiver, 9, "xdp_fallback_other_route");
        hosts.server.ip(&format!("{family} rule delete table 7"));
        sender.send_until(&receiver, 9, "xdp_sent");
    }
}

#[test]
fn a_new_gateway_invalidates_the_route_without_waiting_for_its_refresh() {
    for (ip, _) in FAMILIES {
        let Some(hosts) = Hosts::new(1) else { return };
        let (mut sender, receiver) = (Sender::new(&hosts), Receiver::new(&hosts.client, ip));
        sender.send_until(&receiver, 9, "xdp_sent");
        hosts.change_gateway();
        sender.send_until_one_arrives(&receiver, 9, "xdp_fallback_unresolved");
        sender.send_until(&receiver, 9, "xdp_sent");
    }
}

#[test]
fn an_address_that_the_host_has_lost_is_not_sent_from() {
    let Some(hosts) = Hosts::new(1) else { return };
    let mut sender = Sender::new(&hosts);
    for ((ip, _), (source, bits)) in
        FAMILIES.into_iter().zip([("192.0.2.11", 24), ("2001:db8:1::11", 64)])
    {
        let mut receiver = Receiver::new(&hosts.client, ip);
        receiver.path.local = Some(mapped(source.parse().unwrap()));
        sender.send_until(&receiver, 9, "xdp_sent");
        hosts.server.ip(&format!("address delete {source}/{bits} dev eth0"));
        until(|| sender.send(receiver.path, &payloads([9])).get("xdp_fallback_other_route") == 1);
    }
}

#[test]
fn a_stale_neighbour_is_checked_again_so_a_silent_change_is_found() {
    for ((ip, _), family) in FAMILIES.into_iter().zip(["ipv4", "ipv6"]) {
        let Some(hosts) = Hosts::new(1) else { return };
        // An entry goes stale only if it stays reachable for longer than the first probe's delay.
        for (name, value) in [
            ("base_reachable_time_ms", 2500),
            ("delay_first_probe_time", 1),
            ("retrans_time_ms", 100),
        ] {
            hosts.server.sysctl(&format!("{family}/neigh/eth0/{name}"), value);
        }
        let (mut sender, receiver) = (Sender::new(&hosts), Receiver::new(&hosts.client, ip));
        for counter in ["xdp_sent", "xdp_fallback_neighbour", "xdp_sent"] {
            sender.send_until(&receiver, 9, counter);
        }
        hosts.router.ip("link set down0 address 02:00:00:00:00:04");
        sender.send_until_one_arrives(&receiver, 9, "xdp_sent");
    }
}

#[test]
fn a_full_ring_and_a_stalled_device_take_the_socket_and_the_ring_is_sent_later() {
    let Some(hosts) = Hosts::new(1) else { return };
    let mut sender = Sender::new(&hosts);
    let [first, second] = [(); 2].map(|()| Receiver::new(&hosts.router, "192.0.2.1"));
    [&first, &second].iter().for_each(|receiver| sender.send_until(receiver, 9, "xdp_sent"));
    let queued = payloads([8; 1024]);
    hosts.server.enter(|| {
        // The kernel never hears of the ring's frames. The UDP socket uses another call.
        fail_call(libc::SYS_sendto, Vec::new(), libc::EAGAIN);
        // From here on, only the test moves the sender's clock.
        sender.io.now += PATIENCE;
        assert_eq!(sender.send(first.path, &queued).get("xdp_sent"), 1024);
        assert_eq!(sender.offload.send(&mut sender.io), Some(sender.io.now + millis(1)));
        for counter in ["xdp_fallback_ring_full", "xdp_fallback_stalled"] {
            let batch = payloads([9]);
            assert_eq!(sender.send(second.path, &batch).get(counter), 1);
            second.expect(&batch);
            sender.io.now += millis(100);
        }
    });
    assert_eq!(sender.offload.send(&mut sender.io), None);
    first.expect(&queued[..200]);
    sender.send_until(&second, 9, "xdp_sent");
}

#[test]
fn sending_resumes_after_the_link_was_down_and_survives_its_removal() {
    let Some(hosts) = Hosts::new(1) else { return };
    let (mut sender, receiver) =
        (Sender::new(&hosts), Receiver::new(&hosts.client, "198.51.100.2"));
    sender.send_until(&receiver, 9, "xdp_sent");
    hosts.server.ip("link set eth0 down; route add default via 203.0.113.2 metric 9");
    sender.send_until_one_arrives(&receiver, 9, "xdp_fallback_other_route");
    hosts.server.ip("link set eth0 up; route add default via 192.0.2.1");
    sender.send_until_one_arrives(&receiver, 9, "xdp_sent");
    hosts.server.ip("link delete eth0");
    sender.send_until_one_arrives(&receiver, 9, "xdp_fallback_other_route");
}
