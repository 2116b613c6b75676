//! What an area tells the areas above it. `World::emit` shows who listens to each.

use std::sync::Arc;

use muster_model::{Automatch, Case, Cause, LobbyId, MatchId, Profile, RoomSeat, UserId, UserView};

pub enum Event {
    /// The store could not take a request for now.
    StoreFailed,
    UserChanged {
        before: Arc<UserView>,
        after: Arc<UserView>,
        cause: Cause,
    },
    ProfileChanged(Arc<Profile>),
    /// The user may not queue for a while.
    Penalised(UserId),
    ResultChanged(Arc<Case>),
    /// The store has forgotten who is in the rooms of the world before this one.
    AttendanceReset,
    /// By the doing of `actor`, the party that `member` queues with is about to change.
    PartyChanging {
        member: UserId,
        actor: UserId,
    },

    /// A member has changed their own slot.
    SlotChanged(LobbyId),
    MemberKicked(LobbyId, UserId),
    /// The user is leaving a battle in which a queue's match was about to start.
    ReservedBattleLeft(UserId),
    /// The host of a reserved battle has started its game.
    ReservedBattleStarted(LobbyId),
    /// The user has asked to leave the lobby of a room.
    RoomLobbyLeft(UserId),
    /// The user is about to host a match, and so cannot be matched to another.
    HostingMatch(UserId),
    LobbyClosing(LobbyId),
    MatchOver(MatchId),

    /// A polled queue has found these players. One of them must be chosen to host.
    PolledMatchFound(Vec<RoomSeat>),
    /// The host of a polled queue's match has accepted it.
    PolledMatchAccepted(Arc<Automatch>),
}
