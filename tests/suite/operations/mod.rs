mod backup;
mod latency;
mod monitoring;
pub mod seccomp;
mod service;
mod unit;

use std::path::Path;
use std::process::Command;

use crate::support::process::MUSTER;

/// What the command prints, or its error.
fn muster(directory: &Path, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(MUSTER);
    let output = command.args(arguments.split(' ')).current_dir(directory).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() { Ok(out) } else { Err(error) }
}

#[track_caller]
fn assert_refused(directory: &Path, arguments: &str, reason: &str) {
    let error = muster(directory, arguments).unwrap_err();
    assert!(error.contains(reason), "{error}");
}
