//! Checks that io_uring works, and explains why if it does not.

use super::finding::{Advice, CheckResult};
use super::host::Host;
use muster_engine::{StartError, uring_remedy};

const SECCOMP_FILTERED: &str = "2";

pub fn check(host: &Host, probe: &Result<(), StartError>) -> CheckResult {
    let release: String = host.sysctl("kernel.osrelease").unwrap_or_else(|_| "?".to_owned());
    let error = match probe {
        Ok(()) => {
            return Ok(Advice::Fine(format!(
                "Linux {release} gives every shard a ring with multishot accept and receive, \
                 provided buffers and cooperative task running"
            )));
        }
        Err(StartError::Uring(error)) => error,
        Err(other) => return Err(other.to_string()),
    };
    let mut found = format!("Linux {release} refuses it, so the server would use epoll: {error}");
    if let Ok(level @ 1..) = host.sysctl::<u8>("kernel.io_uring_disabled") {
        found += &format!("; kernel.io_uring_disabled is {level}");
    }
    if host.labelled("/proc/self/status", "Seccomp:").is_ok_and(|mode| mode == SECCOMP_FILTERED) {
        found += "; a seccomp filter is in force";
    }
    Ok(Advice::Warn { found, remedy: uring_remedy(error) })
}
