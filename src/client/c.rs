//! The C interface. `include/muster.h` is generated from this file.
//!
//! A pointer to a client is null or comes from `muster_connect`, and one thread uses it at a time.
//! A string is null or ends in a zero byte. Any other pointer is null or points to as much as its
//! length says. The calls keep none of the caller's pointers.

#![expect(unsafe_code, reason = "C passes raw pointers")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::ptr;

use muster_wire::room::{Audience, Report};

use crate::client::Client;
use crate::event::Event;
use crate::options::{Login, Options};
use crate::trust::Trust;

/// One player's connections to Muster.
pub struct MusterClient {
    client: Client,
    /// What the last event's pointers point to.
    data: Vec<u8>,
    text: CString,
    json: CString,
}

/// Zero it, and then set `servers`, and either `token` or `name` and `password`.
#[repr(C)]
pub struct MusterOptions {
    /// Angen's "host:port". For a cluster, give each node's with commas between.
    servers: *const c_char,
    token: *const c_char,
    name: *const c_char,
    password: *const c_char,
    /// If it is set, the account is made unless it exists.
    email: *const c_char,
    /// The only certificate to believe, in PEM or as its SHA-256. Null trusts the system's authorities.
    certificate: *const c_char,
    user_agent: *const c_char,
    /// Leaves connections to rooms unsealed.
    is_plain: bool,
    /// The player has accepted the operator's terms of use, if there are any.
    accepts_terms: bool,
}

/// Each kind's comment says which fields of the event it sets, apart from `json`.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum MusterKind {
    /// `text` is the name of the Angen message.
    Other,
    /// `text` is a token for the next login.
    LoggedIn,
    /// `text` is the reason. The client will try again.
    Disconnected,
    /// `text` is the reason, or empty after a clean `muster_close`. It is the last event.
    Closed,
    /// `text` is the reason.
    Refused,
    /// `text` is the operator's message.
    Notice,
    /// `text` is the party's id.
    Invited,
    /// `text` is the party's id.
    Party,
    /// `number` is the seconds left to answer.
    ReadyCheck,
    MatchCancelled,
    /// `text` is the reason.
    QueueLeft,
    /// `seat` and `team` are the player's, `number` counts the seats, and `text` is the map.
    Match,
    /// As for a match, but `text` is the server's address. The ticket is in `json`.
    HostedMatch,
    /// `seat`, `team`, and the name in `text`.
    Joined,
    /// `seat`. `number` is 1 if the player has dropped, and may return.
    Left,
    Started,
    /// The sender's `seat`, `data` and `length`. `number` is 1 if it came reliably. `json` is empty.
    Message,
    RoomInterrupted,
    /// `number` is the seconds left.
    RoomStopping,
    RoomClosed,
    /// `number` is 0 for refused, 1 for claimed, 2 for decided and 3 for disputed.
    Receipt,
    /// `text` is the result's state.
    Result,
    /// `text` is the ladder's name.
    Ladder,
}

/// Its pointers are never null, and last until the client's next `muster_poll` or `muster_free`.
#[repr(C)]
pub struct MusterEvent {
    kind: MusterKind,
    seat: u8,
    team: u8,
    number: u32,
    data: *const u8,
    length: usize,
    text: *const c_char,
    /// The whole event, as a JSON object.
    json: *const c_char,
}

/// The other players.
pub const MUSTER_TO_EVERYONE: u8 = 0;
/// The other players of the team `target`.
pub const MUSTER_TO_TEAM: u8 = 1;
/// The player in the seat `target`.
pub const MUSTER_TO_SEAT: u8 = 2;

/// # Safety
/// `text` is null or ends in a zero byte, and outlives the result.
unsafe fn optional<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

/// # Safety
/// `data` is null or points to `length` bytes that outlive the result.
unsafe fn bytes<'a>(data: *const u8, length: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(data, length) } }
}

/// # Safety
/// As for `optional`.
unsafe fn with_text(
    client: Option<&mut MusterClient>,
    text: *const c_char,
    call: impl FnOnce(&mut Client, &str),
) {
    // SAFETY: the caller's promise.
    let text = unsafe { optional(text) }.unwrap_or_default();
    with(client, |client| call(client, &text));
}

fn with<T: Default>(client: Option<&mut MusterClient>, call: impl FnOnce(&mut Client) -> T) -> T {
    client.map(|own| call(&mut own.client)).unwrap_or_default()
}

