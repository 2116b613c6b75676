//! The world's configuration.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::accounts::{EmailTrust, NameRules, fold_case};
use crate::ids::QueueId;
use crate::matchmaking::{MatchHost, QueueRules};
use crate::nodes::Node;
use crate::presence::UserView;
use crate::profiles::PlatformRules;

#[derive(Clone, Debug)]
pub struct Rules {
    pub queues: Vec<Arc<QueueRules>>,
    /// The home node. Pools are spread over its shards.
    pub node: Node,
    /// How many passwords the hashing threads may hold at once.
    pub hash_concurrency: usize,
    /// How many more passwords may wait for the hashing threads.
    pub login_queue: usize,
    pub room_ticket_life: Duration,
    /// How long a room with nobody in it waits for its players.
    pub empty_room_life: Duration,
    /// A token works only from the address that it was issued to.
    pub tokens_keep_address: bool,
    /// How long a result that the losers have not confirmed waits before it settles.
    pub claim_wait: Duration,
    /// The ladder for rated matches that no queue has made.
    pub custom_ladder: Option<Arc<str>>,
    /// The bots whose own battles are rated on `custom_ladder`.
    pub rated_hosts: Vec<String>,
    /// How long an autohost that has failed is given no match.
    pub host_cooldown: Duration,
    /// How long after its penalty ends a dodge still raises the next penalty.
    pub dodge_memory: Duration,
    pub records_arrivals: bool,
    pub accounts: AccountRules,
    pub platforms: PlatformRules,
    pub throttle: ThrottleRules,
}

#[derive(Clone, Debug)]
pub struct AccountRules {
    /// Strangers may make accounts.
    pub is_registration_open: bool,
    pub names: NameRules,
    pub terms: Option<Arc<str>>,
    pub email_trust: EmailTrust,
    /// How long the addresses and machine ids of logins are kept.
    pub origin_memory: Duration,
}

impl AccountRules {
    pub fn sends_email(&self) -> bool {
        self.email_trust != EmailTrust::AsGiven
    }
}

#[derive(Clone, Debug)]
pub struct ThrottleRules {
    /// Scales the standard rate limits.
    pub percent: u32,
    /// One address gets the allowance of this many accounts.
    pub address_shares: u32,
    pub exempt: Vec<IpAddr>,
}

impl Rules {
    pub fn queue(&self, id: QueueId) -> Option<Arc<QueueRules>> {
        self.queues.iter().find(|queue| queue.id == id).cloned()
    }

    pub fn has_hosted_queue(&self) -> bool {
        self.queues.iter().any(|queue| queue.host == MatchHost::Service)
    }

    /// Whether the battles that this user hosts are rated on the custom ladder.
    pub fn is_rated_host(&self, host: &UserView) -> bool {
        let is_named = |name: &String| fold_case(name) == fold_case(&host.person.name);
        host.status.is_bot && self.rated_hosts.iter().any(is_named)
    }
}
