//! Adverts: lobbies for a game that plays through a relay of its own.
//!
//! Unlike a lobby, an advert outlives its host, has no slots or secrets, and may stand for a party.

mod automatch;
mod view;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::accounts::Secret;
use crate::ids::UserId;
use crate::profiles::Profile;
use crate::results::Claim;

pub use self::automatch::*;
pub use self::view::*;

/// An advert is named by its number. Only `Find` needs no login.
#[derive(Debug, Serialize, Deserialize)]
pub enum AdvertCommand {
    Find(Box<AdvertFilter>),
    Get(Vec<u32>),
    /// `party` must exist if it is given.
    Host {
        settings: Box<AdvertSettings>,
        site: RelaySite,
        role: PeerRole,
        is_party: bool,
        party: Option<u32>,
    },
    /// For the host of a match that a queue has made, this also creates its advert.
    Update(u32, Box<AdvertSettings>),
    SetState(u32, i32),
    /// Its match's result, also after the advert has gone.
    Report(u32, Claim),
    SetTags(u32, Tags),
    SetPlatformSession(u32, u64),
    Join {
        number: u32,
        version: String,
        password: Secret,
        role: PeerRole,
    },
    Leave(u32),
    AddPeers(u32, Vec<(UserId, PeerRole)>),
    UpdatePeers(u32, Vec<(UserId, PeerRole)>),
    ClaimHost(u32),
    Observe {
        number: u32,
        version: String,
        password: Secret,
    },
    StopObserving(u32),
    /// With no list, to the other peers.
    Say {
        chat: AdvertChat,
        to: Option<Vec<UserId>>,
    },
    Invite {
        number: u32,
        user: UserId,
        password: Secret,
    },
    AnswerInvitation {
        number: u32,
        inviter: UserId,
        answer: i32,
    },
    CancelInvitation {
        number: u32,
        user: UserId,
    },
    SetPresence(i32),
    /// An empty value clears it.
    SetPresenceProperty(i32, String),
    /// Those who share an advert with the caller.
    ListMates,
    /// Joins queues, or stays in them.
    Poll(Box<Poll>),
    /// With `is_final`, the caller says that it has its match.
    StopPolling {
        is_final: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AdvertChat {
    pub number: u32,
    pub text: String,
    /// This and the next are the game's own.
    pub kind: i32,
    pub metadata: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AdvertEvent {
    Presence(VisitorPresence),
    PlatformSessionSet(Arc<AdvertView>),
    Started(Arc<AdvertView>),
    Said(UserId, AdvertChat),
    Invited {
        number: u32,
        by: Arc<Profile>,
        password: Secret,
    },
    InvitationAnswered {
        number: u32,
        by: Arc<Profile>,
        answer: i32,
    },
    InvitationCancelled {
        number: u32,
        by: Arc<Profile>,
    },
    /// Its advert now exists.
    Matched(Arc<Automatch>),
}