/// Begins to connect and log in. It never returns null: wrong options give a closed event.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_connect(options: Option<&MusterOptions>) -> Box<MusterClient> {
    let pointers = options.map_or([ptr::null(); 7], |own| {
        [own.servers, own.token, own.name, own.password, own.email, own.certificate, own.user_agent]
    });
    // SAFETY: each is a string, by this interface's rules.
    let texts = pointers.map(|text| unsafe { optional(text) }.map(Cow::into_owned));
    let [servers, token, name, password, email, certificate, user_agent] = texts;
    let (name, password) = (name.unwrap_or_default(), password.unwrap_or_default());
    let login = match (token, email) {
        (Some(token), _) => Login::Token(token),
        (None, Some(email)) => Login::Register { name, password, email },
        (None, None) => Login::Password { name, password },
    };
    let trust = certificate.as_deref().map_or(Ok(Trust::System), Trust::pin);
    let mut own = Options::new(&servers.unwrap_or_default(), login);
    own.trust = trust.unwrap_or(own.trust);
    own.user_agent = user_agent.unwrap_or(own.user_agent);
    own.seals = options.is_none_or(|options| !options.is_plain);
    own.accepts_terms = options.is_some_and(|options| options.accepts_terms);
    let mut client = Client::connect(own);
    if let Err(error) = trust {
        client.end(Some(format!("certificate: {error}")));
    }
    let (data, text, json) = Default::default();
    Box::new(MusterClient { client, data, text, json })
}

/// Frees a client. To log out first, call `muster_close` and poll until the closed event.
#[unsafe(no_mangle)]
pub extern "C" fn muster_free(client: Option<Box<MusterClient>>) {
    drop(client);
}

/// Fills in the next event, or returns false. Call it until then, at least ten times a second.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_poll(
    client: Option<&mut MusterClient>,
    event: *mut MusterEvent,
) -> bool {
    let Some(own) = client.filter(|_| !event.is_null()) else { return false };
    let Some(next) = own.client.poll() else { return false };
    let (kind, (seat, team), number, text) = flatten(&next);
    own.text = CString::new(text.replace('\0', "")).unwrap_or_default();
    (own.data, own.json) = match next {
        Event::Message { data, .. } => (data, CString::default()),
        other => {
            let json = serde_json::to_vec(&other).unwrap_or_default();
            (Vec::new(), CString::new(json).unwrap_or_default())
        }
    };
    let (data, length) = (own.data.as_ptr(), own.data.len());
    let (text, json) = (own.text.as_ptr(), own.json.as_ptr());
    // SAFETY: it points to an event, by this interface's rules. It need not be initialised.
    unsafe { event.write(MusterEvent { kind, seat, team, number, data, length, text, json }) };
    true
}

/// An event's kind, seat and team, number and text.
fn flatten<'a>(event: &'a Event) -> (MusterKind, (u8, u8), u32, &'a str) {
    use MusterKind as Kind;
    let plain = |kind, text: &'a str| (kind, (0, 0), 0, text);
    let counted = |kind, seat, number| (kind, (seat, 0), number, "");
    match event {
        Event::Other { name, .. } => plain(Kind::Other, name),
        Event::LoggedIn { token, .. } => plain(Kind::LoggedIn, token),
        Event::Disconnected { reason } => plain(Kind::Disconnected, reason),
        Event::Closed { reason } => plain(Kind::Closed, reason.as_deref().unwrap_or_default()),
        Event::Refused { reason, .. } => plain(Kind::Refused, reason),
        Event::Notice { text } => plain(Kind::Notice, text),
        Event::Invited(party) => plain(Kind::Invited, &party.id),
        Event::Party(party) => plain(Kind::Party, &party.id),
        Event::ReadyCheck { seconds } => counted(Kind::ReadyCheck, 0, *seconds),
        Event::MatchCancelled => plain(Kind::MatchCancelled, ""),
        Event::QueueLeft { reason } => plain(Kind::QueueLeft, reason),
        Event::Match(own) => (Kind::Match, (own.seat, own.team), own.seats.into(), &own.map),
        Event::HostedMatch(hosted) => {
            let own = &hosted.place;
            (Kind::HostedMatch, (own.seat, own.team), own.seats.into(), &hosted.address)
        }
        Event::Joined { seat, team, name } => (Kind::Joined, (*seat, *team), 0, name),
        Event::Left { seat, dropped } => counted(Kind::Left, *seat, (*dropped).into()),
        Event::Started => plain(Kind::Started, ""),
        Event::Message { seat, is_reliable, .. } => {
            counted(Kind::Message, *seat, (*is_reliable).into())
        }
        Event::RoomInterrupted => plain(Kind::RoomInterrupted, ""),
        Event::RoomStopping { seconds } => counted(Kind::RoomStopping, 0, (*seconds).into()),
        Event::RoomClosed => plain(Kind::RoomClosed, ""),
        Event::Receipt { receipt } => counted(Kind::Receipt, 0, *receipt as u32),
        Event::Result(result) => plain(Kind::Result, &result.state),
        Event::Ladder(page) => plain(Kind::Ladder, &page.ladder),
    }
}

/// Sends now what would wait for the next `muster_poll`.
#[unsafe(no_mangle)]
pub extern "C" fn muster_flush(client: Option<&mut MusterClient>) {
    with(client, Client::flush);
}

