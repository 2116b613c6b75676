//! Runs the generator, and servers for it.

use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

const LOADGEN: &str = env!("CARGO_BIN_EXE_muster-loadgen");
pub const PRODUCER_PASSWORD: &str = "the-password-of-a-producer";

pub fn output(arguments: &str) -> Output {
    let mut command = Command::new(LOADGEN);
    command.env("MUSTER_PRODUCER_PASSWORD", PRODUCER_PASSWORD);
    command.args(arguments.split(' ')).output().unwrap()
}

pub fn run(arguments: &str) -> (bool, Value) {
    let output = output(&format!("{arguments} --json"));
    let log = String::from_utf8_lossy(&output.stderr);
    (output.status.success(), serde_json::from_slice(&output.stdout).expect(&log))
}

pub fn assert_clean(arguments: &str, players: u32) -> Value {
    let (success, report) = run(arguments);
    let counts = ["players", "completed", "errors", "violations"].map(|key| report[key].clone());
    assert!(success && counts == [players, players, 0, 0], "{report}");
    report
}

/// The message of a command that must fail without a report.
pub fn refusal(arguments: &str) -> String {
    let output = output(arguments);
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// A server on 127.0.0.2, which the generator did not start.
pub struct Server {
    pub ready: Value,
    child: Child,
    directory: TempDir,
}

impl Server {
    pub fn start(config: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let [config_file, ready_file] =
            ["muster.toml", "ready.json"].map(|name| directory.path().join(name));
        std::fs::write(&config_file, config).unwrap();
        let mut command = Command::new(LOADGEN);
        command.arg("--be-the-throwaway-server").arg(directory.path()).stdin(Stdio::piped());
        command.args(["--bind=127.0.0.2", "--log-level=error", "--config"]).arg(config_file);
        let mut child = command.spawn().unwrap();
        while !ready_file.exists() {
            assert!(child.try_wait().unwrap().is_none(), "the server did not start");
            std::thread::sleep(Duration::from_millis(5));
        }
        let ready = serde_json::from_slice(&std::fs::read(ready_file).unwrap()).unwrap();
        Self { ready, child, directory }
    }

    pub fn listener(&self, name: &str) -> &str {
        self.ready["listeners"][name].as_str().unwrap()
    }

    /// The `--port` option that names its listeners.
    pub fn ports(&self) -> String {
        let port = |name| format!("{name}={}", self.listener(name).rsplit_once(':').unwrap().1);
        format!("--port={}", ["matrix", "spring", "angen", "rlink", "liveview"].map(port).join(","))
    }

    /// A copy of its ready file, with one text replaced.
    pub fn edited_ready_file(&self, from: &str, to: &str) -> PathBuf {
        let path = self.directory.path().join("edited.json");
        std::fs::write(&path, self.ready.to_string().replace(from, to)).unwrap();
        path
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` first closes its standard input, which tells it to stop.
        self.child.wait().unwrap();
    }
}
