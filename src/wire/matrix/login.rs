//! The channel 1 messages that open a session, and their ids in each known client build.

const LOGIN_ID: u8 = 17;
/// Preference bytes between the character and the ticket; build 1962 has one more.
const PREFERENCE_BYTES: usize = 12;

/// A family of client builds that agree on message ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "saving", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Build {
    /// Build 1802, of 2014.
    B1802,
    /// Build 1869, of 2015.
    B1869,
    /// Build 1962, the last.
    B1962,
}

/// A message on channel 1. Its first byte is its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageKind {
    /// From the client: opens the session.
    Login,
    /// From the client: the zone has loaded.
    EnterZoneAck,
    /// From the client: asks for the full state of entities.
    KeyframeRequest,
    /// From the client: a report, about once a second.
    ClientStatus,
    /// From the server: accepts the Login.
    Welcome,
    /// From the server: names the zone to load.
    EnterZone,
    /// From the server: answers ClientStatus.
    MatrixStatus,
}

impl Build {
    /// The newest known build that is not newer than `number`, or else the oldest.
    pub fn from_number(number: u32) -> Self {
        match number {
            ..1869 => Self::B1802,
            1869..1962 => Self::B1869,
            1962.. => Self::B1962,
        }
    }

    /// The first byte of a message of this kind.
    pub fn message_id(self, kind: MessageKind) -> u8 {
        let by_build = match kind {
            MessageKind::Login => [LOGIN_ID; 3],
            MessageKind::EnterZoneAck => [18; 3],
            MessageKind::KeyframeRequest => [20; 3],
            MessageKind::ClientStatus => [25; 3],
            MessageKind::Welcome => [31, 34, 35],
            MessageKind::EnterZone => [33, 36, 37],
            MessageKind::MatrixStatus => [36, 40, 41],
        };
        by_build[self as usize]
    }

    /// The kind of a message on channel 1, if it is one of those that [`MessageKind`] has.
    pub fn kind_of(self, message: &[u8]) -> Option<MessageKind> {
        use MessageKind::*;
        [Login, EnterZoneAck, KeyframeRequest, ClientStatus, Welcome, EnterZone, MatrixStatus]
            .into_iter()
            .find(|&kind| message.first() == Some(&self.message_id(kind)))
    }

    /// An answer to ClientStatus that reports no loss and no traffic shaping.
    pub fn matrix_status(self) -> Vec<u8> {
        let mut message = vec![0; 1 + [9, 11, 16][self as usize]];
        message[0] = self.message_id(MessageKind::MatrixStatus);
        message
    }

    #[doc(hidden)]
    pub fn write_welcome(self, player_id: u64, out: &mut Vec<u8>) {
        out.push(self.message_id(MessageKind::Welcome));
        out.extend_from_slice(&player_id.to_le_bytes());
        out.extend_from_slice(if self == Self::B1962 { &[0; 4] } else { &[0; 2] });
    }

    pub(crate) fn parse_welcome(self, message: &[u8]) -> Option<u64> {
        let body = message.strip_prefix(&[self.message_id(MessageKind::Welcome)])?;
        body.first_chunk().copied().map(u64::from_le_bytes)
    }
}

/// A client's first message.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Login<'a> {
    /// The client's build number, such as 1869.
    pub build_number: u32,
    /// The character that the player chose, or 0.
    pub character_id: u64,
    /// The credential that the client was given elsewhere. Empty in a connection test.
    pub ticket: &'a [u8],
}

impl std::fmt::Debug for Login<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        // The ticket is a secret.
        formatter
            .debug_struct("Login")
            .field("build_number", &self.build_number)
            .field("character_id", &self.character_id)
            .finish_non_exhaustive()
    }
}

impl<'a> Login<'a> {
    /// The family whose message ids this client expects.
    pub fn build(&self) -> Build {
        Build::from_number(self.build_number)
    }

    #[doc(hidden)]
    pub fn is_login(message: &[u8]) -> bool {
        message.first() == Some(&LOGIN_ID)
    }

    #[doc(hidden)]
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let after_mode = message.strip_prefix(&[LOGIN_ID])?.get(1..)?;
        let (build_number, rest) = after_mode.split_first_chunk()?;
        let (character_id, rest) = skip_string(rest)?.split_first_chunk()?;
        let build_number = u32::from_le_bytes(*build_number);
        let mut ticket = rest.get(PREFERENCE_BYTES..)?;
        if Build::from_number(build_number) == Build::B1962 {
            ticket = match skip_string(ticket.get(1..)?)?.split_first()? {
                (1, rest) => skip_string(rest.get(size_of::<u64>()..)?)?,
                (_, rest) => rest,
            };
        }
        Some(Self { build_number, character_id: u64::from_le_bytes(*character_id), ticket })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[LOGIN_ID, 0]);
        out.extend_from_slice(&self.build_number.to_le_bytes());
        out.push(0);
        out.extend_from_slice(&self.character_id.to_le_bytes());
        out.extend_from_slice(&[0; PREFERENCE_BYTES]);
        if self.build() == Build::B1962 {
            out.extend_from_slice(&[0; 3]);
        }
        out.extend_from_slice(self.ticket);
    }
}

fn skip_string(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(memchr::memchr(0, bytes)? + 1..)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(build_number: u32, after_character: &[&[u8]]) -> Vec<u8> {
        let head: &[&[u8]] = &[&[0x11, 0], &build_number.to_le_bytes(), b"\0", &7u64.to_le_bytes()];
        [head, after_character].concat().concat()
    }

    #[test]
    fn the_ticket_is_found_in_each_layout() {
        for message in [
            login(1802, &[&[9; 12], b"key"]),
            login(1869, &[&[9; 12], b"key"]),
            login(1962, &[&[9; 13], b"en\0", &[0], b"key"]),
            login(1962, &[&[9; 13], b"\0", &[1], &[0; 8], b"signature\0", b"key"]),
        ] {
            let parsed = Login::parse(&message).unwrap();
            assert_eq!((parsed.character_id, parsed.ticket), (7, &b"key"[..]));
            let header = message.len() - 3;
            assert!((0..header).all(|length| Login::parse(&message[..length]).is_none()));
        }
    }

    #[test]
    fn welcome_follows_the_build() {
        for (number, id, length) in [(1802, 31, 11), (1869, 34, 11), (1962, 35, 13)] {
            let mut welcome = Vec::new();
            Build::from_number(number).write_welcome(0x0102, &mut welcome);
            assert_eq!((&welcome[..3], welcome.len()), (&[id, 2, 1][..], length));
        }
    }
}