/// Leaves the room and logs out. Keep polling until the closed event, or a report may be lost.
#[unsafe(no_mangle)]
pub extern "C" fn muster_close(client: Option<&mut MusterClient>) {
    with(client, Client::close);
}

/// Starts a party, with this player as its leader.
#[unsafe(no_mangle)]
pub extern "C" fn muster_create_party(client: Option<&mut MusterClient>) {
    with(client, Client::create_party);
}

/// Leaves the party.
#[unsafe(no_mangle)]
pub extern "C" fn muster_leave_party(client: Option<&mut MusterClient>) {
    with(client, Client::leave_party);
}

/// Stops waiting in every queue.
#[unsafe(no_mangle)]
pub extern "C" fn muster_leave_queues(client: Option<&mut MusterClient>) {
    with(client, Client::leave_queues);
}

/// Accepts a ready check.
#[unsafe(no_mangle)]
pub extern "C" fn muster_accept_match(client: Option<&mut MusterClient>) {
    with(client, Client::accept_match);
}

/// Declines a ready check, which leaves every queue and may cost a penalty.
#[unsafe(no_mangle)]
pub extern "C" fn muster_decline_match(client: Option<&mut MusterClient>) {
    with(client, Client::decline_match);
}

/// Leaves the room, once the report and every reliable message have arrived.
#[unsafe(no_mangle)]
pub extern "C" fn muster_leave_room(client: Option<&mut MusterClient>) {
    with(client, Client::leave_room);
}

/// Invites the player with this name to the party.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_invite(client: Option<&mut MusterClient>, name: *const c_char) {
    // SAFETY: it is a string, by this interface's rules.
    unsafe { with_text(client, name, Client::invite) }
}

/// Joins a party that has invited the player.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_accept_invitation(
    client: Option<&mut MusterClient>,
    party_id: *const c_char,
) {
    // SAFETY: it is a string, by this interface's rules.
    unsafe { with_text(client, party_id, Client::accept_invitation) }
}

/// Declines an invitation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_decline_invitation(
    client: Option<&mut MusterClient>,
    party_id: *const c_char,
) {
    // SAFETY: it is a string, by this interface's rules.
    unsafe { with_text(client, party_id, Client::decline_invitation) }
}

/// Waits for a match in the queue with this name, with the party if the player leads one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_join_queue(
    client: Option<&mut MusterClient>,
    queue: *const c_char,
) {
    // SAFETY: it is a string, by this interface's rules.
    unsafe { with_text(client, queue, Client::join_queue) }
}

/// Asks for `count` rows of a ladder, from the rank `start`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_get_ladder(
    client: Option<&mut MusterClient>,
    name: *const c_char,
    start: u32,
    count: u32,
) {
    let ask = |client: &mut Client, name: &str| client.get_ladder(name, start, count);
    // SAFETY: it is a string, by this interface's rules.
    unsafe { with_text(client, name, ask) }
}

/// Sends any other command of Angen, with its fields as a JSON object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_request(
    client: Option<&mut MusterClient>,
    name: *const c_char,
    json: *const c_char,
) {
    // SAFETY: both are strings, by this interface's rules.
    let [name, json] = [name, json].map(|text| unsafe { optional(text) });
    let name = name.unwrap_or_default();
    with(client, |client| match serde_json::from_str(json.as_deref().unwrap_or("{}")) {
        Ok(command) => client.request(&name, &command),
        Err(error) => client.refuse(&name, &format!("That is not JSON: {error}")),
    });
}

/// Sends a message to `MUSTER_TO_EVERYONE`, a team or a seat. It fails unless the player is in the room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_send(
    client: Option<&mut MusterClient>,
    to: u8,
    target: u8,
    is_reliable: bool,
    data: *const u8,
    length: usize,
) -> bool {
    let to = match to {
        MUSTER_TO_EVERYONE => Audience::Everyone,
        MUSTER_TO_TEAM => Audience::Team(target),
        MUSTER_TO_SEAT => Audience::Member(target),
        _ => return false,
    };
    // SAFETY: it has that length, by this interface's rules.
    let data = unsafe { bytes(data, length) };
    let send = if is_reliable { Client::send } else { Client::send_unreliable };
    with(client, |client| send(client, to, data).is_ok())
}

/// Reports the winning team, and then any further places in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_report_ranking(
    client: Option<&mut MusterClient>,
    teams: *const u8,
    count: usize,
) {
    // SAFETY: it has that length, by this interface's rules.
    let teams = unsafe { bytes(teams, count) };
    with(client, |client| client.report(Report::Ranking(teams)));
}

/// Reports a draw.
#[unsafe(no_mangle)]
pub extern "C" fn muster_report_draw(client: Option<&mut MusterClient>) {
    with(client, |client| client.report(Report::Draw));
}

/// Reports that the match should not count.
#[unsafe(no_mangle)]
pub extern "C" fn muster_report_no_contest(client: Option<&mut MusterClient>) {
    with(client, |client| client.report(Report::NoContest));
}
