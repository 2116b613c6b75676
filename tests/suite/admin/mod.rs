//! The admin API and `muster admin`, on the real binary.

mod access;
mod erasure;
mod moving_in;
mod observing;
mod orders;
mod players;
mod recordings;
mod staff;
mod transfer;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::live::LiveLobby;
use crate::support::process::{MUSTER, Process};

pub const TOKEN: &str = "sixteen-letters-and-more";
const CONFIG: &str = "ports.angen_plain = 0\nangen.load_test_logins = true\n";

pub struct Operated {
    pub server: Process,
    pub directory: TempDir,
}

fn serve(mut command: Command, directory: &TempDir) -> Process {
    command.env("MUSTER_ADMIN_TOKEN", TOKEN);
    Process::start(command, directory.path(), &["--config=muster.toml", "--cores=2"]).unwrap()
}

impl Operated {
    pub fn start(config: &str) -> Self {
        Self::start_by(Command::new(MUSTER), config)
    }

    pub fn restart(&mut self) {
        self.server.terminate();
        self.server = serve(Command::new(MUSTER), &self.directory);
    }

    pub fn start_by(command: Command, config: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("muster.toml"), [CONFIG, config].concat()).unwrap();
        Self { server: serve(command, &directory), directory }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn rewrite_config(&self, config: &str) {
        std::fs::write(self.path("muster.toml"), [CONFIG, config].concat()).unwrap();
    }

    /// What `muster admin` prints, or its error.
    pub fn admin_with(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut command = Command::new(MUSTER);
        command.args(["admin", "--data-dir=data"]).args(arguments).current_dir(&self.directory);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        if output.status.success() { Ok(out) } else { Err(error) }
    }

    pub fn admin(&self, line: &str) -> Result<String, String> {
        self.admin_with(&Vec::from_iter(line.split(' ')), "")
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.admin(&format!("{line} --json")).unwrap()).unwrap()
    }

    /// The status and the body.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> (u16, String) {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.server.listener("admin")));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let mut response = config.build().new_agent().run(request.body(body).unwrap()).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.request("GET", path, &[], &[])
    }

    pub fn call(&self, token: &str, name: &str, parameters: Value) -> (u16, Value) {
        let headers = [("Authorization", &*format!("Bearer {token}"))];
        let (status, body) = self.request(
            "POST",
            &format!("/api/{name}"),
            &headers,
            parameters.to_string().as_bytes(),
        );
        (status, serde_json::from_str(&body).unwrap())
    }

    /// Makes the account, and returns its pass.
    pub fn staff(&self, name: &str, role: &str) -> String {
        self.admin_with(&["add-account", name, "--role", role], "long secret\r\n").unwrap();
        let (_, pass) =
            self.call("", "sign-in", json!({ "name": name, "password": "long secret" }));
        pass["token"].as_str().unwrap().to_owned()
    }

    pub fn gamer(&self, name: &str) -> LiveLobby {
        LiveLobby::angen(&self.server, name)
    }
}
