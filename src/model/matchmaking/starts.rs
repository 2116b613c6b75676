//! From a match that everyone has accepted to the place where it is played.

use std::sync::Arc;
use std::time::Duration;

use super::host_choice::NoHost;
use super::preferences::{best_region, choose_map};
use super::queues::QueueRef;
use super::ready_checks::{CheckId, ReadyCheck};
use super::searches::Leaving;
use crate::alarms::Alarm;
use crate::ids::LobbyId;
use crate::lobbies::MatchRecord;
use crate::output::{Cancellation, QueueExit, RoomSeat};
use crate::rules::{MatchHost, QueueRules};
use crate::world::World;

const AUTOHOST_RETRY: Duration = Duration::from_secs(1);

/// All that matchmaking decides about a match.
#[derive(Debug)]
pub struct Fixture {
    pub rules: Arc<QueueRules>,
    pub map: Arc<str>,
    pub region: Option<Arc<str>>,
    /// The first has waited longest.
    pub seats: Vec<RoomSeat>,
}

impl Fixture {
    pub fn queue(&self) -> QueueRef {
        (&*self.rules).into()
    }
}

impl World {
    /// Starts the match, or hands it to an autohost, or waits for one.
    pub(crate) fn seek_host(&mut self, id: CheckId) {
        let check = &self.matchmaking.checks[&id];
        let (queue, seats) = (check.queue, self.seats_of(check));
        let rules = self.matchmaking.queues[queue].rules.clone();
        if rules.host != MatchHost::Autohost {
            return self.start_match(id, seats);
        }
        let players = Vec::from_iter(seats.iter().map(|seat| seat.person.id));
        match self.choose_autohost(&rules, &players) {
            Ok(battle) => {
                let fixture = self.draw_fixture(queue, seats);
                self.begin_launch(id, battle, fixture);
            }
            Err(lack) if check.deadline <= self.now => {
                tracing::warn!(queue = &*rules.name, "a match was called off: {lack}");
                // Or such a player would keep one opponent after another from playing.
                match lack {
                    NoHost::NoneFor(unwanted) => {
                        self.fail_ready_check(id, &unwanted, &[], QueueExit::TurnedAway)
                    }
                    _ => self.cancel_ready_check(id, Cancellation::NoHost),
                }
            }
            Err(_) => {
                let alarm = self.alarms.set(self.now + AUTOHOST_RETRY, Alarm::AutohostDue(id));
                self.check_mut(id).alarm = Some(alarm);
            }
        }
    }

    /// The roster is stored before anyone is told, so that a crash cannot lose a match that is
    /// being played. The ready check lasts until then.
    fn start_match(&mut self, id: CheckId, seats: Vec<RoomSeat>) {
        let check = &self.matchmaking.checks[&id];
        if let Some(automatch) = check.reservation.clone() {
            self.end_searches(id, &seats);
            return self.open_automatch(automatch);
        }
        let fixture = self.draw_fixture(check.queue, seats);
        let record = self.draft_fixture_record(&fixture);
        self.save_record(record.clone(), move |world| {
            if world.is_handed_on || !world.matchmaking.checks.contains_key(&id) {
                return world.save_end(MatchRecord { ladder: None, ..record });
            }
            let check = world.end_searches(id, &fixture.seats);
            let lobby = match fixture.rules.host {
                MatchHost::Player => world.start_player_hosted_match(&fixture, record),
                _ => world.open_room(&fixture, record),
            };
            world.take_table(&check, lobby, fixture);
        });
    }

    /// For a match that is now certain to be played.
    pub(super) fn end_searches(&mut self, id: CheckId, seats: &[RoomSeat]) -> ReadyCheck {
        let check = self.take_check(id);
        let (queue, teams) = (check.queue, &check.teams);
        self.tally_match(queue, teams);
        for &leader in teams.iter().flatten() {
            self.leave_entries(leader, |_| true, Leaving::MatchedIn(queue));
        }
        for seat in seats {
            self.forfeit_seat(seat.person.id);
            self.leave_tables(seat.person.id, |_| true);
            let opponents = seats.iter().filter(|other| other.team != seat.team);
            if let Some(user) = self.presence.get_mut(seat.person.id) {
                user.last_opponents = opponents.map(|other| other.person.id).collect();
            }
        }
        check
    }

    /// A winner-stays queue takes the players back afterwards.
    pub(super) fn take_table(&mut self, check: &ReadyCheck, lobby: LobbyId, fixture: Fixture) {
        if fixture.rules.challenge.is_some() {
            let players = fixture.seats.into_iter().map(|seat| (seat.person, seat.team)).collect();
            let match_id = self.lobbies.view(lobby).match_id;
            self.seat_at_table(check.queue, match_id, check.teams.concat(), players);
        }
    }

    pub(super) fn draw_fixture(&mut self, queue: usize, seats: Vec<RoomSeat>) -> Fixture {
        let rules = self.matchmaking.queues[queue].rules.clone();
        let players = Vec::from_iter(
            seats.iter().map(|seat| &self.presence.user(seat.person.id).preferences),
        );
        let (map, region) =
            (choose_map(&rules, &players, &mut self.random), best_region(&rules, &players));
        Fixture { rules, map, region, seats }
    }

    pub(super) fn seats_of(&self, check: &ReadyCheck) -> Vec<RoomSeat> {
        let mut seats = Vec::new();
        for (team, leaders) in (0..=u8::MAX).zip(&check.teams) {
            let members =
                leaders.iter().flat_map(|leader| &self.matchmaking.searches[leader].members);
            seats.extend(members.map(|&id| RoomSeat { person: self.presence.person(id), team }));
        }
        seats
    }
}
