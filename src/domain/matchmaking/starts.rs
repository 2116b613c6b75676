//! From a match that everyone has accepted to the place where it is played.

use std::sync::Arc;
use std::time::Duration;

use super::preferences::{best_region, choose_map};
use super::queues::QueueRef;
use super::ready_checks::{CheckId, ReadyCheck};
use super::searches::Leaving;
use crate::domain::alarms::Alarm;
use crate::domain::ids::LobbyId;
use crate::domain::output::{QueueExit, RoomSeat};
use crate::domain::rules::{MatchHost, QueueRules};
use crate::domain::world::World;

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
    /// Starts the match, unless it needs an autohost and none is free.
    pub(in crate::domain) fn seek_host(&mut self, id: CheckId) {
        let check = &self.matchmaking.checks[&id];
        let seats = self.seats_of(check);
        if self.matchmaking.queues[check.queue].rules.host != MatchHost::Autohost {
            return self.start_match(id, seats, None);
        }
        match self.find_autohost(&Vec::from_iter(seats.iter().map(|seat| seat.person.id))) {
            Some(lobby) => self.start_match(id, seats, Some(lobby)),
            None if check.deadline <= self.now => {
                self.fail_ready_check(id, &[], &[], QueueExit::TimedOut)
            }
            None => {
                let alarm = self.alarms.set(self.now + AUTOHOST_RETRY, Alarm::AutohostDue(id));
                self.matchmaking.checks.entry(id).and_modify(|check| check.alarm = Some(alarm));
            }
        }
    }

    fn start_match(&mut self, id: CheckId, seats: Vec<RoomSeat>, autohost: Option<LobbyId>) {
        let ReadyCheck { queue, teams, reservation, .. } = self.take_check(id);
        self.tally_match(queue, &teams);
        for &leader in teams.iter().flatten() {
            self.leave_entries(leader, |_| true, Leaving::MatchedIn(queue));
        }
        for seat in &seats {
            self.forfeit_seat(seat.person.id);
            self.leave_tables(seat.person.id, |_| true);
            let opponents = seats.iter().filter(|other| other.team != seat.team);
            if let Some(user) = self.presence.get_mut(seat.person.id) {
                user.last_opponents = opponents.map(|other| other.person.id).collect();
            }
        }
        if let Some(automatch) = reservation {
            return self.open_automatch(automatch);
        }
        let fixture = self.draw_fixture(queue, seats);
        let lobby = match (autohost, fixture.rules.host) {
            (Some(lobby), _) => self.send_to_autohost(lobby, &fixture),
            (None, MatchHost::Player) => self.start_player_hosted_match(&fixture),
            (None, _) => self.open_room(&fixture),
        };
        if fixture.rules.challenge.is_some() {
            let players = fixture.seats.into_iter().map(|seat| (seat.person, seat.team)).collect();
            self.seat_at_table(queue, self.lobbies.view(lobby).match_id, teams.concat(), players);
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
