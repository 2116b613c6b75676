//! Tells a player which queues would match them at once.

use std::time::Duration;

use super::pools::{PoolAction, PoolAnswer};
use super::queues::QueueRef;
use crate::alarms::{Alarm, AlarmKey};
use crate::ids::ConnectionId;
use crate::input::Caller;
use crate::output::{Push, Reply};
use crate::world::{Outcome, Step, World};

const WATCH_PERIOD: Duration = Duration::from_secs(3);

pub(super) struct Watch {
    told: Vec<QueueRef>,
    /// With none, the pools are being asked.
    alarm: Option<AlarmKey>,
    /// Tells it from an earlier watch of the same connection.
    serial: u64,
}

type Continuation = Box<dyn FnOnce(&mut World, Vec<QueueRef>)>;

impl World {
    pub(super) fn give_hints(&mut self, from: Caller, watch: Option<bool>) -> Outcome {
        let reply = move |world: &mut World, queues: Vec<QueueRef>| {
            if watch.is_some() {
                world.stop_watching(from.connection);
            }
            if watch == Some(true) && world.presence.login_of(from).is_ok() {
                let serial = world.next_serial();
                world
                    .matchmaking
                    .watches
                    .insert(from.connection, Watch { told: Vec::new(), alarm: None, serial });
                world.watch_again(from, queues.clone());
            }
            world.answer(from, |_| Ok(Reply::Hints(queues).into()));
        };
        self.gather_hints(from, 0, Vec::new(), Box::new(reply));
        Ok(Step::Waiting)
    }

    pub(crate) fn stop_watching(&mut self, connection: ConnectionId) {
        let watch = self.matchmaking.watches.remove(&connection);
        self.alarms.cancel(watch.and_then(|watch| watch.alarm));
    }

    pub(crate) fn refresh_hints(&mut self, from: Caller) {
        let Some(watch) = self.matchmaking.watches.get_mut(&from.connection) else { return };
        watch.alarm = None;
        let serial = watch.serial;
        let tell = move |world: &mut World, queues: Vec<QueueRef>| {
            let watch = world.matchmaking.watches.get(&from.connection);
            let Some(watch) = watch.filter(|watch| watch.serial == serial) else { return };
            if watch.told != queues {
                world.push_to_connections(vec![from.connection], Push::Hints(queues.clone()));
            }
            world.watch_again(from, queues);
        };
        self.gather_hints(from, 0, Vec::new(), Box::new(tell));
    }

    fn watch_again(&mut self, from: Caller, told: Vec<QueueRef>) {
        if let Some(watch) = self.matchmaking.watches.get_mut(&from.connection) {
            let alarm = self.alarms.set(self.now + WATCH_PERIOD, Alarm::HintsDue(from));
            (watch.told, watch.alarm) = (told, Some(alarm));
        }
    }

    /// Asks the pools one after another, from the queue with index `first` on.
    fn gather_hints(
        &mut self,
        from: Caller,
        first: usize,
        mut found: Vec<QueueRef>,
        then: Continuation,
    ) {
        let Ok((user, game)) = self.presence.login_of(from) else { return then(self, found) };
        for index in first..self.matchmaking.queues.len() {
            let (queue, search) =
                (&self.matchmaking.queues[index], self.matchmaking.search_of(user));
            let is_taken =
                search.is_some_and(|own| own.check.is_some() || own.entry(index).is_some());
            if queue.players == 0 || is_taken || !game.can_play(queue.rules.game) {
                continue;
            }
            let leader = self.party_of(user).map_or(user, |party| party.members[0].id);
            let Ok(members) = self.admit_party(leader, index) else { continue };
            let (reference, has_pool) = (queue.reference(), queue.line.is_none());
            let ticket = self.draft_ticket(index, &members, None);
            if has_pool {
                return self.ask_pool(
                    index,
                    |job| PoolAction::Probe(job, ticket),
                    move |world, answer| {
                        found.extend(
                            matches!(answer, PoolAnswer::WouldMatch(true)).then_some(reference),
                        );
                        world.gather_hints(from, index + 1, found, then);
                    },
                );
            }
            found.extend(self.has_opponent_in_line(index, ticket.version).then_some(reference));
        }
        then(self, found);
    }
}
