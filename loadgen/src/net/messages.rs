//! What a player asks of a lobby server and hears from it, in terms that name no protocol.

use muster_wire::matrix::SealSecret;

#[derive(Clone, Debug)]
pub struct Identity {
    pub name: String,
    pub password: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    Register(&'a Identity),
    LogIn(&'a Identity),
    LogInByToken(&'a str),
    CreateParty,
    /// The invitee's decoder accepts the invitation automatically.
    Invite(&'a str),
    JoinQueue(u32),
    LeaveQueue(u32),
    Ready,
    Ping,
    /// A command that goes to the home and changes mirrored state. It is answered with `Pong`.
    SetReady(bool),
    Exit,
}

#[derive(Debug)]
pub enum Notice {
    Registered,
    /// Holds the token, if the protocol gives one.
    LoggedIn(Option<String>),
    PartySize(usize),
    ReadyCheck,
    Room(RoomTicket),
    Pong,
    Refused(String),
    /// The last notice of a connection.
    Closed(String),
}

#[derive(Debug)]
pub struct RoomTicket {
    pub key: String,
    /// `None` if the lobby connection is not private, so that the room cannot be sealed.
    pub secret: Option<SealSecret>,
    pub address: String,
    pub match_id: u32,
    pub seat: u8,
    pub seat_count: u8,
    pub team: u8,
}

/// The state of one connection's encoder and decoder.
#[derive(Debug, Default)]
pub struct CodecState {
    /// The player's name, as Spring spells it.
    pub own: String,
    pub party_size: usize,
    pub unsent: Vec<u8>,
}
