//! Encrypts and authenticates a connection's datagrams. `docs/sealing.md` specifies it.

use std::fmt;

use hkdf::Hkdf;
use sha2::{Digest, Sha256};

use super::cipher::{Cipher, Nonce, Tag};
use super::handshake::{Handshake, SealAnswer, SealOffer, SocketId};
use super::packet::ID_BYTES;
#[cfg(feature = "saving")]
use super::saved::SavedSeal;
use super::sequence::Sequence;

const COUNTER_BYTES: usize = 4;
const TAG_BYTES: usize = 16;
const HEADER_BYTES: usize = ID_BYTES + COUNTER_BYTES;
/// What sealing adds to each datagram.
pub(super) const OVERHEAD_BYTES: usize = COUNTER_BYTES + TAG_BYTES;
/// The most datagrams that AES-GCM may protect under one key at this size (RFC 9001, appendix B).
const COUNTER_MAX: u32 = 1 << 28;
const KEY_LABEL: &[u8] = b"muster seal 1";

/// What a client must know to seal a connection. It comes with the ticket, and never crosses UDP.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SealSecret(pub [u8; 32]);

/// The public name of a ticket, from which the ticket cannot be worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TicketHash(pub [u8; 16]);

impl TicketHash {
    pub fn of(ticket: &[u8]) -> Self {
        Self(short_hash(&[ticket]))
    }
}

/// Derives each ticket's secret from one master key, so that a server stores none of them.
#[derive(Clone)]
pub struct SealIssuer(Hkdf<Sha256>);

impl SealIssuer {
    pub fn new(master_key: &[u8]) -> Self {
        Self(Hkdf::new(Some(b"muster seal secrets"), master_key))
    }

    pub fn secret(&self, ticket: TicketHash) -> SealSecret {
        SealSecret(expand(&self.0, &[&ticket.0]))
    }
}

#[derive(Clone, Copy, Debug)]
enum Side {
    Client = 0,
    Server = 1,
}

/// One side's key and counters.
pub struct Seal {
    cipher: Cipher,
    #[cfg(feature = "saving")]
    key: [u8; 16],
    side: Side,
    /// The counter of the last datagram sent. HUGG uses 0.
    sent: u32,
    received: ReplayWindow,
}

impl Seal {
    /// Answers a KISS. `random` must never repeat. Returns the seal and the HUGG.
    pub fn accept(
        secret: &SealSecret,
        id: SocketId,
        offer: &SealOffer,
        (start, game_port): (Sequence, u16),
        random: [u8; 16],
    ) -> (Self, SealAnswer) {
        let seal = Self::new(secret, id, [offer.random, random], Side::Server);
        let tag = seal.encrypt(0, &hugg_before_tag(start, game_port, random), &mut []);
        (seal, SealAnswer { random, tag })
    }

    /// `None` unless the HUGG comes from a server that knows the secret, and answers this offer.
    pub(super) fn confirm(
        secret: &SealSecret,
        id: SocketId,
        offer: &SealOffer,
        (start, game_port): (Sequence, u16),
        answer: &SealAnswer,
    ) -> Option<Self> {
        let seal = Self::new(secret, id, [offer.random, answer.random], Side::Client);
        seal.decrypt(
            0,
            &hugg_before_tag(start, game_port, answer.random),
            &mut answer.tag.clone(),
        )?;
        Some(seal)
    }

    fn new(secret: &SealSecret, id: SocketId, randoms: [[u8; 16]; 2], side: Side) -> Self {
        let keys = Hkdf::new(Some(randoms.as_flattened()), &secret.0);
        let key: [u8; 16] = expand(&keys, &[KEY_LABEL, &id.0.to_be_bytes()]);
        Self::with_key(key, side)
    }

    fn with_key(key: [u8; 16], side: Side) -> Self {
        Self {
            cipher: Cipher::new(key),
            #[cfg(feature = "saving")]
            key,
            side,
            sent: 0,
            received: ReplayWindow::NEW,
        }
    }

    pub(super) fn is_used_up(&self) -> bool {
        self.sent == COUNTER_MAX
    }

    /// Follows the socket ID with the next counter. `finish` must come after the packets.
    pub(super) fn begin(&mut self, out: &mut Vec<u8>) {
        self.sent += 1;
        out.extend_from_slice(&self.sent.to_be_bytes());
    }

    /// Encrypts the datagram that starts at `start`, and appends its tag.
    pub(super) fn finish(&self, start: usize, out: &mut Vec<u8>) {
        let (header, packets) = out[start..].split_at_mut(HEADER_BYTES);
        let tag = self.encrypt(self.sent, header, packets);
        out.extend_from_slice(&tag);
    }

