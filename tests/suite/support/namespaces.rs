//! A server, a router and a client, each in its own network namespace, joined by veth pairs.
//!
//! ```text
//! server eth0 ── down0 router up0 ── eth0 client      192.0.2.0/24, then 198.51.100.0/24
//! server eth1 ────────────────────── eth1 client      203.0.113.0/24
//! ```
//!
//! The IPv6 networks are 2001:db8:1::/64, 2001:db8:2::/64 and 2001:db8:3::/64, in the same order.

use std::os::fd::AsFd;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::live::PATIENCE;
use super::skips;

/// It is removed when dropped.
pub struct Namespace(String);

/// What `ip` prints, or its error.
fn ip(arguments: &str) -> Result<String, String> {
    let mut command = Command::new("ip");
    command.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin");
    let output = command.args(arguments.split(' ')).output().map_err(|error| error.to_string())?;
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() { Ok(out) } else { Err(error) }
}

impl Namespace {
    fn new() -> Option<Self> {
        let name = format!("muster-test-{}-{:x}", std::process::id(), fastrand::u64(..));
        ip(&format!("netns add {name}")).ok()?;
        let namespace = Self(name);
        namespace.sysctl("ipv6/conf/default/accept_dad", 0);
        namespace.ip("link set lo up");
        Some(namespace)
    }

    /// Runs `ip` commands, with `; ` between them.
    #[track_caller]
    pub fn ip(&self, commands: &str) -> String {
        let run = |command| ip(&format!("-n {} {command}", self.0)).expect(command);
        commands.split("; ").map(run).collect()
    }

    pub fn sysctl(&self, name: &str, value: u32) {
        self.enter(|| std::fs::write(format!("/proc/sys/net/{name}"), value.to_string()).unwrap());
    }

    /// The sockets, threads and processes that `work` makes stay in the namespace.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let file = std::fs::File::open(format!("/run/netns/{}", self.0)).unwrap();
        let inside = || {
            move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            work()
        };
        std::thread::scope(|scope| scope.spawn(inside).join().unwrap())
    }

    /// A link gets its link-local address once it can carry IPv6.
    fn bring_up(&self, link: &str, addresses: &[&str]) {
        for address in addresses {
            self.ip(&format!("address add {address} dev {link}"));
        }
        let deadline = Instant::now() + PATIENCE;
        while self.ip(&format!("-6 address show dev {link} scope link -tentative")).is_empty() {
            assert!(Instant::now() < deadline, "{link} never came up");
            std::thread::park_timeout(Duration::from_millis(5));
        }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let _ = ip(&format!("netns delete {}", self.0));
    }
}

pub struct Hosts {
    pub server: Namespace,
    pub router: Namespace,
    pub client: Namespace,
}

impl Hosts {
    /// The server's `eth0` has this many queues. `None` if the test must be skipped.
    pub fn new(queues: usize) -> Option<Self> {
        let namespaces = [(); 3].map(|()| Namespace::new());
        let ([Some(server), Some(router), Some(client)], Ok(())) =
            (namespaces, muster_engine::Xdp::check_permitted())
        else {
            skips::skip("root, iproute2 and AF_XDP");
            return None;
        };
        for (near, name, far, far_name) in [
            (&server, "eth0", &router, "down0"),
            (&router, "up0", &client, "eth0"),
            (&server, "eth1", &client, "eth1"),
        ] {
            let queues = format!("numtxqueues {queues} numrxqueues {queues}");
            let peer = format!("peer name {far_name} {queues} netns {}", far.0);
            near.ip(&format!("link add name {name} {queues} type veth {peer}; link set {name} up"));
            far.ip(&format!("link set {far_name} up"));
        }
        let own = ["192.0.2.10/24", "192.0.2.11/24", "2001:db8:1::10/64", "2001:db8:1::11/64"];
        server.bring_up("eth0", &own);
        server.bring_up("eth1", &["203.0.113.10/24", "2001:db8:3::10/64"]);
        router.bring_up("down0", &["192.0.2.1/24", "2001:db8:1::1/64"]);
        router.bring_up("up0", &["198.51.100.1/24", "2001:db8:2::1/64"]);
        client.bring_up("eth0", &["198.51.100.2/24", "2001:db8:2::2/64"]);
        client.bring_up("eth1", &["203.0.113.2/24", "2001:db8:3::2/64"]);
        router.sysctl("ipv4/ip_forward", 1);
        router.sysctl("ipv6/conf/all/forwarding", 1);
        server.ip("route add default via 192.0.2.1; route add default via 2001:db8:1::1");
        client.ip("route add default via 198.51.100.1; route add default via 2001:db8:2::1");
        Some(Self { server, router, client })
    }

    /// Gives the router other addresses. The server's neighbour entries for the old ones stay valid.
    pub fn change_gateway(&self) {
        self.router
            .ip("link set down0 address 02:00:00:00:00:02; address add 192.0.2.2/24 dev down0");
        self.router.ip("address add 2001:db8:1::2/64 dev down0");
        self.server
            .ip("route replace default via 192.0.2.2; route replace default via 2001:db8:1::2");
    }
}
