//! The last few minutes of chat, in memory, from which a complaint quotes what its author could see.
//!
//! A chat room can be too large to note each message's audience, so its joins and leaves are noted.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{Age, LobbyId, PartyId, Person, QuotedLine, Timestamp, UserId, fold_case};
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use super::Scope;
use crate::context::Timer;
use crate::throttle;

const LIFE: Duration = Duration::from_mins(15);
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);
/// Beyond this, the oldest entries go early.
const BYTES_MAX: usize = 16 << 20;
const TEXT_BYTES_MAX: usize = 512;
const ACCUSED_LINES_MAX: usize = 25;
/// How many earlier lines of the same conversation go with each line of the accused.
const CONTEXT_LINES: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Conversation {
    Room(Arc<str>),
    Lobby(LobbyId),
    Advert(u32),
    Party(PartyId),
    /// The lower id comes first.
    Direct([UserId; 2]),
}

#[derive(Debug, Serialize, Deserialize)]
enum Entry {
    /// The audience is empty for a chat room.
    Said {
        place: Conversation,
        sender: UserId,
        text: Box<str>,
        at: Timestamp,
        audience: Box<[UserId]>,
    },
    Moved {
        room: Arc<str>,
        user: UserId,
        has_joined: bool,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Transcript {
    #[serde(with = "As::<VecDeque<(Age, Same)>>")]
    entries: VecDeque<(Instant, Entry)>,
    bytes: usize,
    has_timer: bool,
}

impl Conversation {
    pub fn between(one: UserId, other: UserId) -> Self {
        Self::Direct([one.min(other), one.max(other)])
    }

    fn label(&self) -> String {
        match self {
            Self::Room(name) => format!("#{name}"),
            Self::Lobby(_) | Self::Advert(_) => "lobby".to_owned(),
            Self::Party(_) => "party".to_owned(),
            Self::Direct(_) => "private".to_owned(),
        }
    }
}

impl Entry {
    fn bytes(&self) -> usize {
        size_of::<(Instant, Self)>()
            + match self {
                Self::Said { text, audience, .. } => text.len() + size_of_val(&**audience),
                Self::Moved { room, .. } => room.len(),
            }
    }
}

impl Transcript {
    fn drop_oldest_while(&mut self, is_due: impl Fn(Instant, usize) -> bool) {
        while let Some((_, entry)) = self.entries.pop_front_if(|own| is_due(own.0, self.bytes)) {
            self.bytes -= entry.bytes();
        }
    }
}

pub fn note_message(
    cx: &mut impl Scope,
    place: Conversation,
    sender: UserId,
    text: &str,
    audience: &[UserId],
) {
    let audience = if let Conversation::Room(_) = place { Box::default() } else { audience.into() };
    let text = text[..text.floor_char_boundary(TEXT_BYTES_MAX)].into();
    add(cx, Entry::Said { place, sender, text, at: cx.clock(), audience });
}

pub fn note_move(cx: &mut impl Scope, room: Arc<str>, user: UserId, has_joined: bool) {
    add(cx, Entry::Moved { room, user, has_joined });
}

/// The latest lines of `accused` that `reader` could see, with the lines before them. Oldest first.
pub fn quote(cx: &mut impl Scope, reader: UserId, accused: UserId) -> Vec<QuotedLine> {
    throttle::charge_scan(cx, cx.chat().transcript.entries.len());
    // Going back in time, these are the rooms that the reader was in.
    let mut rooms = HashSet::<_>::from_iter(cx.chat().joined(reader));
    let (mut lines, mut context_left, mut accused_left) =
        (Vec::new(), HashMap::new(), ACCUSED_LINES_MAX);
    for (_, entry) in cx.chat().transcript.entries.iter().rev() {
        match entry {
            Entry::Moved { room, user, has_joined } if *user == reader => {
                _ = if *has_joined { rooms.remove(room) } else { rooms.insert(room) }
            }
            Entry::Moved { .. } => {}
            Entry::Said { place, sender, text, at, audience } => {
                let is_accused = *sender == accused && accused_left > 0;
                let is_seen = || match place {
                    Conversation::Room(room) => rooms.contains(room),
                    _ => *sender == reader || audience.contains(&reader),
                };
                let left = context_left.get(place).copied().unwrap_or(0);
                if (is_accused || left > 0) && is_seen() {
                    accused_left -= usize::from(is_accused);
                    context_left.insert(place, if is_accused { CONTEXT_LINES } else { left - 1 });
                    lines.push(QuotedLine {
                        sender: *sender,
                        place: place.label(),
                        text: text.to_string(),
                        at: *at,
                    });
                }
            }
        }
    }
    lines.reverse();
    lines
}

/// For an erased account. Others' lines that have its name go too.
pub fn forget_lines_of(cx: &mut impl Scope, person: &Person) {
    let (transcript, name) = (&mut cx.chat_mut().transcript, fold_case(&person.name));
    transcript.entries.retain(|(_, entry)| match entry {
        Entry::Said { sender, text, .. } => {
            *sender != person.id && !fold_case(text).contains(&name)
        }
        Entry::Moved { .. } => true,
    });
    transcript.bytes = transcript.entries.iter().map(|(_, entry)| entry.bytes()).sum();
}

fn add(cx: &mut impl Scope, entry: Entry) {
    let now = cx.now();
    let transcript = &mut cx.chat_mut().transcript;
    transcript.bytes += entry.bytes();
    transcript.entries.push_back((now, entry));
    transcript.drop_oldest_while(|_, bytes| bytes > BYTES_MAX);
    if !std::mem::replace(&mut transcript.has_timer, true) {
        cx.after(SWEEP_INTERVAL, Timer::SweepTranscript);
    }
}

/// Drops what would outlive its time before the next sweep.
pub fn sweep_transcript(cx: &mut impl Scope) {
    let next = cx.now() + SWEEP_INTERVAL;
    let transcript = &mut cx.chat_mut().transcript;
    transcript.drop_oldest_while(|noted_at, _| noted_at + LIFE < next);
    if transcript.entries.is_empty() {
        *transcript = Transcript::default();
    } else {
        cx.after(SWEEP_INTERVAL, Timer::SweepTranscript);
    }
}
