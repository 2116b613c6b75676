//! What passes between the world and the pools, which run on other shards.

use serde::{Deserialize, Serialize};

use crate::ids::{JobId, QueueId, TicketId};
use crate::pairing::{Outlook, Shape, Teams, Ticket, Tuning};

#[derive(Debug, Serialize, Deserialize)]
pub struct PoolOrder {
    pub queue: QueueId,
    pub action: PoolAction,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum PoolAction {
    /// Opens an empty pool, replacing any that the queue has.
    Open(Shape, Tuning),
    Close,
    Add(Ticket),
    Withdraw(TicketId),
    Probe(JobId, Ticket),
    Explain(JobId, TicketId),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum PoolAnswer {
    WouldMatch(bool),
    /// `None` if the ticket has just been proposed for a match.
    Outlook(Option<Outlook>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub queue: QueueId,
    pub teams: Teams,
}
