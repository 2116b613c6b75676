//! Server CPU for an RLink request over TLS, beside nginx returning the same body, in one run.
//!
//! Each server has all its threads on the first CPU, and `wrk` runs on the last.

mod client;
mod ladder;
mod servers;
mod wrk;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use muster::unstable::engine::IoMode;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::client::Client;
use crate::servers::Server;
use crate::wrk::Wrk;

const ROUNDS: usize = 5;
/// More than `wrk` has connections, because a session takes its calls one at a time.
const SESSIONS: usize = 2 * wrk::CONNECTIONS;
const FIXED_ROUTE: &str = "/game/chat/getChatChannels?";
const FIXED_BODY: &str = "[0,[],100]";
const PAGE_ROWS: usize = 100;
/// The server caches 100,000 profiles, and those of the sessions are among them.
const CACHED_ROWS: usize = 99_000;

struct Muster {
    server: Server,
    client: Client,
    sessions: Vec<String>,
}

/// One kind of request to one server.
struct Case<'a> {
    name: String,
    server: &'a Server,
    paths: Vec<String>,
    body_bytes: usize,
    micros_per_request: Vec<f64>,
}

fn main() -> anyhow::Result<()> {
    let (wrk, nginx) = (find_program("wrk", "wrk")?, find_program("nginx", "nginx-light")?);
    let allowed = sched_getaffinity(None)?;
    let cpus = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)));
    ensure!(cpus.len() > 1, "this needs two CPUs: one for the servers and one for wrk");
    let directory = tempfile::tempdir()?;
    let (directory, seeded) = (directory.path(), directory.path().join("seeded"));

    // A first start makes the tables and the certificate, which all the servers then share.
    drop(Server::muster(&seeded, IoMode::Epoll)?);
    ladder::seed(&seeded)?;
    pin(cpus[0])?;
    let nginx = Server::nginx(&nginx, &directory.join("nginx"), &seeded, FIXED_BODY)?;
    let mut musters = Vec::new();
    for io in [IoMode::Uring, IoMode::Epoll] {
        let data_dir = directory.join(io.to_string());
        copy_files(&seeded, &data_dir)?;
        match Server::muster(&data_dir, io) {
            Err(error) if io == IoMode::Uring => println!("skipping {io}: {error}"),
            server => musters.push(Muster::log_in(server?, &seeded)?),
        }
    }
    pin(cpus[cpus.len() - 1])?;
    let wrk = Wrk::new(wrk, directory)?;

    println!("us of server CPU per request: median (lowest to highest) of {ROUNDS} rounds");
    compare_requests(&wrk, &musters, &nginx)?;
    compare_pages(&wrk, &musters)
}

fn compare_requests(wrk: &Wrk, musters: &[Muster], nginx: &Server) -> anyhow::Result<()> {
    let mut cases = Vec::new();
    for muster in musters {
        cases.push(muster.case("fixed answer", vec![FIXED_ROUTE.to_owned()])?);
    }
    let paths = cases[0].paths.clone();
    for server in musters.iter().map(|muster| &muster.server).take(1).chain([nginx]) {
        let body = musters[0].client.get(server.port, &paths[0])?;
        ensure!(body == FIXED_BODY, "{} answered {body}", server.name);
    }
    cases.insert(0, Case::new("fixed answer", nginx, paths, FIXED_BODY.len()));
    for muster in musters {
        let route = |id| format!("/game/account/getProfileName?profile_ids=%5B{id}%5D&");
        cases.push(muster.case("getProfileName", (1..=SESSIONS).map(route).collect())?);
    }
    alternate(wrk, &mut cases)?;
    for case in &cases[1..=musters.len()] {
        let rounds = case.micros_per_request.iter().zip(&cases[0].micros_per_request);
        let ratios = Vec::from_iter(rounds.map(|(muster, nginx)| muster / nginx));
        println!("{:52} {} times nginx", case.name, spread(&ratios));
    }
    Ok(())
}