    /// Decrypts the datagram's packets into `packets`, and returns whether it is the newest so far.
    /// `None` if it is forged, altered or replayed, and then nothing has changed.
    pub(super) fn open(&mut self, datagram: &[u8], packets: &mut Vec<u8>) -> Option<bool> {
        let (header, rest) = datagram.split_first_chunk::<HEADER_BYTES>()?;
        let counter = u32::from_be_bytes(*header.last_chunk()?);
        let window = self.received.with(counter)?;
        rest.clone_into(packets);
        let length = self.decrypt(counter, header, packets)?;
        packets.truncate(length);
        self.received = window;
        Some(window.newest == counter)
    }

    fn encrypt(&self, counter: u32, header: &[u8], text: &mut [u8]) -> Tag {
        self.cipher.encrypt(nonce(self.side, counter), header, text)
    }

    fn decrypt(&self, counter: u32, header: &[u8], sealed: &mut [u8]) -> Option<usize> {
        let sender = match self.side {
            Side::Client => Side::Server,
            Side::Server => Side::Client,
        };
        self.cipher.decrypt(nonce(sender, counter), header, sealed)
    }
}

#[cfg(feature = "saving")]
impl Seal {
    pub(super) fn save(&self) -> SavedSeal {
        SavedSeal {
            key: self.key,
            is_server: matches!(self.side, Side::Server),
            sent: self.sent,
            newest_received: self.received.newest,
            received_below: self.received.seen,
        }
    }

    pub(super) fn restore(saved: &SavedSeal) -> Self {
        let side = if saved.is_server { Side::Server } else { Side::Client };
        let received = ReplayWindow { newest: saved.newest_received, seen: saved.received_below };
        Self { sent: saved.sent, received, ..Self::with_key(saved.key, side) }
    }
}

/// The two directions share a key, so the nonce names the sender.
fn nonce(sender: Side, counter: u32) -> Nonce {
    let [a, b, c, d] = counter.to_be_bytes();
    [sender as u8, 0, 0, 0, 0, 0, 0, 0, a, b, c, d]
}

fn hugg_before_tag(start: Sequence, game_port: u16, random: [u8; 16]) -> Vec<u8> {
    let (mut hugg, seal) = (Vec::new(), Some(SealAnswer { random, tag: [0; TAG_BYTES] }));
    Handshake::Hugg { start, game_port, seal }.write(&mut hugg);
    hugg.truncate(hugg.len() - TAG_BYTES);
    hugg
}

fn expand<const N: usize>(keys: &Hkdf<Sha256>, info: &[&[u8]]) -> [u8; N] {
    let mut key = [0; N];
    keys.expand_multi_info(info, &mut key).expect("a key is far shorter than HKDF's limit");
    key
}

/// The first half of the parts' SHA-256.
pub fn short_hash(parts: &[&[u8]]) -> [u8; 16] {
    let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    std::array::from_fn(|index| hash[index])
}

/// The counters that have been accepted, as far as 127 below the newest.
#[derive(Clone, Copy, Debug)]
struct ReplayWindow {
    newest: u32,
    /// Bit `n` stands for `newest - n`.
    seen: u128,
}

impl ReplayWindow {
    const NEW: Self = Self { newest: 0, seen: 1 };

    /// `None` if the counter has been seen, or is too old to tell.
    fn with(self, counter: u32) -> Option<Self> {
        let Some(age) = self.newest.checked_sub(counter) else {
            let seen = self.seen.unbounded_shl(counter - self.newest) | 1;
            return Some(Self { newest: counter, seen });
        };
        let bit = 1u128.checked_shl(age).filter(|bit| self.seen & bit == 0)?;
        Some(Self { seen: self.seen | bit, ..self })
    }
}

macro_rules! hidden_in_debug {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

hidden_in_debug!(SealSecret, SealIssuer, Seal);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_is_accepted_once_and_only_within_the_window() {
        let mut window = ReplayWindow::NEW;
        for (counter, is_accepted) in [
            (0, false),
            (2, true),
            (1, true),
            (1, false),
            (2, false),
            (200, true),
            (73, true),
            (73, false),
            (72, false),
            (u32::MAX, true),
            (200, false),
        ] {
            let next = window.with(counter);
            assert_eq!(next.is_some(), is_accepted, "{counter}");
            window = next.unwrap_or(window);
        }
    }
}
