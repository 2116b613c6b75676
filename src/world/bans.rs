//! Keeps banned addresses and machines out, and those who have just been kicked from somewhere.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{Account, Age, Caller, LobbyId, Origin, Refusal, Timestamp, UserId};
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use crate::context::Timer;
use crate::presence;

/// Long enough to end a quarrel, and to defeat a client that reconnects by itself.
const KICK_BAR: Duration = Duration::from_mins(1);

pub trait Scope: presence::Scope {
    fn bans(&self) -> &Bans;
    fn bans_mut(&mut self) -> &mut Bans;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Bans {
    /// A copy of what the store has committed.
    origins: HashMap<Origin, Timestamp>,
    /// Those that bans have had, so that an address needs one lookup for each.
    prefix_lengths: BTreeSet<Option<u8>>,
    #[serde(with = "As::<HashMap<Same, Age>>")]
    barred_until: HashMap<(UserId, Place), Instant>,
    /// The keys of `barred_until`, oldest first.
    bar_order: VecDeque<(UserId, Place)>,
}

/// What a user can be kicked from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Server,
    Lobby(LobbyId),
    ChatRoom(Arc<str>),
}

impl Bans {
    /// The end of the longest ban that covers the origin.
    pub fn end_for(&self, origin: &Origin) -> Timestamp {
        let ranges = self.prefix_lengths.iter().filter_map(|&length| origin.widened_to(length));
        ranges.filter_map(|range| self.origins.get(&range).copied()).max().unwrap_or_default()
    }
}

/// Returns whether the origin itself was under a ban.
pub fn set_origin_ban(cx: &mut impl Scope, origin: Origin, until: Timestamp) -> bool {
    let now = cx.clock();
    let Bans { origins, prefix_lengths, .. } = cx.bans_mut();
    let old = origins.remove(&origin).unwrap_or_default();
    if until > now {
        prefix_lengths.insert(origin.prefix_length());
        origins.insert(origin, until.max(old));
    }
    old > now
}

pub fn forget_ended(cx: &mut impl Scope) {
    let now = cx.clock();
    cx.bans_mut().origins.retain(|_, until| *until > now);
}

pub fn check_origin(
    cx: &impl Scope,
    from: Caller,
    machine: Option<&Origin>,
) -> Result<(), Refusal> {
    let address = Origin::Network(from.address.to_canonical().into());
    let is_banned = |origin| cx.bans().end_for(origin) > cx.clock();
    Refusal::BannedOrigin.unless(![&address].into_iter().chain(machine).any(is_banned))
}

/// Bans of origins spare staff, or a moderator could lock an admin out.
pub fn check_account(
    cx: &impl Scope,
    from: Caller,
    account: &Account,
    machine: Option<&Origin>,
) -> Result<(), Refusal> {
    account.check_ban(cx.clock())?;
    if account.roles.is_staff() { Ok(()) } else { check_origin(cx, from, machine) }
}

pub fn bar(cx: &mut impl Scope, user: UserId, place: Place) {
    let (key, until) = ((user, place), cx.now() + KICK_BAR);
    cx.bans_mut().barred_until.insert(key.clone(), until);
    cx.bans_mut().bar_order.push_back(key);
    cx.after(KICK_BAR, Timer::LiftOldestBar);
}

/// A bar that has been renewed meanwhile stays.
pub fn lift_oldest_bar(cx: &mut impl Scope) {
    let (now, bans) = (cx.now(), cx.bans_mut());
    if let Some(key) = bans.bar_order.pop_front()
        && bans.barred_until.get(&key).is_some_and(|&until| until <= now)
    {
        bans.barred_until.remove(&key);
    }
}

pub fn check_bar(cx: &impl Scope, user: UserId, place: Place) -> Result<(), Refusal> {
    match cx.bans().barred_until.get(&(user, place)) {
        Some(&until) => Err(Refusal::Kicked((until - cx.now()).as_secs_f64().ceil() as u64)),
        None => Ok(()),
    }
}
