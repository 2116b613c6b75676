//! What work costs, as the time that one account takes to earn it.
//!
//! Costs follow from what a command gives out, never from a clock, so they are the same on every
//! machine and in the simulation. An account that spends all it earns uses about 1% of a core.

use std::io::Write;
use std::time::Duration;

use muster_model::{
    Announcement, Capabilities, ConnectionId, Output, Push, Refusal, Reply, Request, query,
};
use serde::Serialize;

pub const COMMAND: Duration = Duration::from_millis(2);
/// For each lobby or the like that a command looks through.
pub const SCANNED_ITEM: Duration = Duration::from_micros(20);
/// Parsing, copying or encoding one byte for oneself.
pub const BYTE: Duration = Duration::from_micros(1);
/// What one listener is sent by one account comes to 33 kB a second at most.
const BYTE_FOR_OTHERS: Duration = Duration::from_micros(30);
/// For a private message to someone who is being flooded.
pub const BYTE_FOR_FLOODED: Duration = Duration::from_millis(2);
/// A system call for each receiver, and a copy of the bytes.
const DELIVERY: Duration = Duration::from_micros(200);
const DELIVERED_BYTE: Duration = Duration::from_nanos(250);
const STORE_READ: Duration = Duration::from_millis(5);
/// For a request that reads thousands of rows to give a few.
const STORE_SCAN: Duration = Duration::from_secs(1);
const STORE_WRITE: Duration = Duration::from_millis(20);
const STORED_BYTE: Duration = Duration::from_micros(30);
/// In a table from which nothing is ever deleted.
const PERMANENT_BYTE: Duration = Duration::from_micros(250);
/// For a lobby's password, which is checked with no hash to slow a guesser down.
const WRONG_GUESS: Duration = Duration::from_secs(2);
/// What a protocol adds to a push, and what a login that lists everyone is told of each user.
const FRAMING_BYTES: u32 = 64;

/// About how many bytes a value takes on a wire or a disk.
pub fn bytes_of(value: &impl Serialize) -> u32 {
    struct Counter(usize);

    impl Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    rmp_serde::encode::write(&mut counter, value).expect("counting cannot fail");
    counter.0.try_into().unwrap_or(u32::MAX)
}

/// `online` is the number of users who hear an announcement.
pub fn of_output(output: &Output, caller: ConnectionId, online: usize) -> Duration {
    match output {
        Output::Push { to, push } => {
            let (bytes, count) = (push_bytes(push) + FRAMING_BYTES, to.len() as u32);
            let price = if to[..] == [caller] { BYTE } else { BYTE_FOR_OTHERS };
            price * bytes + (DELIVERY + DELIVERED_BYTE * bytes) * count
        }
        // Announcements are written in batches, and leave out a lobby's JSON. Only battles are listed
        // to everyone.
        Output::Announce { announcement, .. } => {
            let (bytes, listeners) = match &**announcement {
                Announcement::LobbyOpened(lobby) | Announcement::LobbyChanged(lobby) => {
                    let listeners = if lobby.settings.is_battle() { online } else { 0 };
                    (lobby.settings.summary_bytes() as u32, listeners)
                }
                // A shard gets its snapshot once, whoever is the first to log in there.
                Announcement::State(_) => (0, 0),
                other => (bytes_of(other), online),
            };
            (BYTE_FOR_OTHERS + DELIVERED_BYTE * listeners as u32) * bytes
        }
        Output::Store { request, .. } => of_request(request),
        Output::Pool { .. } | Output::Room { .. } => COMMAND,
        _ => Duration::ZERO,
    }
}

/// `client` is `None` for a connection that has not logged in.
pub fn of_reply(
    result: &Result<Reply, Refusal>,
    client: Option<Capabilities>,
    online: usize,
) -> Duration {
    match (result, client) {
        (Ok(Reply::LoggedIn(_)), Some(client)) if client.lists_everyone => {
            DELIVERED_BYTE * FRAMING_BYTES * online as u32
        }
        (Ok(Reply::Lobbies(lobbies)), _) => {
            BYTE * lobbies.iter().map(|lobby| lobby.settings.summary_bytes() as u32 + 256).sum()
        }
        (Ok(reply), _) => BYTE * bytes_of(reply),
        (Err(Refusal::WrongPassword), Some(_)) => WRONG_GUESS,
        (Err(_), _) => Duration::ZERO,
    }
}

/// Receivers are sent only what has changed, and of a result only its summary.
fn push_bytes(push: &Push) -> u32 {
    fn if_changed<T: PartialEq + Serialize>(before: &T, after: &T) -> u32 {
        if before == after { 0 } else { bytes_of(after) }
    }
    match push {
        Push::UserChanged { before, after, .. } => {
            FRAMING_BYTES + if_changed(&before.slot.downloads, &after.slot.downloads)
        }
        Push::LobbyChanged { before, after } => {
            let (old, new) = (&before.settings, &after.settings);
            let has_new_roster =
                (&before.players, before.members.len()) != (&after.players, after.members.len());
            let roster =
                if has_new_roster { FRAMING_BYTES * after.members.len() as u32 } else { 0 };
            let summary = if old == new { 0 } else { new.summary_bytes() as u32 };
            // The options go out under two names.
            roster
                + summary
                + if_changed(&old.host_data, &new.host_data)
                + 2 * if_changed(&old.options, &new.options)
        }
        Push::ResultChanged(case) => FRAMING_BYTES * case.players.len() as u32,
        other => bytes_of(other),
    }
}

fn of_request(request: &Request) -> Duration {
    use Request::*;
    let bytes = bytes_of(request);
    match request {
        SaveMatch(_) | AmendMatch(_) | CreateAccount(_) | Audited(..) | Audit(_) => {
            STORE_WRITE + PERMANENT_BYTE * bytes
        }
        SaveEvents(own) => STORE_WRITE + COMMAND * own.events.len() as u32 + STORED_BYTE * bytes,
        SetAvatarStats(own) => STORE_WRITE + COMMAND * own.stats.len() as u32,
        Settings(query::Settings { patch: Some(_), .. })
        | Rename(_)
        | SetEmail(_)
        | CreateToken(_)
        | RenewToken(_)
        | Revoke(_)
        | Relate(_)
        | StoreMail(_)
        | Report(_)
        | SaveEvent(_)
        | SetMetadata(_)
        | Complain(_)
        | OpenProfile(_) => STORE_WRITE + STORED_BYTE * bytes,
        FindRecordings(own) if own.query.id.is_none() => STORE_SCAN,
        PastPage(_) | AdvertHistory(_) => STORE_SCAN / 4,
        RecentMatches(_) => STORE_READ * 10,
        FindPeople(keys) => STORE_READ + COMMAND * keys.0.len() as u32 / 4,
        NameRows(rows) => STORE_READ + COMMAND * rows.0.len() as u32 / 4,
        _ => STORE_READ + BYTE * bytes,
    }
}
