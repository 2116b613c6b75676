//! A throwaway PostgreSQL server, and stores in one that `MUSTER_TEST_POSTGRES` names.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use muster::store::{NodeRegistry, Store};
use muster_model::Secret;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::skips::skip;
use super::until;

pub const PASSWORD: &str = "correct-horse";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

const SETTINGS: &str = "
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = off
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
";

pub struct Postgres {
    programs: PathBuf,
    pub port: u16,
    postmaster: Option<Child>,
    directory: TempDir,
}

impl Postgres {
    /// `None`, after saying so, if PostgreSQL is not installed.
    pub fn start() -> Option<Self> {
        let Some(programs) = find_programs() else {
            skip("PostgreSQL");
            return None;
        };
        let directory = tempfile::tempdir().unwrap();
        give_away(directory.path());
        let mut own = Self { programs, port: super::free_port(), postmaster: None, directory };
        own.write("password", PASSWORD);
        let mut initdb = own.command("initdb");
        initdb.args(["--pgdata=data", "--username=muster", "--pwfile=password", "--auth=password"]);
        let status = initdb.args(["--encoding=UTF8", "--no-locale", "--no-sync"]).status();
        assert!(status.unwrap().success(), "{}", own.log());
        own.write("data/postgresql.conf", SETTINGS);
        own.restart();
        Some(own)
    }

    pub fn url(&self) -> String {
        self.url_by(self.port)
    }

    /// For a proxy's port.
    pub fn url_by(&self, port: u16) -> String {
        format!("postgres://muster:{PASSWORD}@127.0.0.1:{port}/postgres")
    }

    pub fn query(&self, sql: &str) -> Vec<String> {
        query(&self.url(), sql)
    }

    /// The result as `psql --csv` prints it.
    pub fn csv(&self, sql: &str) -> String {
        let mut psql = self.command("psql");
        psql.args(["--csv", "--command", sql, &self.url()]).stdout(Stdio::piped());
        let output = psql.output().unwrap();
        assert!(output.status.success(), "{}", self.log());
        String::from_utf8(output.stdout).unwrap()
    }

    /// `kill -9` of all its processes. Each is in a process group of its own.
    pub fn kill(&mut self) {
        let Some(mut postmaster) = self.postmaster.take() else { return };
        let id = postmaster.id();
        kill_process(Pid::from_child(&postmaster), Signal::STOP).unwrap();
        until(|| status(id).is_none_or(|(state, _)| "TZ".contains(state)));
        let all = std::fs::read_dir("/proc").unwrap().flatten();
        let mut children: Vec<u32> =
            all.filter_map(|one| one.file_name().to_str()?.parse().ok()).collect();
        children.retain(|&child| status(child).is_some_and(|(_, parent)| parent == id));
        for &child in &children {
            kill_process(Pid::from_raw(child as i32).unwrap(), Signal::KILL).unwrap();
        }
        until(|| children.iter().all(|&child| status(child).is_none_or(|(state, _)| state == 'Z')));
        postmaster.kill().unwrap();
        postmaster.wait().unwrap();
    }

    /// Kills it if it runs. Returns once it takes connections again, on the same port.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = self.command("postgres");
        let postmaster = command.args(["-D", "data", "-p", &self.port.to_string()]).spawn();
        let id = self.postmaster.insert(postmaster.unwrap()).id();
        until(|| {
            assert!(status(id).is_some_and(|(state, _)| state != 'Z'), "{}", self.log());
            let text = std::fs::read_to_string(self.path("data/postmaster.pid"));
            text.is_ok_and(|text| text.starts_with(&format!("{id}\n")) && text.contains("\nready"))
        });
    }

    /// Restarts it with this certificate, these further settings, and one rule of `pg_hba.conf`.
    pub fn use_tls(&mut self, certificate: &str, key: &str, settings: &str, rule: &str) {
        self.write("data/server.crt", certificate);
        self.write("data/server.key", key);
        self.write("data/postgresql.conf", &format!("{SETTINGS}ssl = on\n{settings}"));
        self.write("data/pg_hba.conf", rule);
        self.restart();
    }

    pub fn admits_libpq(&self, url: &str) -> bool {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.env_clear().args(["--no-password", "--command=SELECT", url]);
        psql.output().unwrap().status.success()
    }

    fn command(&self, program: &str) -> Command {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.directory).env_clear().stdout(Stdio::null()).stderr(log);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
        rustix::fs::chmod(self.path(name), rustix::fs::Mode::from_raw_mode(0o600)).unwrap();
        give_away(&self.path(name));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike a kill, this frees its shared memory.
        if let Some(postmaster) = &mut self.postmaster {
            let _ = kill_process(Pid::from_child(postmaster), Signal::QUIT);
            let _ = postmaster.wait();
        }
    }
}

/// Debian keeps them off the path.
fn find_programs() -> Option<PathBuf> {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    (versions.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path)))
        .find(|directory| directory.join("initdb").exists() && directory.join("postgres").exists())
}

fn give_away(path: &Path) {
    if geteuid().is_root() {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// A process's state and parent.
fn status(id: u32) -> Option<(char, u32)> {
    let text = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = text.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

/// Each row with `|` between its values.
pub fn query(url: &str, sql: &str) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let messages = runtime.block_on(async {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        client.simple_query(sql).await.unwrap()
    });
    let show = |message| {
        let SimpleQueryMessage::Row(row) = message else { return None };
        Some(Vec::from_iter((0..row.len()).map(|index| row.get(index).unwrap_or(""))).join("|"))
    };
    messages.into_iter().filter_map(show).collect()
}

/// Takes the lease for no time, so that the next call can take it in turn.
pub fn take_over(url: &str, data_dir: &Path) -> Store {
    let (url, mut epoch) = (Secret::new(url), None);
    let register = NodeRegistry::connect(&url).unwrap();
    until(|| {
        epoch = register.acquire(1, Duration::ZERO).ok().flatten();
        epoch.is_some()
    });
    Store::connect(&url, epoch.unwrap(), data_dir).unwrap()
}

pub fn named_store(data_dir: &Path) -> Option<Store> {
    Some(take_over(&named_url(data_dir)?, data_dir))
}

/// If `MUSTER_TEST_POSTGRES` holds a URL, that of a schema there which is the directory's own.
pub fn named_url(directory: &Path) -> Option<String> {
    let server = std::env::var("MUSTER_TEST_POSTGRES").ok()?;
    let schema = format!("test_{}", hex::encode(directory.file_name()?.as_encoded_bytes()));
    query(&server, &format!("CREATE SCHEMA IF NOT EXISTS {schema}"));
    let joint = if server.contains('?') { '&' } else { '?' };
    Some(format!("{server}{joint}options=-csearch_path%3D{schema}"))
}
