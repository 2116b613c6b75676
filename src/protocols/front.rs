use std::time::Instant;

use muster_engine::{Event, Io};
use muster_model::{Announcement, ConnectionId, Input, MatchId, Push, Refusal, Reply, RoomEvent};

pub struct Context<'a> {
    pub io: &'a mut Io,
    /// The shard forwards these, in order.
    pub to_home: &'a mut Vec<Input>,
}

/// One TCP protocol, or the admin desk, on one shard. The last three calls come in the order that the home decided.
pub trait Front {
    /// An event of one of its streams. `listener` counts only its own listeners.
    fn handle(&mut self, context: &mut Context, event: Event);

    /// Returns when it must run again if nothing comes first.
    fn turn(&mut self, context: &mut Context) -> Option<Instant>;

    fn stop(&mut self, context: &mut Context);

    /// Something has happened in a covered room of this shard.
    fn witness(&mut self, _context: &mut Context, _room: MatchId, _event: RoomEvent) {}

    fn reply(&mut self, context: &mut Context, to: ConnectionId, result: Result<Reply, Refusal>);

    fn push(&mut self, context: &mut Context, to: &[ConnectionId], push: &Push);

    fn announce(&mut self, context: &mut Context, announcement: &Announcement);
}