/// Pages from the whole ladder come last, since they push the others' profiles out of the cache.
fn compare_pages(wrk: &Wrk, musters: &[Muster]) -> anyhow::Result<()> {
    for rows in [PAGE_ROWS, CACHED_ROWS, ladder::PLAYERS] {
        let mut routes = Vec::from_iter((1..=rows).step_by(PAGE_ROWS).map(|start| {
            let query = format!("leaderboard_id={}&start={start}&count={PAGE_ROWS}", ladder::ID);
            format!("/game/Leaderboard/getLeaderBoard?{query}&")
        }));
        fastrand::Rng::with_seed(1).shuffle(&mut routes);
        let mut cases = Vec::new();
        for muster in musters {
            let case = muster.case(&format!("ladder page of the top {rows}"), routes.clone())?;
            let pages = if rows <= CACHED_ROWS { &case.paths[..] } else { &case.paths[..1] };
            // This also fills the cache.
            for body in muster.client.get_all(muster.server.port, pages)? {
                let table: serde_json::Value = serde_json::from_str(&body)?;
                let is_full = |list| table[list].as_array().map(Vec::len) == Some(PAGE_ROWS);
                ensure!((1..=3).all(is_full), "a page is not full: {body}");
            }
            cases.push(case);
        }
        alternate(wrk, &mut cases)?;
    }
    Ok(())
}

fn alternate(wrk: &Wrk, cases: &mut [Case]) -> anyhow::Result<()> {
    for round in 0..ROUNDS {
        for case in &mut *cases {
            // Each round starts elsewhere, so that none finds the last one's pages still cached.
            let first = round * case.paths.len() / ROUNDS;
            let paths = [&case.paths[first..], &case.paths[..first]].concat();
            let before = case.server.cpu()?;
            let count = wrk.run(case.server.port, &paths, case.body_bytes);
            let count = count.with_context(|| case.name.clone())?;
            let micros = (case.server.cpu()? - before).as_secs_f64() * 1e6;
            case.micros_per_request.push(micros / count as f64);
        }
    }
    cases.iter().for_each(|case| println!("{:52} {}", case.name, spread(&case.micros_per_request)));
    Ok(())
}

impl Muster {
    fn log_in(server: Server, data_dir: &Path) -> anyhow::Result<Self> {
        let client = Client::new(data_dir)?;
        let logins = Vec::from_iter((1..=SESSIONS).map(|id| {
            format!("/game/login/platformlogin?accountType=STEAM&platformUserID={id}&alias=Bench{id}&clientLibVersion=194")
        }));
        let session = |body: String| {
            let welcome: serde_json::Value = serde_json::from_str(&body)?;
            let session = welcome[1].as_str().filter(|_| welcome[0] == 0);
            session.map(str::to_owned).with_context(|| format!("cannot log in: {body}"))
        };
        let sessions = client.get_all(server.port, &logins)?.into_iter().map(session);
        Ok(Self { sessions: sessions.collect::<Result<_, _>>()?, server, client })
    }

    /// The routes and the sessions take turns.
    fn case(&self, what: &str, routes: Vec<String>) -> anyhow::Result<Case<'_>> {
        let pairs = routes.iter().cycle().zip(self.sessions.iter().cycle());
        let paths = pairs.map(|(route, session)| format!("{route}sessionID={session}"));
        let paths = Vec::from_iter(paths.take(routes.len().max(SESSIONS)));
        let body = self.client.get(self.server.port, &paths[0])?;
        ensure!(body.starts_with("[0,"), "{what} was refused: {body}");
        Ok(Case::new(what, &self.server, paths, body.len()))
    }
}

impl<'a> Case<'a> {
    fn new(what: &str, server: &'a Server, paths: Vec<String>, body_bytes: usize) -> Self {
        let name = format!("{what}: {}", server.name);
        Self { name, server, paths, body_bytes, micros_per_request: Vec::new() }
    }
}

/// Debian keeps nginx in a directory that is only on root's path.
fn find_program(name: &str, package: &str) -> anyhow::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = places.map(|place| place.join(name)).find(|program| program.is_file());
    found.with_context(|| format!("{name} is missing. On Debian: apt-get install {package}"))
}

fn copy_files(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            std::fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Processes that are started from now on inherit it.
fn pin(cpu: usize) -> rustix::io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu);
    sched_setaffinity(None, &set)
}

fn spread(values: &[f64]) -> String {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    format!("{:.2} ({:.2} to {:.2})", values[values.len() / 2], values[0], values[values.len() - 1])
}
