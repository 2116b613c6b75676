//! Friends and ignores.

use serde::{Deserialize, Serialize};

use crate::ids::Person;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gesture {
    Request,
    Accept,
    Decline,
    /// Withdraws one's own request, and nothing else.
    Rescind,
    /// Also withdraws a request.
    Unfriend,
    Ignore,
    /// This and the next ignore the other too.
    Avoid,
    Block,
    Unignore,
}

/// Some clients show how strongly their user ignores another. All levels have the same effect.
/// The values are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum IgnoreLevel {
    #[default]
    Ignore = 0,
    Avoid = 1,
    Block = 2,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ignore {
    pub level: IgnoreLevel,
    /// A note that only the one who ignores can read.
    pub reason: Option<String>,
}

/// The values are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Friendship {
    #[default]
    None = 0,
    Requested = 1,
    Friends = 2,
}

/// How one user stands towards another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bond {
    pub friendship: Friendship,
    pub ignore: Option<Ignore>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Relationships {
    pub friends: Vec<Person>,
    pub incoming: Vec<Person>,
    pub outgoing: Vec<Person>,
    pub ignored: Vec<(Person, Ignore)>,
}

/// The lists of both users after a gesture, for those whose lists it changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Related {
    /// A request that meets the other's request counts as accepting it.
    pub gesture: Gesture,
    pub own: Option<Relationships>,
    pub other: Option<Relationships>,
}

impl Bond {
    /// For the users that one has a bond to, and for the requests that one has been sent.
    pub const PER_USER_MAX: u32 = 1000;
}

impl Gesture {
    /// Changes the bond of the user who makes the gesture, and the one back to them. Returns what
    /// the gesture came to. An ignore with no `reason` keeps the one that it had.
    pub fn apply(
        self,
        own: &mut Bond,
        other: &mut Bond,
        reason: Option<&str>,
    ) -> Result<Self, Refusal> {
        let is_asked = other.friendship == Friendship::Requested;
        let mut ignore_at = |level| {
            let earlier = own.ignore.take().and_then(|ignore| ignore.reason);
            own.ignore = Some(Ignore { level, reason: reason.map(str::to_owned).or(earlier) });
        };
        match self {
            Self::Ignore => ignore_at(IgnoreLevel::Ignore),
            Self::Avoid => ignore_at(IgnoreLevel::Avoid),
            Self::Block => ignore_at(IgnoreLevel::Block),
            Self::Unignore => own.ignore = None,
            Self::Rescind if own.friendship != Friendship::Requested => {
                return Err(Refusal::NoRequest);
            }
            Self::Accept | Self::Decline if !is_asked => return Err(Refusal::NoRequest),
            Self::Request | Self::Accept if is_asked => {
                (own.friendship, other.friendship) = (Friendship::Friends, Friendship::Friends);
                return Ok(Self::Accept);
            }
            Self::Request if own.friendship == Friendship::None && other.ignore.is_none() => {
                own.friendship = Friendship::Requested;
            }
            Self::Request | Self::Accept => {}
            Self::Decline | Self::Rescind | Self::Unfriend => {
                (own.friendship, other.friendship) = (Friendship::None, Friendship::None);
            }
        }
        Ok(self)
    }
}
