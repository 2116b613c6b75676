//! The checks against made-up `/proc` and `/sys` trees.

use std::{fs, io};

use super::*;

const LIMITS: &str = "proc/self/limits";
const STATUS: &str = "proc/self/status";
const TUNED: &[(&str, &str)] = &[
    (LIMITS, "Max open files  1024  524288  files\nMax locked memory  8388608  8388608  bytes"),
    (STATUS, "CapEff:\t0000000000000400\nSeccomp:\t0"),
    ("proc/self/cgroup", "0::/games/muster"),
    ("sys/fs/cgroup/games/muster/cpu.max", "max 100000"),
    ("proc/sys/kernel/osrelease", "6.8.0"),
    ("proc/sys/net/core/rmem_max", "4194304"),
    ("proc/sys/net/core/wmem_max", "4194304"),
    ("proc/sys/net/core/somaxconn", "4096"),
    // A connection from port 443 and one to it, but no listener.
    ("proc/net/tcp", "sl local rem st\n0: 0100007F:01BB 0100007F:9000 06\n1: 0:9000 0:01BB 01"),
    ("sys/devices/system/cpu/cpu2/cpufreq/scaling_governor", "performance"),
    ("sys/devices/system/cpu/cpu3/cpufreq/scaling_governor", "performance"),
    ("sys/devices/system/cpu/cpu3/topology/thread_siblings_list", "3,7"),
    ("sys/class/net/eth0/device/msi_irqs/40", "msix"),
    ("proc/irq/40/smp_affinity_list", "0-3"),
    ("proc/irq/40/effective_affinity_list", "0"),
];

struct Case {
    root: tempfile::TempDir,
    plan: Plan,
    probes: Probes,
}

impl Case {
    fn bare() -> Self {
        let [allowed_cpus, shard_cpus] = ["0-3", "2-3"].map(|list| list.parse().unwrap());
        Self {
            root: tempfile::tempdir().unwrap(),
            plan: Plan {
                config: Config::default(),
                allowed_cpus,
                shard_cpus,
                xdp: None,
                is_reserved: true,
            },
            probes: Probes { uring: Ok(()), pinning: Ok(()), xdp: Ok(0) },
        }
    }

