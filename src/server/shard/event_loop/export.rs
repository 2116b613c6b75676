//! One shard's part in an upgrade: it comes to rest, and is exported or imported.

use std::net::TcpStream;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, ensure};

use super::ServerShard;
use crate::protocols::{Context, Unfinished};
use muster_engine::{Activity, Io};
use muster_model::{Export, Input, Pools};

impl ServerShard {
    pub(in crate::server::shard) fn set_held(&mut self, is_held: bool, now: Instant) {
        self.is_held = is_held;
        self.fronts.iter_mut().for_each(|front| front.set_held(is_held, now));
    }

    /// Returns what is still under way. Has the home finish this node's commands soon, and give its
    /// ready checks time for the answers that are being held.
    pub(in crate::server::shard) fn hurry(&mut self, io: &Io, is_overdue: bool) -> Unfinished {
        self.to_home.push(Input::Hurry { node: self.node(), is_overdue });
        self.unfinished(io)
    }

    /// Runs one turn of a frozen shard. All shards step together, until none has mail for another.
    pub(in crate::server::shard) fn step(&mut self, io: &mut Io) {
        io.set_activity(Activity::Frozen);
        self.has_stream_events = false;
        self.run_parts(io);
        io.streams.prepare_export();
    }

    pub(in crate::server::shard) fn is_at_rest(&self, io: &Io) -> bool {
        let has_mail = !self.lanes.is_empty()
            || !self.to_home.is_empty()
            || self.matrix.game.has_mail()
            || self.fronts.iter().any(|front| front.has_mail());
        io.is_at_rest() && !self.has_stream_events && !has_mail
    }

    /// All shards must be at rest. Returns the state with its sockets.
    pub(in crate::server::shard) fn export(
        &self,
        io: &Io,
    ) -> anyhow::Result<(Export, Vec<Arc<TcpStream>>)> {
        ensure!(self.unfinished(io) < Unfinished::Commands, "a command has begun meanwhile");
        ensure!(self.home_slot.is_ready_for_export(), "the home has moved meanwhile");
        let (streams, sockets) = io.streams.export();
        let fronts = self.fronts.iter().map(|one| Export::write(io.now, |out| one.export(out)));
        let export = Export::write(io.now, |out| {
            out.put("streams", &streams);
            out.put("listeners", &Vec::from_iter(self.listeners.iter().map(|one| one.name)));
            out.put("admitted", &self.streams);
            out.put("proxied", &self.proxied);
            out.put("fronts", &Vec::from_iter(fronts));
            out.put("matrix", &self.matrix.save(io.now));
            out.put("pools", &(self.pools.0, self.pools.1.estimates(io.now)));
            out.put("home_link", &self.home_link);
            self.matrix.game.export(out);
            self.home_slot.export(out);
        });
        Ok((export, sockets))
    }

    /// For a shard on standby. It stays held.
    pub(in crate::server::shard) fn import(
        &mut self,
        io: &mut Io,
        export: &Export,
        sockets: Vec<TcpStream>,
    ) -> anyhow::Result<()> {
        let from = export.read(io.now);
        let (names, own) = (from.get::<Vec<String>>("listeners")?, &mut self.listeners);
        let is_same = |index: usize| own.get(index).is_some_and(|own| own.name == names[index]);
        ensure!((0..names.len()).all(is_same), "its listeners differ from {}", names.join(", "));
        self.streams = from.get("admitted")?;
        self.streams.values().for_each(|&listener| own[usize::from(listener)].open_count += 1);
        io.streams.import(from.get("streams")?, sockets, io.now);
        (self.proxied, self.home_link) = (from.get("proxied")?, from.get("home_link")?);
        self.matrix.restore(from.get("matrix")?, io.now);
        self.matrix.game.import(from)?;
        self.home_slot.import(from)?;
        let (stamp, estimates) = from.get("pools")?;
        self.pools = (stamp, Pools::with_estimates(estimates));

        self.set_held(true, io.now);
        let context = &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
        for (number, export) in from.get::<Vec<Export>>("fronts")?.iter().enumerate() {
            let front = self.fronts.get_mut(number).context("it has fewer protocols")?;
            front.import(context, export.read(from.now))?;
        }
        Ok(())
    }

    fn unfinished(&self, io: &Io) -> Unfinished {
        let handshakes = Unfinished::Dispensable.only_if(io.streams.has_handshakes());
        self.fronts.iter().map(|front| front.unfinished()).fold(handshakes, Unfinished::max)
    }
}
