//! WebSocket (RFC 6455), with no extensions. Frames are unmasked in place.

use arrayvec::ArrayVec;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use super::http::{Head, Status};

const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const CONTROL_BYTES_MAX: u64 = 125;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Opcode {
    Continuation = 0,
    Text = 1,
    Binary = 2,
    Close = 8,
    Ping = 9,
    Pong = 10,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CloseCode(pub u16);

impl CloseCode {
    pub const NORMAL: Self = Self(1000);
    pub const GOING_AWAY: Self = Self(1001);
    pub const PROTOCOL_ERROR: Self = Self(1002);
    pub const UNSUPPORTED_DATA: Self = Self(1003);
    pub const NOT_UTF8: Self = Self(1007);
    pub const POLICY_VIOLATION: Self = Self(1008);
    pub const TOO_BIG: Self = Self(1009);
    pub const TRY_AGAIN_LATER: Self = Self(1013);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    Text(&'a str),
    Binary(&'a [u8]),
    Ping(&'a [u8]),
    Pong,
    Close(Option<CloseCode>),
}

/// Reassembles messages from frames. After an error, the connection must be closed with the
/// returned code.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reader {
    /// Clients mask their frames, and servers do not.
    is_server: bool,
    message_bytes_max: usize,
    /// The opcode of the message whose fragments are being collected.
    kind: Option<Opcode>,
    #[serde(with = "serde_with::As::<serde_with::Bytes>")]
    fragments: Vec<u8>,
    /// How many bytes of a text message have been checked to be UTF-8.
    checked: usize,
}

struct Header {
    opcode: Opcode,
    is_final: bool,
    mask: Option<[u8; 4]>,
    length: usize,
    payload_length: usize,
}

/// Checks a request to upgrade, and returns the whole response that grants it.
pub fn accept(head: &Head) -> Result<String, Status> {
    if !head.lists("upgrade", "websocket") || head.header("sec-websocket-version") != Some("13") {
        return Err(Status::UPGRADE_REQUIRED);
    }
    let is_key = |key: &&str| STANDARD.decode(key).is_ok_and(|bytes| bytes.len() == 16);
    let is_upgrade =
        head.method == "GET" && !head.framing.is_http_1_0 && head.lists("connection", "upgrade");
    let key = head.header("sec-websocket-key").filter(|key| is_upgrade && is_key(key));
    let proof = Sha1::new_with_prefix(key.ok_or(Status::BAD_REQUEST)?)
        .chain_update("258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
    Ok(format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {}\r\n\r\n",
        STANDARD.encode(proof.finalize())
    ))
}

/// The frame header that a server sends before an unfragmented message of this length.
pub fn header(opcode: Opcode, length: usize) -> ArrayVec<u8, 10> {
    let mut header = ArrayVec::from_iter([FINAL | opcode as u8]);
    match u16::try_from(length) {
        Ok(short @ ..126) => header.push(short as u8),
        Ok(medium) => header.extend([126].into_iter().chain(medium.to_be_bytes())),
        Err(_) => header.extend([127].into_iter().chain((length as u64).to_be_bytes())),
    }
    header
}

/// Builds the masked frame in which a client sends a whole message.
pub fn masked(opcode: Opcode, payload: &[u8], mask: [u8; 4]) -> Vec<u8> {
    let mut frame = [&header(opcode, payload.len()), &mask[..], payload].concat();
    let start = frame.len() - payload.len();
    frame[1] |= MASKED;
    apply_mask(&mut frame[start..], mask);
    frame
}

fn apply_mask(payload: &mut [u8], mask: [u8; 4]) {
    let (words, rest) = payload.as_chunks_mut::<4>();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    rest.iter_mut().zip(mask).for_each(|(byte, key)| *byte ^= key);
}

impl Reader {
    pub fn new(is_server: bool, message_bytes_max: usize) -> Self {
        Self { is_server, message_bytes_max, kind: None, fragments: Vec::new(), checked: 0 }
    }

    pub fn held_bytes(&self) -> usize {
        self.fragments.capacity()
    }

    /// Whether a message has begun, and its last fragment is still to come.
    pub fn is_in_message(&self) -> bool {
        self.kind.is_some()
    }

    pub fn raise_limit(&mut self, message_bytes_max: usize) {
        self.message_bytes_max = self.message_bytes_max.max(message_bytes_max);
    }

    /// Reads the frame that `bytes` start with, if it is whole. Returns its length, and the message
    /// that it completes, if any.
    pub fn read<'a>(
        &'a mut self,
        bytes: &'a mut [u8],
    ) -> Result<Option<(usize, Option<Message<'a>>)>, CloseCode> {
        if self.kind.is_none() {
            (self.fragments, self.checked) = (Vec::new(), 0);
        }
        let Some(header) = self.read_header(bytes)? else { return Ok(None) };
        let end = header.length + header.payload_length;
        let Some(payload) = bytes.get_mut(header.length..end) else { return Ok(None) };
        header.mask.into_iter().for_each(|mask| apply_mask(payload, mask));
        let (kind, payload) = match header.opcode {
            Opcode::Continuation | Opcode::Text | Opcode::Binary
                if !header.is_final || self.kind.is_some() =>
            {
                let kind = *self.kind.get_or_insert(header.opcode);
                self.fragments.extend_from_slice(payload);
                if !header.is_final {
                    return self.check_fragments(kind).map(|()| Some((end, None)));
                }
                self.kind = None;
                (kind, &self.fragments[..])
            }
            opcode => (opcode, &*payload),
        };
        let message = match kind {
            Opcode::Text => Message::Text(str::from_utf8(payload).or(Err(CloseCode::NOT_UTF8))?),
            Opcode::Binary | Opcode::Continuation => Message::Binary(payload),
            Opcode::Close => Message::Close(read_close(payload)?),
            Opcode::Ping => Message::Ping(payload),
            Opcode::Pong => Message::Pong,
        };
        Ok(Some((end, Some(message))))
    }

    fn read_header(&self, bytes: &[u8]) -> Result<Option<Header>, CloseCode> {
        let &[first, second, ref rest @ ..] = bytes else { return Ok(None) };
        let (is_final, is_continuing) = (first & FINAL != 0, self.kind.is_some());
        // The reserved bits are part of what is matched, and so must be zero.
        let opcode = match first & !FINAL {
            _ if (second & MASKED != 0) != self.is_server => None,
            0 if is_continuing => Some(Opcode::Continuation),
            1 if !is_continuing => Some(Opcode::Text),
            2 if !is_continuing => Some(Opcode::Binary),
            8 if is_final => Some(Opcode::Close),
            9 if is_final => Some(Opcode::Ping),
            10 if is_final => Some(Opcode::Pong),
            _ => None,
        };
        let opcode = opcode.ok_or(CloseCode::PROTOCOL_ERROR)?;
        let (width, least) = match second & !MASKED {
            126 => (2, 126),
            127 => (8, 1 << 16),
            _ => (0, 0),
        };
        let Some((digits, rest)) = rest.split_at_checked(width) else { return Ok(None) };
        let digits = if width == 0 { &[second & !MASKED] } else { digits };
        let payload_length = digits.iter().fold(0, |length, &digit| length << 8 | u64::from(digit));
        let is_control = opcode as u8 >= Opcode::Close as u8;
        if !(least..1 << 63).contains(&payload_length)
            || is_control && payload_length > CONTROL_BYTES_MAX
        {
            return Err(CloseCode::PROTOCOL_ERROR);
        } else if !is_control
            && payload_length > (self.message_bytes_max - self.fragments.len()) as u64
        {
            return Err(CloseCode::TOO_BIG);
        }
        let mask = rest.first_chunk().copied().filter(|_| self.is_server);
        let length = 2 + width + 4 * usize::from(self.is_server);
        let header =
            Header { opcode, is_final, mask, length, payload_length: payload_length as usize };
        Ok(Some(header).filter(|_| length <= bytes.len()))
    }

    /// Refuses invalid UTF-8 as soon as it arrives, while allowing a character to span fragments.
    fn check_fragments(&mut self, kind: Opcode) -> Result<(), CloseCode> {
        self.checked += match (kind, str::from_utf8(&self.fragments[self.checked..])) {
            (Opcode::Text, Err(error)) if error.error_len().is_some() => {
                return Err(CloseCode::NOT_UTF8);
            }
            (Opcode::Text, Err(error)) => error.valid_up_to(),
            _ => self.fragments.len() - self.checked,
        };
        Ok(())
    }
}

fn read_close(payload: &[u8]) -> Result<Option<CloseCode>, CloseCode> {
    match payload.split_first_chunk().map(|(&code, reason)| (u16::from_be_bytes(code), reason)) {
        None if payload.is_empty() => Ok(None),
        Some((code @ (1000..=1003 | 1007..=1014 | 3000..=4999), reason)) => {
            str::from_utf8(reason).map(|_| Some(CloseCode(code))).or(Err(CloseCode::NOT_UTF8))
        }
        _ => Err(CloseCode::PROTOCOL_ERROR),
    }
}
