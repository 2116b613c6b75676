//! The steps by which an upgrade takes the state out of one build's shards, and puts it in the next's.
//!
//! Rooms play on until `export_shards`. After any step of an export, `resume_rooms` and
//! `release_clients` undo them all.

use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};

use super::control::{Control, TIMEOUT};
use super::event_loop::ServerShard;
use super::home::{Home, HomeResources};
use crate::protocols::Unfinished;
use crate::server::cluster::home_lanes::HOME_SHARD;
use crate::store::Store;
use muster_engine::{Activity, Io};
use muster_model::{Export, StoredState};

/// How long TLS handshakes may take once nothing is accepted. Commands go on meanwhile.
const HANDSHAKE_TIME: Duration = Duration::from_secs(1);
/// How long dispensable work is waited for while commands are held.
const DISPENSABLE_TIME: Duration = Duration::from_millis(250);
/// After this, logins that still wait for their password's hash are refused.
const LOGIN_TIME: Duration = Duration::from_secs(1);
/// The longest wait for commands, and for the store.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// The longest that the shards may take to come to rest. Nothing is relayed meanwhile.
const FREEZING_TIME: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

const STALLED: &str = "a shard has stalled";

impl Control {
    /// Leaves new connections and commands waiting. Returns once those under way are answered.
    pub fn hold_clients(&self) -> anyhow::Result<()> {
        self.everywhere(|_, io| io.set_activity(Activity::NotAccepting))?;
        poll(|waited| {
            let handshakes = self.everywhere(|_, io| io.streams.has_handshakes())?;
            Ok(!handshakes.contains(&true) || waited > HANDSHAKE_TIME)
        })?;
        self.everywhere(|shard, io| shard.set_held(true, io.now))?;
        poll(|waited| {
            let all = self.everywhere(move |shard, io| shard.hurry(io, waited > LOGIN_TIME))?;
            match all.into_iter().max() {
                Some(Unfinished::Commands) if waited > SETTLING_TIME => {
                    bail!("some commands are still under way; try again")
                }
                Some(Unfinished::Commands) => Ok(false),
                Some(Unfinished::Dispensable) => Ok(waited > DISPENSABLE_TIME),
                _ => Ok(true),
            }
        })
    }

    /// Stops the world, and waits until its store is idle. `None` unless this node is the home.
    pub fn export_home(&self) -> anyhow::Result<Option<Export>> {
        if !self.at_first_shard(|shard, _| shard.home_slot.hold()).context(STALLED)? {
            return Ok(None);
        }
        let mut export = None;
        poll(|waited| {
            ensure!(waited < SETTLING_TIME, "the database is too far behind; try again");
            let settle = move |shard: &mut ServerShard, _: &mut Io| {
                let home = shard.home_slot.home.as_mut()?;
                if waited > LOGIN_TIME {
                    home.world.refuse_waiting_hashes();
                }
                Some(home.export_if_settled())
            };
            export = self.at_first_shard(settle).context(STALLED)?.context("the home has moved")?;
            Ok(export.is_some())
        })?;
        Ok(export)
    }

    /// Freezes the shards, and returns each one's state with its sockets. `pass_cluster_mail` runs
    /// between their steps, and returns whether it has none left.
    pub fn export_shards(
        &self,
        mut pass_cluster_mail: impl FnMut() -> bool,
    ) -> anyhow::Result<Vec<(Export, Vec<Arc<TcpStream>>)>> {
        let began = Instant::now();
        loop {
            self.everywhere(ServerShard::step)?;
            if pass_cluster_mail()
                && !self.everywhere(|one, io| one.is_at_rest(io))?.contains(&false)
            {
                return self.everywhere(|shard, io| shard.export(io))?.into_iter().collect();
            }
            ensure!(began.elapsed() < FREEZING_TIME, "the shards do not come to rest");
        }
    }

    /// Checks that this build can read a home's export, and keeps nothing.
    pub fn check_home(&self, stored: StoredState, export: &Export) -> anyhow::Result<()> {
        Ok(Home::check(&self.active(), stored, export.read(Instant::now()))?)
    }

    /// The home stays held.
    pub fn import_home(&self, store: Store, seed: [u8; 32], export: Export) -> anyhow::Result<()> {
        let active = self.active();
        let resources = HomeResources::new(&active, store, seed, self.tasks.waker(HOME_SHARD))?;
        let import = move |shard: &mut ServerShard, io: &mut Io| {
            shard.home_slot.home = Some(Home::import(&active, resources, export.read(io.now))?);
            shard.home_slot.hold();
            Ok(())
        };
        self.at_first_shard(import).context(STALLED)?
    }

    /// The shards stay on standby.
    pub fn import_shards(&self, exports: Vec<(Export, Vec<TcpStream>)>) -> anyhow::Result<()> {
        let count = self.active().constants.shard_count;
        ensure!(exports.len() == count, "it has {count} shards, and not {}", exports.len());
        let import = |(index, (export, sockets))| {
            self.tasks.send(index, move |shard, io| shard.import(io, &export, sockets))
        };
        let outcomes = Vec::from_iter(exports.into_iter().enumerate().map(import));
        outcomes.iter().try_for_each(|outcome| outcome.recv_timeout(TIMEOUT).context(STALLED)?)
    }

    /// Lets the rooms play on, even if the home is still missing. A shard that has stalled does so
    /// once it recovers.
    pub fn resume_rooms(&self) {
        let _ = self.everywhere(|_, io| io.set_activity(Activity::NotAccepting));
    }

    /// Serves everyone again. It follows `resume_rooms`, which has brought the clocks up to date.
    pub fn release_clients(&self) {
        let _ = self.everywhere(|shard, io| {
            io.set_activity(Activity::Full);
            shard.set_held(false, io.now);
            shard.home_slot.release(io.now);
        });
    }

    /// For a build that has been replaced. It refuses operators' commands, and sends its last emails.
    pub fn retire(&self) {
        let mailer = self.at_first_shard(|shard, io| {
            shard.stop_operator_front(io);
            shard.home_slot.home.as_mut()?.mailer.take()
        });
        mailer.flatten().into_iter().for_each(|mailer| mailer.finish());
    }

    fn everywhere<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut ServerShard, &mut Io) -> T + Clone + Send + 'static,
    ) -> anyhow::Result<Vec<T>> {
        let outcomes = self.tasks.run_everywhere(TIMEOUT, work);
        outcomes.into_iter().collect::<Option<_>>().ok_or(anyhow!(STALLED))
    }
}

/// Asks `is_done` again and again, with the time that has passed.
fn poll(mut is_done: impl FnMut(Duration) -> anyhow::Result<bool>) -> anyhow::Result<()> {
    let began = Instant::now();
    while !is_done(began.elapsed())? {
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
