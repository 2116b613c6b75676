//! The messages of a relay room, carried on Matrix channels 2 and 3. See `docs/rooms.md`.

const EVERYONE: u8 = 0x00;
const TEAM: u8 = 0x01;
const MEMBER: u8 = 0x02;
const REPORT: u8 = 0x03;
const JOINED: u8 = 0x80;
const LEFT: u8 = 0x81;
const UNDELIVERABLE: u8 = 0x82;
const RECEIPT: u8 = 0x83;
const DEADLINE: u8 = 0x84;

/// The receivers that a member chooses for a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Every other member.
    Everyone,
    /// Every other member of a team.
    Team(u8),
    /// The member in a seat, who may be the sender.
    Member(u8),
}

impl Audience {
    /// The two bytes before a member's message.
    pub fn header(self) -> [u8; 2] {
        match self {
            Self::Everyone => [EVERYONE, 0],
            Self::Team(team) => [TEAM, team],
            Self::Member(seat) => [MEMBER, seat],
        }
    }

    /// Splits a member's message into its audience and its body.
    pub fn parse(message: &[u8]) -> Option<(Self, &[u8])> {
        match *message {
            [EVERYONE, 0, ref body @ ..] => Some((Self::Everyone, body)),
            [TEAM, team, ref body @ ..] => Some((Self::Team(team), body)),
            [MEMBER, seat, ref body @ ..] => Some((Self::Member(seat), body)),
            _ => None,
        }
    }

    /// The header that receivers see. It is as long as the sender's, so a message that fitted
    /// one packet still does.
    pub fn relayed_header(self, sender_seat: u8) -> [u8; 2] {
        [self.header()[0], sender_seat]
    }
}

/// A member's report of how the match ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report<'a> {
    /// Teams, with the winner first.
    Ranking(&'a [u8]),
    Draw,
    NoContest,
}

impl<'a> Report<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        match *message {
            [REPORT, 0, ref teams @ ..] if teams.len() <= u8::MAX.into() => {
                Some(Self::Ranking(teams))
            }
            [REPORT, 1] => Some(Self::Draw),
            [REPORT, 2] => Some(Self::NoContest),
            _ => None,
        }
    }

    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Ranking(teams) => [&[REPORT, 0], teams].concat(),
            Self::Draw => vec![REPORT, 1],
            Self::NoContest => vec![REPORT, 2],
        }
    }
}

/// The server's answer to a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    Refused = 0,
    Claimed = 1,
    Decided = 2,
    Disputed = 3,
    TryAgain = 4,
}

impl Receipt {
    const ALL: [Self; 5] =
        [Self::Refused, Self::Claimed, Self::Decided, Self::Disputed, Self::TryAgain];

    pub fn encode(self) -> [u8; 2] {
        [RECEIPT, self as u8]
    }
}

/// What a room sends to a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice<'a> {
    /// A message from the member in the seat `from`.
    Relayed { from: u8, body: &'a [u8] },
    /// A member has taken its seat, or was there before the receiver.
    Joined { seat: u8, team: u8, player_id: u32, name: &'a str },
    /// `dropped` is true for a lost connection, and false for a deliberate exit.
    Left { seat: u8, dropped: bool },
    /// A message was addressed to nobody in this room. This returns its first bytes.
    Undeliverable { header: &'a [u8] },
    /// The answer to the receiver's report of a result.
    Receipt(Receipt),
    /// The server is stopping, and will close the room within this time.
    Deadline { seconds: u16 },
}

impl<'a> Notice<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        Some(match *message {
            [EVERYONE | TEAM | MEMBER, from, ref body @ ..] => Self::Relayed { from, body },
            [JOINED, seat, team, a, b, c, d, ref name @ ..] => Self::Joined {
                seat,
                team,
                player_id: u32::from_le_bytes([a, b, c, d]),
                name: str::from_utf8(name).ok()?,
            },
            [LEFT, seat, dropped] => Self::Left { seat, dropped: dropped != 0 },
            [UNDELIVERABLE, ref header @ ..] => Self::Undeliverable { header },
            [DEADLINE, low, high] => Self::Deadline { seconds: u16::from_le_bytes([low, high]) },
            [RECEIPT, code] => Self::Receipt(*Receipt::ALL.get(usize::from(code))?),
            _ => return None,
        })
    }
}

pub fn joined(seat: u8, team: u8, player_id: u32, name: &str) -> Vec<u8> {
    [&[JOINED, seat, team][..], &player_id.to_le_bytes(), name.as_bytes()].concat()
}

pub fn left(seat: u8, dropped: bool) -> [u8; 3] {
    [LEFT, seat, u8::from(dropped)]
}

pub fn deadline(seconds: u16) -> [u8; 3] {
    let [low, high] = seconds.to_le_bytes();
    [DEADLINE, low, high]
}

/// The parts of the answer to a message that names no audience.
pub fn undeliverable(message: &[u8]) -> [&[u8]; 2] {
    [&[UNDELIVERABLE], &message[..message.len().min(2)]]
}
