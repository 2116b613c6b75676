//! Which calls accept GET, and which of them a limited token may make.

use muster_model::Secret;

/// The calls that neither change anything nor are audited.
const READS: &[&str] = &[
    "allocations",
    "arrivals",
    "audit",
    "bans",
    "calibration",
    "channels",
    "disputes",
    "events",
    "history",
    "ladder",
    "ladders",
    "lobbies",
    "matches",
    "nodes",
    "player",
    "player-history",
    "players",
    "queues",
    "ratings",
    "recordings",
    "report",
    "reports",
    "scene",
    "status",
    "streams",
    "watch",
    "whoami",
    "why",
];
const OF_READERS: &[&str] = &["events", "ladder", "ladders", "ratings"];
const OF_SERVICES: &[&str] = &[
    "allocations",
    "assign-server",
    "issue-token",
    "refuse-match",
    "report-result",
    "start-match",
];

/// The bearer tokens of the configuration.
#[derive(Clone, Debug, Default)]
pub struct Tokens {
    pub operator: Option<Secret>,
    pub service: Option<Secret>,
    pub reader: Option<Secret>,
}

/// What a token of the configuration allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Operator,
    Service,
    Reader,
}

impl Tokens {
    pub fn scope_of(&self, token: &Secret) -> Option<Scope> {
        let scopes = [
            (&self.reader, Scope::Reader),
            (&self.service, Scope::Service),
            (&self.operator, Scope::Operator),
        ];
        // The hashes are compared, so that the timing reveals nothing about the token.
        let fits = |own: &Secret| own.hash() == token.hash();
        scopes.into_iter().find(|(own, _)| own.as_ref().is_some_and(fits)).map(|(_, scope)| scope)
    }
}

impl Scope {
    pub fn allows(self, call: &str) -> bool {
        match self {
            Self::Operator => true,
            Self::Service => OF_SERVICES.contains(&call) || OF_READERS.contains(&call),
            Self::Reader => OF_READERS.contains(&call),
        }
    }
}

pub fn accepts_get(call: &str) -> bool {
    READS.contains(&call)
}