    fn tuned_but(changes: &[(&str, &str)]) -> Self {
        let case = Self::bare();
        TUNED.iter().chain(changes).for_each(|(path, text)| case.write(path, text));
        case
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    /// Every finding that is not `Ok`, as printed.
    fn complaints(&self) -> Vec<String> {
        let findings = examine(&Host::at(self.root.path()), &self.plan, &self.probes);
        findings.iter().filter(|one| one.status != Status::Ok).map(Finding::to_string).collect()
    }

    #[track_caller]
    fn assert_only(&self, status: &str, parts: &[&str]) {
        let complaints = self.complaints();
        let [complaint] = &complaints[..] else { panic!("{complaints:?}") };
        assert!(complaint.starts_with(status), "{complaint}");
        assert!(parts.iter().all(|part| complaint.contains(part)), "{complaint}");
    }
}

#[test]
fn a_tuned_host_draws_no_complaint() {
    assert_eq!(Case::tuned_but(&[]).complaints(), [""; 0]);
}

#[test]
fn each_fault_draws_its_own_remedy() {
    let limits = |files, locked| format!("Max open files 9 {files}\nMax locked memory {locked} 9");
    for (path, text, remedy) in [
        (LIMITS, &*limits("4096", "unlimited"), "LimitNOFILE=101024"),
        (LIMITS, &limits("unlimited", "65536"), "`ulimit -l 1024`"),
        ("sys/kernel/mm/transparent_hugepage/enabled", "[madvise] never", "`ulimit -l 13312`"),
        ("proc/sys/net/core/wmem_max", "212992", "`sysctl -w net.core.wmem_max=4194304`"),
        ("proc/sys/net/core/somaxconn", "128", "net.core.somaxconn=4096"),
        (STATUS, "CapEff:\t0000000000000000", "cap_net_bind_service"),
        ("proc/net/tcp6", "0: 00000000:01BB 00000000:0000 0A", "sport = 443"),
        ("sys/devices/system/cpu/cpu3/cpufreq/scaling_governor", "powersave", "cpupower --cpu 3 "),
        ("sys/devices/system/cpu/cpu3/topology/thread_siblings_list", "2-3", "--cpus 2\n"),
        ("sys/fs/cgroup/games/cpu.max", "150000 100000", "quota of 1.5 CPUs"),
        ("proc/irq/40/effective_affinity_list", "3", "`echo 0-1 > /proc/irq/"),
    ] {
        Case::tuned_but(&[(path, text)]).assert_only("warn", &[remedy]);
    }
}

#[test]
fn a_capability_a_sysctl_or_the_configuration_lifts_a_limit() {
    let mut case = Case::tuned_but(&[
        (LIMITS, "Max open files 9 4096\nMax locked memory 0 0"),
        (STATUS, "CapEff:\t0000000000004000"),
        ("proc/sys/net/ipv4/ip_unprivileged_port_start", "443"),
    ]);
    case.plan.config = Config::parse("[limits]\ntcp_connections = 3000").unwrap();
    assert_eq!(case.complaints(), [""; 0]);
}

#[test]
fn a_refused_ring_is_traced_to_its_causes() {
    let mut case = Case::tuned_but(&[
        ("proc/sys/kernel/io_uring_disabled", "2"),
        (STATUS, "CapEff:\t400\nSeccomp:\t2"),
    ]);
    case.probes.uring = Err(StartError::Uring(io::Error::from_raw_os_error(libc::EPERM)));
    case.assert_only("warn", &["epoll", "disabled is 2", "seccomp filter is", "remedy: set"]);
    case.probes.uring = Err(StartError::Uring(io::Error::from_raw_os_error(libc::EINVAL)));
    case.assert_only("warn", &["Linux 6.8.0", "Linux 6.0 or later"]);
}

#[test]
fn a_cpu_list_must_be_usable_and_should_leave_room() {
    let mut case = Case::tuned_but(&[]);
    case.plan.shard_cpus = case.plan.allowed_cpus.clone();
    case.assert_only("warn", &["leave at least one CPU"]);
    case.probes.pinning = Err(io::Error::other("CPU 9 is absent"));
    case.assert_only("fail", &["CPU 9", "from 0-3"]);
}

#[test]
fn a_virtio_cards_queues_should_not_all_burden_one_shard() {
    let mut case = Case::tuned_but(&[("sys/devices/slot/virtio2/vendor", "")]);
    (case.plan.shard_cpus, case.plan.is_reserved) = (case.plan.allowed_cpus.clone(), false);
    case.write("sys/class/net/eth1/mtu", "1500");
    let link = case.root.path().join("sys/class/net/eth1/device");
    std::os::unix::fs::symlink("../../../devices/slot/virtio2", link).unwrap();
    for irq in 50..54 {
        case.write(&format!("sys/devices/slot/msi_irqs/{irq}"), "msix");
        case.write(&format!("proc/irq/{irq}/smp_affinity_list"), "0");
    }
    case.assert_only("warn", &["5 network interrupts land on CPU 0", "irqbalance"]);
    case.write("proc/irq/51/smp_affinity_list", "1");
    assert_eq!(case.complaints(), [""; 0]);
}

#[test]
fn what_cannot_be_read_is_unknown_and_not_fine() {
    let complaints = Case::bare().complaints();
    assert_eq!(complaints.iter().filter(|one| one.starts_with("unknown")).count(), 6);
    Case::tuned_but(&[("proc/sys/net/core/somaxconn", "many")])
        .assert_only("unknown", &["cannot make sense of /proc/sys/net/core/somaxconn"]);
}

#[test]
fn xdp_without_matrix_fails() {
    let mut case = Case::tuned_but(&[]);
    (case.plan.xdp, case.probes.xdp) = (Some("eth0".to_owned()), Ok(64));
    case.plan.config.protocols = Some([crate::protocols::Protocol::Spring].into());
    case.assert_only("fail", &["Matrix is off"]);
}
