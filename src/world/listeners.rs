//! The shards that follow the public state: who is online, and in which lobbies. A shard starts with
//! the first login of a client that lists everyone, and gets a snapshot and then every change.

use std::sync::Arc;

use muster_model::{Announcement, Output};

use crate::chat::{self, Scope};

pub fn add(cx: &mut impl Scope, shard: usize) {
    if cx.runtime().listeners.contains(&shard) {
        return;
    }
    // The snapshot must name all who are in a chat room.
    chat::complete_departures(cx);
    // The empty state comes first, since the shard may hold names from an earlier time.
    for state in [Announcement::State(Vec::new()), public_state(cx)] {
        cx.output(Output::Announce { shards: Some([shard].into()), announcement: Arc::new(state) });
    }
    keep(cx, shard);
}

/// For a shard whose clients know an earlier home's state. `announce_state` must follow.
pub fn keep(cx: &mut impl Scope, shard: usize) {
    let listeners = &mut cx.runtime_mut().listeners;
    if !listeners.contains(&shard) {
        *listeners = listeners.iter().copied().chain([shard]).collect();
    }
}

/// The shards' clients must have been dismissed.
pub fn remove(cx: &mut impl Scope, is_gone: impl Fn(usize) -> bool) {
    let listeners = &mut cx.runtime_mut().listeners;
    *listeners = listeners.iter().copied().filter(|&shard| !is_gone(shard)).collect();
}

pub fn announce_state(cx: &mut impl Scope) {
    cx.announce(public_state(cx));
}

fn public_state(cx: &impl Scope) -> Announcement {
    let listed = cx.presence().ids().map(|id| cx.presence().user(id)).filter(|user| user.is_listed);
    Announcement::State(
        listed.map(|user| user.arrival()).chain(cx.lobbies().announcements()).collect(),
    )
}
