//! The interface between a shard and each TCP protocol that runs on it.

use std::any::Any;
use std::collections::BTreeMap;
use std::time::Instant;

use super::room_access::RoomAccess;
use super::shared_settings::SharedSettings;
use muster_engine::{Event, Io};
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, Input, MatchId, Push,
    Refusal, Reply, RoomEvent,
};

pub struct Context<'a> {
    pub io: &'a mut Io,
    /// The shard sends these to the home, in order.
    pub to_home: &'a mut Vec<Input>,
    pub rooms: &'a mut dyn RoomAccess,
}

/// Records that outlast a planned restart, under their key in `resume.json`.
pub type SavedState = BTreeMap<String, Vec<serde_json::Value>>;

/// The work under way that an upgrade cannot carry over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfinished {
    Nothing,
    /// It is waited for briefly, and then cut off.
    Dispensable,
    /// Commands that wait for the home. There is no upgrade until they are answered.
    Commands,
}

impl Unfinished {
    pub fn only_if(self, is_so: bool) -> Self {
        if is_so { self } else { Self::Nothing }
    }
}

/// One TCP protocol, or the admin API, on one shard. Replies, pushes and announcements arrive in
/// the order in which the home made them.
pub trait Front: Any {
    /// Handles an event of one of its streams.
    fn handle(&mut self, context: &mut Context, event: Event);

    /// Returns when it must run again if nothing comes first.
    fn turn(&mut self, context: &mut Context) -> Option<Instant>;

    fn stop(&mut self, context: &mut Context);

    fn reconfigure(&mut self, _settings: &SharedSettings) {}

    /// Adds what must outlast a planned restart.
    fn save(&self, _saved: &mut SavedState) {}

    /// `saved` holds the records of all shards, whose number may have changed.
    fn resume(&mut self, _saved: &SavedState, _now: Instant, _to_home: &mut Vec<Input>) {}

    /// For an upgrade. While it is held, a front starts no work that it could not export.
    fn set_held(&mut self, is_held: bool, now: Instant);

    fn unfinished(&self) -> Unfinished;

    /// Whether mail waits in a lane of its own.
    fn has_mail(&self) -> bool {
        false
    }

    /// Writes all that the next build needs to serve its connections. It has been held.
    fn export(&self, out: &mut ExportWriter);

    /// For a front that is new and held. The streams have been imported.
    fn import(&mut self, context: &mut Context, from: ExportReader) -> Result<(), ImportError>;

    /// Whether it wants `room_event`. Only the first front that does gets the events.
    fn observes_rooms(&self) -> bool {
        false
    }

    /// Something has happened in a room of this shard that is watched or recorded.
    fn room_event(&mut self, _context: &mut Context, _room: MatchId, _event: RoomEvent) {}

    fn reply(&mut self, context: &mut Context, to: ConnectionId, result: Result<Reply, Refusal>);

    fn push(&mut self, context: &mut Context, to: &[ConnectionId], push: &Push);

    fn announce(&mut self, context: &mut Context, announcement: &Announcement);
}
