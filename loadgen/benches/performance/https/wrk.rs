//! One round of load from `wrk`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};

use super::client::Answer;

pub const CONNECTIONS: usize = 32;
const ROUND_SECONDS: u32 = 1;

/// The client offers nothing else, so every server speaks the same version and cipher.
const OPENSSL_CONFIG: &str = "openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
MinProtocol = TLSv1.3
Ciphersuites = TLS_AES_128_GCM_SHA256
";

const SCRIPT: &str = r#"
local requests, last = {}, 0
function init()
  for path in io.lines("paths") do requests[#requests + 1] = wrk.format("GET", path) end
end
function request()
  last = last % #requests + 1
  return requests[last]
end
function done(summary)
  local e = summary.errors
  local errors = e.connect + e.read + e.write + e.status
  print(string.format("[%d,%d,%d]", summary.requests, summary.bytes, errors))
end
"#;

pub struct Wrk {
    program: PathBuf,
    directory: tempfile::TempDir,
}

impl Wrk {
    pub fn new() -> anyhow::Result<Self> {
        let directory = tempfile::tempdir()?;
        fs::write(directory.path().join("openssl.cnf"), OPENSSL_CONFIG)?;
        fs::write(directory.path().join("script.lua"), SCRIPT)?;
        Ok(Self { program: crate::process::find_program("wrk", "wrk")?, directory })
    }

    /// Asks for the paths in turn, and returns how many were answered.
    pub fn run(&self, port: u16, paths: &[String], sample: &Answer) -> anyhow::Result<usize> {
        fs::write(self.directory.path().join("paths"), paths.join("\n"))?;
        let output = Command::new(&self.program)
            .current_dir(&self.directory)
            .env("OPENSSL_CONF", "openssl.cnf")
            .args(["-t1", &format!("-c{CONNECTIONS}"), &format!("-d{ROUND_SECONDS}s")])
            .args(["-s", "script.lua", &format!("https://127.0.0.1:{port}")])
            .output()?;
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        let summary = text.lines().find_map(|line| serde_json::from_str(line).ok());
        let [count, bytes, errors]: [usize; 3] =
            summary.with_context(|| format!("wrk failed: {text}"))?;
        ensure!(count > 0 && errors == 0, "wrk met errors: {text}");
        // A refusal also has status 200, so only its size reveals it.
        let error = (bytes / count).abs_diff(sample.head_bytes + sample.body.len());
        ensure!(error <= sample.body.len() / 10, "the answers have the wrong size: {text}");
        Ok(count)
    }
}
