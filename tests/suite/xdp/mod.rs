//! `--xdp`, over veth pairs in network namespaces. veth has only AF_XDP's copy mode.

mod matches;
mod refusals;
mod sending;

use std::path::Path;

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule};

use crate::support::namespaces::Namespace;
use crate::support::process::{MUSTER, Process};

fn serve(host: &Namespace, directory: &Path, options: &str) -> Result<Process, String> {
    host.enter(|| serve_here(directory, options))
}

fn serve_here(directory: &Path, options: &str) -> Result<Process, String> {
    // A PostgreSQL server outside the namespace would be out of reach.
    let command = Process::after_shell("unset MUSTER_STORE_URL", MUSTER);
    Process::start(command, directory, &Vec::from_iter(options.split(' ')))
}

/// Limits the capabilities of the programs that this thread starts.
fn keep_only(kept: CapabilitySet) {
    for capability in CapabilitySet::all().difference(kept).iter() {
        // The kernel may not know the newest ones.
        let _ = remove_capability_from_bounding_set(capability);
    }
}

/// Makes a system call fail for this thread and its children, if it matches a rule or there is none.
pub fn fail_call(call: i64, rules: Vec<SeccompRule>, error: i32) {
    let (refusal, architecture) = (SeccompAction::Errno(error as u32), std::env::consts::ARCH);
    let calls = [(call, rules)].into();
    let filter =
        SeccompFilter::new(calls, SeccompAction::Allow, refusal, architecture.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}
