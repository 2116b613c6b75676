//! From joining a queue to a confirmed match.
//!
//! Pools live on other shards and only propose. The world confirms a proposal if all its tickets
//! are still current, so nobody is ever in two matches.

mod arrivals;
mod challenge;
mod conditions;
mod hints;
mod host_choice;
mod launches;
mod penalties;
mod polled;
mod pools;
mod preferences;
mod queues;
mod ready_checks;
mod reload;
mod resume;
mod searches;
mod starts;
mod survey;
mod tickets;
mod waits;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::arrivals::Arrival;
pub use self::challenge::ChallengeView;
use self::challenge::Table;
pub use self::conditions::Conditions;
use self::hints::Watch;
use self::host_choice::Rests;
use self::launches::Launch;
pub use self::penalties::Dodges;
use self::pools::Questions;
pub use self::pools::{PoolAnswer, PoolOrder, Pools, Proposal};
pub use self::preferences::PreferenceEdit;
pub(super) use self::preferences::Preferences;
use self::queues::Queue;
pub use self::queues::{QueueRef, QueueView};
pub(super) use self::ready_checks::CheckId;
use self::ready_checks::ReadyCheck;
pub use self::resume::SearchRecord;
use self::searches::Search;
pub(super) use self::starts::Fixture;
pub use self::waits::Wait;
use super::ids::{ConnectionId, LobbyId, MatchId, TicketId, UserId};
use super::input::{Caller, QueueKey};
use super::output::Reply;

use super::world::{Outcome, World};

#[derive(Debug, Serialize, Deserialize)]
pub enum QueueCommand {
    List,
    Describe(QueueKey),
    DescribeChallenge(QueueKey),
    SetPreferences(PreferenceEdit),
    Join(QueueKey),
    /// With no key, all of them.
    Leave(Option<QueueKey>),
    ExplainWait,
    /// Which queues would match the caller at once. With `Some`, it also starts or stops pushes.
    Hints {
        watch: Option<bool>,
    },
    Accept,
    Decline,
    /// Asks for a new ticket to the caller's room.
    Rejoin,
    /// What an autohost says to the orders that it was given.
    AnswerOrders {
        text: String,
        /// It will not run the match as ordered, however often it is asked.
        is_refusal: bool,
    },
}

#[derive(Default)]
pub(super) struct Matchmaking {
    queues: Vec<Queue>,
    /// The indices of those that the configuration lists now, in its order.
    listed: Vec<usize>,
    /// By member, the searches that wait for someone to return after a restart.
    parked: FxHashMap<UserId, std::rc::Rc<SearchRecord>>,
    /// By leader. A solo player leads their own search.
    searches: FxHashMap<UserId, Search>,
    /// The leader of each searching player.
    leaders: FxHashMap<UserId, UserId>,
    /// The leader of each ticket that is current.
    tickets: FxHashMap<TicketId, UserId>,
    checks: FxHashMap<CheckId, ReadyCheck>,
    launches: FxHashMap<LobbyId, Launch>,
    rests: Rests,
    /// Until when it is remembered that a host kicked the player out of a launch.
    kicks: FxHashMap<UserId, std::time::Instant>,
    /// Until they are forgotten. It outlives a logout, since the store may lag behind it.
    dodges: FxHashMap<UserId, penalties::HeldDodges>,
    questions: Questions,
    watches: FxHashMap<ConnectionId, Watch>,
    tables: FxHashMap<MatchId, Table>,
}

impl World {
    pub(super) fn run_queue(&mut self, from: Caller, command: QueueCommand) -> Outcome {
        let (user, game) = self.presence.login_of(from)?;
        let find = |key| self.matchmaking.find_playable_queue(game, &key);
        match command {
            QueueCommand::List => {
                Ok(Reply::Queues(self.matchmaking.list_queues(user, game)).into())
            }
            QueueCommand::Describe(key) => {
                Ok(Reply::Queue(self.matchmaking.view(find(key)?, user)).into())
            }
            QueueCommand::DescribeChallenge(key) => self.describe_challenge(find(key)?),
            QueueCommand::SetPreferences(edit) => self.set_preferences(user, edit),
            QueueCommand::Join(key) => {
                let queue = find(key)?;
                self.join_queue(user, queue, false)?;
                Ok(Reply::Queue(self.matchmaking.view(queue, user)).into())
            }
            QueueCommand::Leave(key) => self.leave_queue(user, key.as_ref()),
            QueueCommand::ExplainWait => self.explain_wait(from, user),
            QueueCommand::Hints { watch } => self.give_hints(from, watch),
            QueueCommand::Accept => self.accept_match(user),
            QueueCommand::Decline => self.decline_match(user),
            QueueCommand::Rejoin => self.rejoin_match(user),
            QueueCommand::AnswerOrders { text, is_refusal } => {
                self.hear_autohost(user, text, is_refusal)
            }
        }
    }
}
