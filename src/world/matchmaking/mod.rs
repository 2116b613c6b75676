//! From joining a queue to a confirmed match.
//!
//! Pools live on other shards and only propose. This area confirms a proposal if all its tickets are
//! still current, so nobody is ever in two matches.

mod allocations;
mod challenge;
mod conditions;
mod hints;
mod host_choice;
mod launches;
mod ordered;
mod polled;
mod preferences;
mod queues;
mod ready_checks;
mod records;
mod reload;
mod searches;
mod starts;
mod statistics;
mod tickets;
mod waits;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use muster_model::{
    Age, Caller, CheckId, ConnectionId, LobbyId, MatchId, QueueCommand, Refusal, Reply, TicketId,
    UserId,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use self::allocations::Offer;
use self::challenge::Table;
use self::hints::HintWatch;
use self::launches::Launch;
use self::queues::Queue;
use self::ready_checks::ReadyCheck;
use self::searches::Search;
use crate::context::{Changes, DONE, Outcome, TrackedMap, reply};
use crate::presence::Login;
use crate::{pools, rooms};

pub use self::allocations::{
    assign_server, list_allocations, refuse_match, repeat_server, withdraw_offer,
};
pub use self::challenge::{clear_table, note_match_over, note_result, rename, review_line};
pub use self::hints::{refresh_hints, stop_hints};
pub use self::launches::{
    complete_launch, hear_admission, launch_awaiting, note_battle_closing, note_kick, review_launch,
};
pub use self::ordered::start_match;
pub use self::polled::{keep_searching, plan_polled_match, reservation_of, reserve};
pub use self::preferences::Preferences;
pub use self::ready_checks::{
    accept, cancel_ready_checks, consider, extend_ready_checks, repeat_ready_check, time_out,
};
pub use self::records::{
    SearchRecord, continue_search, park, record, restore_player, resume_search, suspend_search,
};
pub use self::reload::{place_pools, reopen_pools, set_queues};
pub use self::searches::{abandon_search, drop_search, end_search, leave_queues_of, note_penalty};
pub use self::starts::seek_host;
pub use self::statistics::{describe_queues, list_arrivals};
pub use self::tickets::{refill_pools, renew_tickets};
pub use self::waits::explain_wait;

pub trait Scope: pools::Scope + rooms::Scope {
    fn matchmaking(&self) -> &Matchmaking;
    fn matchmaking_mut(&mut self) -> &mut Matchmaking;
}

#[derive(Default, Serialize, Deserialize)]
pub struct Matchmaking {
    /// Inside this area a queue is named by its index here. One that has closed keeps its index,
    /// since matches under way still name it.
    queues: Vec<Queue>,
    /// The queues that the configuration lists now, in its order.
    listed: Vec<usize>,
    players: TrackedMap<UserId, Player>,
    /// By leader. A solo player leads their own search.
    searches: TrackedMap<UserId, Search>,
    /// The leader of each searching player.
    leaders: TrackedMap<UserId, UserId>,
    /// By member, the searches that wait for someone to return after a restart or an upgrade.
    parked: TrackedMap<UserId, Rc<SearchRecord>>,
    /// The leader of each ticket that is current.
    tickets: FxHashMap<TicketId, UserId>,
    checks: FxHashMap<CheckId, ReadyCheck>,
    launches: FxHashMap<LobbyId, Launch>,
    /// By match number.
    offers: BTreeMap<u32, Offer>,
    /// Until when each autohost is passed over: for every match, or for those of one player.
    #[serde(with = "As::<FxHashMap<Same, Age>>")]
    rests: FxHashMap<(UserId, Option<UserId>), Instant>,
    /// Until when it is remembered that a host kicked the player out of a launch.
    #[serde(with = "As::<FxHashMap<Same, Age>>")]
    kicks: FxHashMap<UserId, Instant>,
    hint_watches: FxHashMap<ConnectionId, HintWatch>,
    tables: FxHashMap<MatchId, Table>,
}

/// What matchmaking remembers of a user while they are online.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Player {
    pub preferences: Preferences,
    /// In their last match from a queue.
    pub last_opponents: Vec<UserId>,
}

impl Matchmaking {
    pub fn player(&self, user: UserId) -> &Player {
        static NEWCOMER: Player =
            Player { preferences: Preferences::NONE, last_opponents: Vec::new() };
        self.players.get(&user).unwrap_or(&NEWCOMER)
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        changes.users.extend(self.players.take_changed());
        changes.users.extend(self.leaders.take_changed());
        changes.users.extend(self.parked.take_changed());
        changes.users.extend(self.searches.take_changed());
    }
}

pub fn run(cx: &mut impl Scope, from: Caller, command: QueueCommand) -> Outcome {
    let (login @ Login { user, .. }, state) = (cx.presence().login_of(from)?, cx.matchmaking());
    let is_playable = |&queue: &usize| login.can_play(state.queues[queue].rules.game);
    let find = |key| state.find_queue(&key).ok().filter(is_playable).ok_or(Refusal::NoQueue);
    match command {
        QueueCommand::List => {
            let playable = state.listed.iter().copied().filter(is_playable);
            reply(Reply::Queues(playable.map(|queue| state.view(queue, user)).collect()))
        }
        QueueCommand::Describe(key) => reply(Reply::Queue(state.view(find(key)?, user))),
        QueueCommand::DescribeChallenge(key) => challenge::describe(cx, find(key)?),
        QueueCommand::SetPreferences(edit) => preferences::set(cx, user, edit).and(DONE),
        QueueCommand::Join(key) => {
            let queue = find(key)?;
            searches::join(cx, user, queue, false)?;
            reply(Reply::Queue(cx.matchmaking().view(queue, user)))
        }
        QueueCommand::Leave(key) => searches::leave(cx, user, key.as_ref()),
        QueueCommand::ExplainWait => explain_wait(cx, from, user),
        QueueCommand::Hints { watch } => hints::give(cx, from, watch),
        QueueCommand::Accept => accept(cx, user),
        QueueCommand::Decline => ready_checks::decline(cx, user),
        QueueCommand::Rejoin if cx.rooms().has_seat(user) => rooms::rejoin(cx, user),
        QueueCommand::Rejoin => allocations::rejoin(cx, from, user),
        QueueCommand::AnswerOrders { text, is_refusal } => {
            launches::hear_autohost(cx, user, &text, is_refusal)
        }
    }
}

/// For a user who is no longer present.
pub fn remove_user(cx: &mut impl Scope, user: UserId) {
    cx.matchmaking_mut().players.remove(&user);
}
