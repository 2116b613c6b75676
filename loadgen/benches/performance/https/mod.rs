//! Measures an RLink request over TLS, beside nginx returning the same body.

mod client;

mod nginx;
mod wrk;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use serde_json::Value;

use self::client::{Answer, Client};
use self::wrk::Wrk;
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
/// The server caches 100,000 profiles, and those of the sessions are among them.
const CACHED_ROWS: usize = 99_000;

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

/// Pages from the whole ladder come last, since they push the others' profiles out of the cache.
pub fn compare_pages() -> Result<()> {
    let rlink = RlinkServer::open(
        Muster::all()[0]
            .start_prepared("", |data| seeding::ladder(data, "SOLO_RM_RANKED", LADDER_ROWS))?,
    )?;
    table::head("A page of 100, from the top | CPU per request, µs");
    for rows in [PAGE_ROWS, CACHED_ROWS, LADDER_ROWS] {
        let route = |start| {
            format!(
                "/game/Leaderboard/getLeaderBoard?leaderboard_id={LADDER_ID}&start={start}&count={PAGE_ROWS}&"
            )
        };
        let mut routes = Vec::from_iter((1..=rows).step_by(PAGE_ROWS).map(route));
        routes.shuffle(&mut SmallRng::seed_from_u64(1));
        let case = rlink.case(&routes)?;
        // This also fills the cache.
        for Answer { body, .. } in rlink
            .client
            .get_all(rlink.port, if rows <= CACHED_ROWS { &case.paths } else { &case.paths[..1] })?
        {
            let table: Value = serde_json::from_str(&body)?;
            ensure!(
                (1..=3).all(|list| table[list].as_array().map(Vec::len) == Some(PAGE_ROWS)),
                "a page is not full: {body}"
            );
        }
        println!("| {rows} | {} |", alternate(ROUNDS, &mut [case])?[0][0]);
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
