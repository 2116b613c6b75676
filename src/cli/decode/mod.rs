//! `muster matrix decode`

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, bail};

use super::capture::{self, Origin};
use crate::wire::matrix::{Datagram, Direction, Handshake, Observer};

/// Picks one client's traffic out of everything that a network capture holds.
#[derive(Default)]
struct Conversation {
    /// The client and the server of the first POKE.
    ends: Option<(SocketAddr, SocketAddr)>,
}

impl Conversation {
    fn direction(&mut self, origin: Origin, bytes: &[u8]) -> Option<Direction> {
        let (from, to) = match origin {
            Origin::Labelled(direction) => return Some(direction),
            Origin::Addressed { from, to } => (from, to),
        };
        if let Ok(Datagram::Handshake(Handshake::Poke { .. })) = Datagram::parse(bytes) {
            self.ends.get_or_insert((from, to));
        }
        // The server's port changes after the handshake.
        match self.ends? {
            (client, server) if from == client && to.ip() == server.ip() => {
                Some(Direction::FromClient)
            }
            (client, server) if to == client && from.ip() == server.ip() => {
                Some(Direction::FromServer)
            }
            _ => None,
        }
    }
}

/// What was read before an error in the file is still printed.
pub fn run(path: &Path) -> anyhow::Result<()> {
    let (mut observer, mut conversation) = (Observer::default(), Conversation::default());
    let (mut unrelated, mut malformed, mut first_malformed) = (0, 0, None);
    let outcome = capture::read(path, |number, origin, bytes| {
        let direction = conversation.direction(origin, bytes);
        match direction.map_or(Ok(false), |direction| observer.observe(number, direction, bytes)) {
            Ok(belongs) => unrelated += u64::from(!belongs),
            Err(problem) => {
                malformed += 1;
                first_malformed.get_or_insert((number, problem));
            }
        }
    });
    if unrelated > 0 {
        eprintln!("muster: skipped {unrelated} datagrams that are not of the first connection");
    }
    if let Some((number, problem)) = first_malformed {
        eprintln!(
            "muster: {malformed} datagrams are malformed; the first is number {number}: {problem}"
        );
    }
    let summary = observer.finish();
    if let Some(summary) = &summary {
        super::print(&serde_json::to_string_pretty(summary)?)?;
    }
    outcome.with_context(|| path.display().to_string())?;
    if summary.is_none() {
        bail!("{}: no complete Matrix handshake, which decoding starts from", path.display());
    }
    Ok(())
}
