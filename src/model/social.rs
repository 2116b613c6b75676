//! Friends and ignores.

use serde::{Deserialize, Serialize};

use crate::ids::Person;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RelationAction {
    Request,
    Accept,
    Decline,
    /// Withdraws the caller's request, but never ends a friendship.
    Rescind,
    /// Ends a friendship, or withdraws a request.
    Unfriend,
    Ignore,
    /// `Avoid` and `Block` are `Ignore` at a higher `IgnoreLevel`.
    Avoid,
    Block,
    Unignore,
}

/// Some clients show how strongly their user ignores another. All levels have the same effect.
/// The discriminants are stored.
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
    /// A note that only the ignoring user can read.
    pub reason: Option<String>,
}

impl Ignore {
    pub const REASON_CHARACTERS_MAX: usize = 128;
}

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Friendship {
    #[default]
    None = 0,
    Requested = 1,
    Friends = 2,
}

/// One user's relation to another, in one direction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Relation {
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

/// The lists of both users after an action. `None` for a user whose lists did not change.
#[derive(Debug, Serialize, Deserialize)]
pub struct RelationChange {
    /// The effective action: a request that meets the other user's request becomes `Accept`.
    pub action: RelationAction,
    pub own: Option<Relationships>,
    pub other: Option<Relationships>,
}

impl Relation {
    /// Limits a user's relations, and separately the requests that a user has received.
    pub const PER_USER_MAX: u32 = 1000;
}

impl RelationAction {
    /// Changes the acting user's relation, `own`, and the reverse one, `other`. Returns the
    /// effective action. An ignore with no `reason` keeps its earlier reason.
    pub fn apply(
        self,
        own: &mut Relation,
        other: &mut Relation,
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
