//! Two network namespaces joined by a veth pair, for a server and its clients.
//!
//! Each end receives in a NAPI thread on its own side's CPU. On loopback the sender pays for the
//! receiver's work too, which hides most of what a cheaper way of sending saves.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::thread::{LinkNameSpaceType, Pid, move_into_link_name_space};

use crate::process::{cpu_time, cpus, find_program, pin_thread};

pub const SERVER_ADDRESS: &str = "10.0.0.1";
/// Like a network card that joins interrupts, an end looks for packets at intervals while they come.
/// The clients' is shorter, since the server sends in bursts.
const SERVER_POLL_NANOS: u32 = 1_000_000;
const CLIENT_POLL_NANOS: u32 = 100_000;

/// The thread that made it is in the clients' namespace until it is dropped.
pub struct Veth {
    /// The name of the server's namespace and of its interface.
    pub server: String,
    client: String,
    original: File,
    napi_thread: u32,
}

impl Veth {
    pub fn new() -> Result<Self> {
        let [server, client] = ["s", "c"].map(|side| format!("muster{side}{}", std::process::id()));
        let original = File::open("/proc/thread-self/ns/net")?;
        let mut own =
            Self { server: server.clone(), client: client.clone(), original, napi_thread: 0 };
        ip(&format!("netns add {server}")).context("this part needs root")?;
        ip(&format!("netns add {client}"))?;
        ip(&format!("-n {server} link add {server} type veth peer name {client} netns {client}"))?;
        own.napi_thread = set_up(&server, SERVER_ADDRESS, cpus().server, SERVER_POLL_NANOS)?;
        set_up(&client, "10.0.0.2", cpus().load, CLIENT_POLL_NANOS)?;
        ip(&format!("-n {server} route add default via 10.0.0.2"))?;
        ip(&format!("-n {client} route add local 10.64.0.0/16 dev lo"))?;
        enter(&client).map(|()| own)
    }

    /// The processes that `work` starts stay in the server's namespace.
    pub fn on_server<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        enter(&self.server)?;
        let outcome = work();
        enter(&self.client).and(outcome)
    }

    pub fn server_napi_time(&self) -> Result<Duration> {
        cpu_time(self.napi_thread).context("the NAPI thread has ended")
    }
}

impl Drop for Veth {
    fn drop(&mut self) {
        // A namespace may not have been made.
        let _ = move_into_link_name_space(self.original.as_fd(), Some(LinkNameSpaceType::Network));
        let _ = [&self.server, &self.client].map(|name| ip(&format!("netns delete {name}")));
    }
}

/// Brings an end up, and returns the id of its NAPI thread.
fn set_up(name: &str, address: &str, cpu: usize, poll_nanos: u32) -> Result<u32> {
    ip(&format!("-n {name} link set lo up"))?;
    ip(&format!("-n {name} address add {address}/24 dev {name}"))?;
    ip(&format!("-n {name} link set {name} up"))?;
    // veth uses NAPI only with GRO on, and only for senders that do not segment.
    let ethtool = find_program("ethtool", "ethtool")?;
    ip(&format!("netns exec {name} {} -K {name} gro on tso off", ethtool.display()))?;
    let switch = format!(
        "cd /sys/class/net/{name} && echo {poll_nanos} >gro_flush_timeout && echo 2 >napi_defer_hard_irqs && echo 1 >threaded"
    );
    run_ip(&["netns", "exec", name, "sh", "-c", &switch])?;
    let is_own = |id: &u32| {
        let command = fs::read_to_string(format!("/proc/{id}/comm"));
        command.is_ok_and(|command| command.starts_with(&format!("napi/{name}")))
    };
    let mut ids =
        fs::read_dir("/proc")?.filter_map(|one| one.ok()?.file_name().to_str()?.parse().ok());
    let id = ids.find(is_own).context("the NAPI thread cannot be seen from this PID namespace")?;
    // veth drops what does not fit in its ring of 256, so the thread must never wait for its CPU.
    ensure!(
        Command::new("chrt").args(["--fifo", "--pid", "1", &id.to_string()]).status()?.success()
    );
    pin_thread(Pid::from_raw(id as i32), cpu).map(|()| id)
}

fn enter(name: &str) -> Result<()> {
    let namespace = File::open(format!("/run/netns/{name}"))?;
    Ok(move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?)
}

fn ip(arguments: &str) -> Result<()> {
    run_ip(&Vec::from_iter(arguments.split(' ')))
}

fn run_ip(arguments: &[&str]) -> Result<()> {
    let output = Command::new(find_program("ip", "iproute2")?).args(arguments).output()?;
    let error = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "ip {}: {error}", arguments.join(" "));
    Ok(())
}
