//! The `muster` binary as a child process.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use muster::server::Ready;
use rustix::process::{Pid, Signal, kill_process};

use super::live::PATIENCE;
use super::postgres::named_url;

pub const MUSTER: &str = env!("CARGO_BIN_EXE_muster");

pub struct Process {
    child: Child,
    pub ready: Ready,
    ready_file: PathBuf,
    log: PathBuf,
}

impl Process {
    /// `command` runs the binary. `Err` holds the log of a server that refused to start.
    pub fn start(mut command: Command, directory: &Path, options: &[&str]) -> Result<Self, String> {
        command.envs(named_url(directory).map(|url| ("MUSTER_STORE_URL", url)));
        let run = fastrand::u64(..);
        let [ready, log] = ["json", "log"].map(|kind| directory.join(format!("{run}.{kind}")));
        command.args(["serve", "--ephemeral-ports", "--data-dir=data", "--ready-file"]).arg(&ready);
        command.args(options).current_dir(directory).stderr(std::fs::File::create(&log).unwrap());
        let (mut child, deadline) = (command.spawn().unwrap(), Instant::now() + PATIENCE);
        while !ready.exists() && Instant::now() < deadline {
            if let Some(status) = child.try_wait().unwrap() {
                assert_eq!(status.code(), Some(1));
                return Err(std::fs::read_to_string(log).unwrap());
            }
            std::thread::park_timeout(super::millis(2));
        }
        if !ready.exists() {
            let _ = (child.kill(), child.wait());
            panic!("it never got ready: {}", std::fs::read_to_string(log).unwrap());
        }
        let ready_file = ready;
        let ready = serde_json::from_slice(&std::fs::read(&ready_file).unwrap()).unwrap();
        Ok(Self { child, ready, ready_file, log })
    }

    /// Runs the binary after a line of shell, such as a `ulimit`.
    pub fn after_shell(line: &str, binary: impl AsRef<Path>) -> Command {
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("{line} && exec \"$0\" \"$@\"")).arg(binary.as_ref());
        command
    }

    /// After an upgrade it names another process.
    pub fn current_ready(&self) -> Ready {
        serde_json::from_slice(&std::fs::read(&self.ready_file).unwrap()).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn listener(&self, name: &str) -> SocketAddr {
        self.ready.listeners[name]
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The log is written by a thread of its own, so a line can trail the reply that it is about.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        super::until(|| self.log().contains(text));
        self.log()
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.child.wait().unwrap()
    }

    /// For one that ends by itself.
    pub fn wait(&mut self) -> ExitStatus {
        super::until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
