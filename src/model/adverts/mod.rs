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

/// Commands identify an advert by its number. All but `Find` need a login.
#[derive(Debug, Serialize, Deserialize)]
pub enum AdvertCommand {
    Find(Box<AdvertFilter>),
    Get(Vec<u32>),
    /// The advert that `party` names, if any, must exist.
    Host {
        settings: Box<AdvertSettings>,
        site: RelayLocation,
        role: PeerRole,
        is_party: bool,
        party: Option<u32>,
    },
    /// Sent by the host of a queue's match, this also creates the match's advert.
    Update(u32, Box<AdvertSettings>),
    SetState(u32, i32),
    /// Reports the result of the advert's match, even after the advert has closed.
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
    /// With no `to`, the message goes to all other peers.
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
    /// An empty value clears the property.
    SetPresenceProperty(i32, String),
    /// Lists the users who share an advert with the caller.
    ListMates,
    /// Joins queues, or stays in them.
    Poll(Box<Poll>),
    /// `is_final` means that the caller stops because it has received its match.
    StopPolling {
        is_final: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AdvertChat {
    pub number: u32,
    pub text: String,
    /// Defined by the game, as is `metadata`.
    pub kind: i32,
    pub metadata: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AdvertEvent {
    Presence(AdvertPresence),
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
    /// The advert of the receiver's match now exists.
    Matched(Arc<Automatch>),
}
