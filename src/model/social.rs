//! Friends and ignores.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ids::Person;
use super::input::{Caller, UserKey};
use super::output::Push;
use super::records::Request;
use super::refusal::Refusal;
use super::world::{DONE, Outcome, World};

const REASON_CHARACTERS_MAX: usize = 128;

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

impl World {
    pub(super) fn relate(
        &mut self,
        from: Caller,
        other: UserKey,
        gesture: Gesture,
        reason: Option<String>,
    ) -> Outcome {
        let characters = reason.as_ref().map_or(0, |reason| reason.chars().count());
        Refusal::TooLarge.unless(characters <= REASON_CHARACTERS_MAX)?;
        self.find_user(from, other, move |world, user, other| {
            Refusal::Oneself.unless(user != other.id)?;
            let (actor, request) = (
                world.presence.person(user),
                Request::Relate { user, other: other.id, gesture, reason },
            );
            world.ask(from, request, move |world, related: Result<Box<Related>, Refusal>| {
                let Related { gesture, own, other: others } = *related?;
                for (id, lists) in [(user, own), (other.id, others)] {
                    let (Some(lists), Some(present)) = (lists, world.presence.get_mut(id)) else {
                        continue;
                    };
                    let ignored = lists.ignored.iter().map(|(person, _)| person.id).collect();
                    if present.ignored != ignored {
                        present.ignored = ignored;
                        world.renew_tickets(id);
                    }
                    let (actor, target, lists) = (actor.clone(), other.clone(), Arc::new(lists));
                    world.push([id], Push::Related { gesture, actor, target, lists });
                }
                DONE
            })
        })
    }
}
