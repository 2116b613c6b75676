//! The systemd unit that is shipped, as systemd judges it.

use std::process::Command;

use super::{assert_refused, muster};
use crate::admin::Operated;
use crate::support::process::MUSTER;
use crate::support::skips;

const UNIT: &str = include_str!("../../../docs/deploy/muster.service");
const INSTALLED: &str = "/usr/local/bin/muster";

#[test]
fn systemd_finds_the_unit_sound_and_hardened() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("muster.service");
    std::fs::write(&path, UNIT.replace(INSTALLED, MUSTER)).unwrap();
    // The threshold is an exposure of 2.0 out of 10.
    for arguments in ["verify --recursive-errors=no", "security --offline=true --threshold=20"] {
        let mut command = Command::new("systemd-analyze");
        let Ok(output) = command.args(arguments.split(' ')).arg(&path).output() else {
            return skips::skip("systemd-analyze");
        };
        // A misspelt setting draws only a warning.
        let warnings = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !warnings.contains("muster.service"), "{output:?}");
    }
}

#[test]
fn the_unit_and_the_image_pass_options_that_the_server_knows() {
    let of_unit = UNIT.lines().find_map(|line| line.split_once(INSTALLED)).unwrap().1.trim();
    let image = include_str!("../../../docs/deploy/Dockerfile");
    let of_image: Vec<String> = serde_json::from_str(image.split_once("CMD").unwrap().1).unwrap();
    for arguments in [of_unit, &of_image.join(" ")] {
        // An unknown option before `--help` is an error.
        let help = muster(".".as_ref(), &format!("{arguments} --help")).unwrap();
        assert!(help.starts_with("Run the server"), "{help}");
    }
}

#[test]
fn the_units_reload_fails_if_the_file_is_refused() {
    let own = Operated::start("");
    let line = UNIT.lines().find_map(|line| line.strip_prefix("ExecReload=")).unwrap();
    let arguments = line.strip_prefix(INSTALLED).unwrap().trim().replace("/var/lib/muster", "data");
    muster(own.directory.path(), &arguments).unwrap();
    own.rewrite_config("no_such_key = 1");
    assert_refused(own.directory.path(), &arguments, "no_such_key");
}
