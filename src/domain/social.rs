//! Friends and ignores.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ids::Person;
use super::input::{Caller, UserKey};
use super::output::Push;
use super::records::Request;
use super::refusal::Refusal;
use super::world::{DONE, Outcome, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gesture {
    Request,
    Accept,
    Decline,
    /// Also withdraws a request.
    Unfriend,
    Ignore,
    Unignore,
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bond {
    pub friendship: Friendship,
    pub is_ignoring: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Relationships {
    pub friends: Vec<Person>,
    pub incoming: Vec<Person>,
    pub outgoing: Vec<Person>,
    pub ignored: Vec<Person>,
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
    /// the gesture came to.
    pub fn apply(self, own: &mut Bond, other: &mut Bond) -> Result<Self, Refusal> {
        let is_asked = other.friendship == Friendship::Requested;
        match self {
            Self::Accept | Self::Decline if !is_asked => return Err(Refusal::NoRequest),
            Self::Request | Self::Accept if is_asked => {
                (own.friendship, other.friendship) = (Friendship::Friends, Friendship::Friends);
                return Ok(Self::Accept);
            }
            Self::Request if own.friendship == Friendship::None && !other.is_ignoring => {
                own.friendship = Friendship::Requested;
            }
            Self::Request | Self::Accept => {}
            Self::Decline | Self::Unfriend => {
                (own.friendship, other.friendship) = (Friendship::None, Friendship::None);
            }
            Self::Ignore | Self::Unignore => own.is_ignoring = self == Self::Ignore,
        }
        Ok(self)
    }
}

impl World {
    pub(super) fn relate(&mut self, from: Caller, other: UserKey, gesture: Gesture) -> Outcome {
        self.find_user(from, other, move |world, user, other| {
            Refusal::Oneself.unless(user != other.id)?;
            let (actor, request) =
                (world.presence.person(user), Request::Relate { user, other: other.id, gesture });
            world.ask(from, request, move |world, related: Result<Box<Related>, Refusal>| {
                let Related { gesture, own, other: others } = *related?;
                for (id, lists) in [(user, own), (other.id, others)] {
                    let (Some(lists), Some(present)) = (lists, world.presence.get_mut(id)) else {
                        continue;
                    };
                    present.ignored = lists.ignored.iter().map(|person| person.id).collect();
                    if matches!(gesture, Gesture::Ignore | Gesture::Unignore) {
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
