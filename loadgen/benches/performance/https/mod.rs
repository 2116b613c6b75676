//! Measures an RLink request over TLS, beside nginx returning the same body.

mod client;

mod nginx;
mod wrk;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use self::client::{Answer, Client};
use self::wrk::Wrk;
use crate::lobby::Player;
use crate::process::{Muster, Process};
use crate::seeding;
use crate::table::{self, ROUNDS, Series};

/// More than `wrk` has connections, because a session takes its calls one at a time.
const SESSIONS: usize = 2 * wrk::CONNECTIONS;
const FIXED_ROUTE: &str = "/game/chat/getChatChannels?";
const FIXED_BODY: &str = "[0,[],100]";
const LADDER_ID: u32 = 3;
const LADDER_ROWS: usize = 1_000_000;
const PAGE_ROWS: usize = 100;
const LADDER_NAME: &str = "SOLO_RM_RANKED";
const ANGEN_PAGES_PER_ROUND: usize = 1000;

struct RlinkServer {
    server: Process,
    port: u16,
    client: Client,
    sessions: Vec<String>,
}

/// One kind of request to one server.
struct Case<'a> {
    server: &'a Process,
    port: u16,
    paths: Vec<String>,
    /// The answer to the first path. The other answers must have nearly the same size.
    sample: Answer,
}

pub fn compare() -> Result<()> {
    let servers = Result::<Vec<_>>::from_iter(
        Muster::all().iter().map(|muster| RlinkServer::open(muster.start("")?)),
    )?;
    let (nginx, port) = nginx::start(&servers[0].server.path("data"), FIXED_BODY)?;
    let mut cases = Result::<Vec<_>>::from_iter(
        servers.iter().map(|rlink| rlink.case(&[FIXED_ROUTE.to_owned()])),
    )?;
    let paths = cases[0].paths.clone();
    let sample = servers[0].client.get(port, &paths[0])?;
    ensure!(sample.body == cases[0].sample.body, "the bodies differ");
    cases.insert(0, Case { server: &nginx, port, paths, sample });
    let routes = Vec::from_iter(
        (1..=SESSIONS).map(|id| format!("/game/account/getProfileName?profile_ids=%5B{id}%5D&")),
    );
    cases.push(servers[0].case(&routes)?);
    let costs = alternate(2 * ROUNDS + 1, &mut cases)?;
    table::head("| CPU per request, µs | Times nginx");
    for (index, (case, [cost])) in cases.iter().zip(&costs).enumerate() {
        let route = if index + 1 == cases.len() {
            ": `getProfileName`, which goes to the world"
        } else {
            ""
        };
        println!("| {}{route} | {cost} | {} |", case.server.name, cost.over(&costs[0][0]));
    }
    table::compare_drivers(cases.iter().zip(costs).map(|(one, [cost])| (&one.server.name, cost)));
    Ok(())
}

/// Compares a ladder's first page with pages from all of it, on RLink and on Angen.
pub fn compare_pages() -> Result<()> {
    let seed = |data: &_| seeding::ladder(data, LADDER_NAME, LADDER_ROWS);
    let rlink = RlinkServer::open(Muster::all()[0].start_prepared("", seed)?)?;
    println!("\nMemory at the start: {} MiB", rlink.server.usage()?.resident_bytes >> 20);
    let mut offsets = Vec::from_iter((0..LADDER_ROWS).step_by(PAGE_ROWS));
    offsets.shuffle(&mut SmallRng::seed_from_u64(1));
    let route = |offset: &usize| {
        let start = offset + 1;
        format!(
            "/game/Leaderboard/getLeaderBoard?leaderboard_id={LADDER_ID}&start={start}&count={PAGE_ROWS}&"
        )
    };
    let mut cases =
        [rlink.case(&[route(&0)])?, rlink.case(&Vec::from_iter(offsets.iter().map(route)))?];
    for Case { sample, .. } in &cases {
        let table: Value = serde_json::from_str(&sample.body)?;
        let is_full = |list: usize| table[list].as_array().map(Vec::len) == Some(PAGE_ROWS);
        ensure!((1..=3).all(is_full), "a page is not full: {table}");
    }
    let on_rlink = alternate(ROUNDS, &mut cases)?;

    let mut player = Player::log_in(&rlink.server, "ada")?;
    let mut walks = [[0].iter().cycle(), offsets.iter().cycle()];
    let on_angen = table::alternate(ROUNDS, &mut walks, |walk| {
        let read_page = |offset: usize| {
            let command = json!({ "ladder": LADDER_NAME, "start": offset + 1, "limit": PAGE_ROWS });
            let page = player.call("rating/get_ladder", command)?;
            ensure!(
                page["rows"][PAGE_ROWS - 1]["rank"] == offset + PAGE_ROWS,
                "a wrong page: {page}"
            );
            Ok(())
        };
        let mut pages = walk.take(ANGEN_PAGES_PER_ROUND).copied();
        Ok([rlink.server.cost(|| pages.try_for_each(read_page).map(|()| ANGEN_PAGES_PER_ROUND))?])
    })?;

    table::head("CPU for a page of 100, µs | The first | A random one | Ratio");
    for (name, costs) in [("RLink", on_rlink), ("Angen", on_angen)] {
        let ([first], [random]) = (&costs[0], &costs[1]);
        println!("| {name} | {first} | {random} | {} |", random.over(first));
    }
    Ok(())
}

fn alternate(rounds: usize, cases: &mut [Case]) -> Result<Vec<[Series; 1]>> {
    let wrk = Wrk::new()?;
    table::alternate(rounds, cases, |Case { server, port, paths, sample }| {
        // Each round starts at a different path, so that none finds the last round's pages still
        // cached.
        let step = paths.len() / rounds;
        paths.rotate_left(step);
        Ok([server.cost(|| wrk.run(*port, paths, sample))?])
    })
}

impl RlinkServer {
    fn open(server: Process) -> Result<Self> {
        let (client, port) = (Client::new(&server.path("data"))?, server.listener("rlink")?.port());
        let logins = Vec::from_iter((1..=SESSIONS).map(|id| {
            format!("/game/login/platformlogin?accountType=STEAM&platformUserID={id}&alias=Bench{id}&clientLibVersion=194&macAddress=a")
        }));
        let session = |Answer { body, .. }| {
            let welcome: Value = serde_json::from_str(&body)?;
            let session = welcome[1].as_str().filter(|_| welcome[0] == 0);
            session.map(str::to_owned).with_context(|| format!("cannot log in: {body}"))
        };
        let sessions = client.get_all(port, &logins)?.into_iter().map(session);
        Ok(Self { sessions: sessions.collect::<Result<_>>()?, server, port, client })
    }

    /// Cycles through the routes and the sessions together.
    fn case(&self, routes: &[String]) -> Result<Case<'_>> {
        let pairs = routes.iter().cycle().zip(self.sessions.iter().cycle());
        let paths = pairs.map(|(route, session)| format!("{route}sessionID={session}"));
        let paths = Vec::from_iter(paths.take(routes.len().max(SESSIONS)));
        let sample = self.client.get(self.port, &paths[0])?;
        ensure!(sample.body.starts_with("[0,"), "{} was refused: {}", paths[0], sample.body);
        Ok(Case { server: &self.server, port: self.port, paths, sample })
    }
}
