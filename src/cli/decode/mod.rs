//! `muster matrix decode`: summarises a captured Matrix connection.

mod connections;
mod copies;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::ensure;

use self::connections::{Captured, Connections};
use self::copies::Copies;
use super::capture::{self, Item, Loss};
use muster_wire::matrix::{Direction, Gap, Observer, split_segments};

#[derive(Default)]
struct Decoder {
    observer: Observer,
    connections: Connections,
    copies: Copies,
    copy_count: u64,
    unrelated_count: u64,
    /// Frames that could not be read. They are reported only if they may belong to the chosen
    /// connection.
    unreadable: Vec<(u64, Option<[IpAddr; 2]>, Loss)>,
    /// For each reason, the number of the first datagram lost to it, and how many were lost.
    losses: BTreeMap<String, (u64, u64)>,
}

impl Decoder {
    fn take(&mut self, number: u64, item: Item) {
        match item {
            Item::Labelled(direction, payload) => {
                split_segments(payload).for_each(|bytes| self.observe(number, direction, bytes))
            }
            Item::Udp(udp) => {
                let own = self.connections.select(number, &udp);
                // The datagram is cut so short that it may have been a handshake.
                if own.is_empty() && udp.is_cut && udp.payload.iter().take(4).all(|&byte| byte == 0)
                {
                    self.unreadable.push((number, Some([udp.from.ip(), udp.to.ip()]), Loss::Cut));
                }
                own.iter().for_each(|captured| self.take_captured(captured));
            }
            Item::Unreadable(hosts, loss) => self.unreadable.push((number, hosts, loss)),
        }
    }

    fn take_captured(&mut self, captured: &Captured) {
        let &Captured { frame, direction, interface, ref payload, is_cut } = captured;
        if is_cut {
            return self.note_loss(frame, Loss::Cut.to_string());
        }
        for bytes in split_segments(payload) {
            if self.copies.is_copy(direction, interface, bytes) {
                self.copy_count += 1;
            } else {
                self.observe(frame, direction, bytes);
            }
        }
    }

    fn observe(&mut self, number: u64, direction: Direction, bytes: &[u8]) {
        match self.observer.observe(number, direction, bytes) {
            Ok(belongs) => self.unrelated_count += u64::from(!belongs),
            Err(problem) => self.note_loss(number, format!("malformed: {problem}")),
        }
    }

    fn note_loss(&mut self, number: u64, reason: String) {
        let (first, count) = self.losses.entry(reason).or_insert((number, 0));
        (*first, *count) = (number.min(*first), *count + 1);
    }

    /// Describes everything that was sent on the connection but is missing from the summary.
    fn problems(&mut self) -> Vec<String> {
        for (number, hosts, loss) in std::mem::take(&mut self.unreadable) {
            if hosts.is_none_or(|hosts| self.connections.may_concern(hosts)) {
                self.note_loss(number, loss.to_string());
            }
        }
        let losses = self.losses.iter().map(|(reason, (first, count))| {
            format!("{count} datagrams, from number {first} on, are {reason}")
        });
        let gaps = self.observer.gaps().into_iter().map(|Gap { dir, channel, sequence }| {
            let sender = if dir == Direction::FromClient { "client" } else { "server" };
            format!("the {sender}'s packet {sequence} on channel {channel} is missing, so that channel is decoded only up to there")
        });
        let sealed = "the connection is sealed, so its packets cannot be read";
        losses.chain(gaps).chain(self.observer.is_sealed().then(|| sealed.to_owned())).collect()
    }
}

/// Prints what could be decoded, even if parts are missing. Without `connection`, the capture must
/// hold only one.
pub fn run(path: &Path, connection: Option<NonZeroUsize>) -> anyhow::Result<()> {
    let wanted = connection.map_or(1, NonZeroUsize::get);
    let mut decoder = Decoder { connections: Connections::new(wanted), ..Decoder::default() };
    let outcome = capture::read(path, |number, item| match item {
        // A file of JSON lines has no addresses, so it holds one connection.
        Item::Labelled(..) if wanted > 1 => {}
        item => decoder.take(number, item),
    });
    let mut problems = Vec::from_iter(outcome.err().map(|error| format!("{error:#}")));
    problems.extend(decoder.problems());
    let Decoder { observer, connections, copy_count, unrelated_count, .. } = decoder;
    if copy_count > 0 {
        eprintln!(
            "muster: skipped {copy_count} copies of datagrams that were captured more than once"
        );
    }
    if unrelated_count > 0 {
        eprintln!("muster: skipped {unrelated_count} datagrams that are not of this connection");
    }
    let (count, without_handshake_count) =
        (connections.count(), connections.without_handshake_count());
    match observer.finish() {
        Some(summary) => super::print(&serde_json::to_string_pretty(&summary)?)?,
        None if count > 0 => {
            problems.push(format!("there is no connection {wanted}, only {count}"))
        }
        None => {
            problems.push("no complete Matrix handshake, which decoding starts from".to_owned())
        }
    }
    if connection.is_none() && connections.has_others() {
        problems.push(format!(
            "only the first of {count} connections is decoded; choose one with --connection"
        ));
    }
    if connection.is_none() && without_handshake_count > 0 {
        problems.push(format!("{without_handshake_count} connections began before the capture, and cannot be decoded; --connection 1 leaves them out"));
    }
    ensure!(problems.is_empty(), "{}: {}", path.display(), problems.join("\n  and "));
    Ok(())
}
