//! The pool alone, in virtual time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use muster_model::pairing::{Entrant, Obstacle, Policy, Pool, Shape, Teams, Ticket, Tuning};
use muster_model::{TicketId, UserId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct Queue {
    pool: Pool,
    start: Instant,
    now: Instant,
    /// Each with the second at which it was made.
    matches: Vec<(u64, Vec<Vec<u64>>)>,
}

impl Queue {
    fn new(team_count: u8, team_size: u8) -> Self {
        Self::with(Shape { team_count, team_size, team_size_min: team_size }, &Tuning::default())
    }

    fn with(shape: Shape, tuning: &Tuning) -> Self {
        let now = Instant::now();
        Self { pool: Pool::new(shape, tuning, now), start: now, now, matches: Vec::new() }
    }

    fn join(&mut self, tickets: impl IntoIterator<Item = Ticket>) {
        tickets.into_iter().for_each(|ticket| self.pool.add(self.now, ticket));
        self.pass(0.0);
    }

    /// Returns the number of slices.
    fn pass(&mut self, seconds: f64) -> usize {
        let (end, mut slices) = (self.now + Duration::from_secs_f64(seconds), 0);
        while let Some(deadline) = self.pool.deadline().filter(|&deadline| deadline <= end) {
            let mut matches = Vec::new();
            self.now = self.now.max(deadline);
            self.pool.run(self.now, &mut matches);
            let second = (self.now - self.start).as_secs();
            self.matches.extend(matches.into_iter().map(|teams| (second, numbers(teams))));
            slices += 1;
        }
        self.now = end;
        slices
    }

    fn obstacle(&self, id: u64) -> Obstacle {
        self.pool.explain(self.now, TicketId(id)).unwrap().obstacle
    }
}

fn numbers(teams: Teams) -> Vec<Vec<u64>> {
    teams.into_iter().map(|team| team.into_iter().map(|id| id.0).collect()).collect()
}

fn user(id: u64, seat: u32) -> UserId {
    UserId(id as u32 * 67 + seat)
}

fn party(id: u64, points: &[f64]) -> Ticket {
    let players = (0..).zip(points).map(|(seat, &points)| Entrant { user: user(id, seat), points });
    Ticket::new(TicketId(id), players.collect())
}

fn solo(id: u64, points: f64) -> Ticket {
    party(id, &[points])
}

fn solos(points: &[f64]) -> Vec<Ticket> {
    (1..).zip(points).map(|(id, &points)| solo(id, points)).collect()
}

fn parties(sizes: impl IntoIterator<Item = usize>) -> Vec<Ticket> {
    (1..).zip(sizes).map(|(id, size)| party(id, &vec![1500.0; size])).collect()
}

#[test]
fn equal_ratings_match_at_once_in_every_shape() {
    for (team_count, team_size) in
        [(2, 1), (2, 4), (2, 8), (1, 1), (1, 4), (7, 1), (3, 64), (255, 1)]
    {
        let mut queue = Queue::new(team_count, team_size);
        for ticket in parties(vec![1; usize::from(team_count) * usize::from(team_size)]) {
            assert!(queue.matches.is_empty());
            queue.join([ticket]);
        }
        let [(0, teams)] = &queue.matches[..] else { panic!("{:?}", queue.matches) };
        assert_eq!((teams.len(), teams[0][0]), (team_count.into(), 1));
        assert_eq!(queue.pool.deadline(), None);
    }
}

#[test]
fn the_closest_are_paired_and_the_teams_are_the_most_even() {
    let mut queue = Queue::new(2, 1);
    queue.join(solos(&[1000.0, 2000.0, 2005.0, 1005.0]));
    assert_eq!(queue.matches, [(0, vec![vec![1], vec![4]]), (0, vec![vec![2], vec![3]])]);

    let mut queue = Queue::new(2, 3);
    queue.join(solos(&[1580.0, 1570.0, 1530.0, 1520.0, 1500.0, 1600.0]));
    queue.pass(300.0);
    assert_eq!(queue.matches[0].1, [[1, 2, 5], [3, 4, 6]]);
}

#[test]
fn a_wider_gap_waits_longer_and_none_beyond_the_longest_wait() {
    let waits = [5.0, 150.0, 300.0, 50_000.0].map(|gap| {
        let mut queue = Queue::new(2, 1);
        queue.join(solos(&[1500.0, 1500.0 + gap]));
        queue.pass(1000.0);
        queue.matches[0].0
    });
    assert!(waits[0] == 0 && waits.is_sorted_by(|a, b| a < b) && waits[3] == 300, "{waits:?}");
}

#[test]
fn the_window_is_wider_in_a_quiet_queue_and_at_a_rare_rating() {
    let window = |seconds_between: f64, points: f64| {
        let mut queue = Queue::new(2, 1);
        for id in 10..410 {
            queue.join([solo(id, 1300.0 + (id / 2 % 20 * 20) as f64)]);
            queue.pass(seconds_between);
        }
        queue.join([solo(1000, points), solo(1001, points + 5000.0)]);
        let Obstacle::Skill { gap: 5000.0, window } = queue.obstacle(1000) else { panic!() };
        window
    };
    assert!(window(30.0, 1500.0) > window(0.1, 1500.0) + 20.0);
    assert!(window(0.1, 2400.0) > window(0.1, 1500.0) + 200.0);
}

#[test]
fn each_soft_rule_holds_for_its_wait_and_yields_to_a_match_that_keeps_it() {
    let plain = || Ticket { regions: 1, ..solo(2, 1500.0) };
    for (second, obstacle, wait) in [
        (Ticket { last_opponents: vec![user(1, 0)], ..plain() }, Obstacle::Rematch, 30),
        (Ticket { regions: 2, ..plain() }, Obstacle::Region, 60),
        (Ticket { blocked: vec![user(1, 0)], ..plain() }, Obstacle::Block, 240),
    ] {
        let tickets = [Ticket { regions: 1, ..solo(1, 1500.0) }, second];
        let mut queue = Queue::new(2, 1);
        queue.join(tickets.clone());
        assert_eq!([queue.obstacle(1), queue.obstacle(2)], [obstacle; 2]);
        queue.pass(1000.0);
        assert_eq!(queue.matches, [(wait, vec![vec![1], vec![2]])]);

        let mut queue = Queue::new(2, 1);
        queue.join(tickets.into_iter().chain([solo(3, 1505.0)]));
        assert_eq!(queue.matches, [(0, vec![vec![1], vec![3]])]);
    }
}

#[test]
fn rules_hold_between_any_two_tickets_of_a_match() {
    let mut tickets = parties([1; 4]);
    tickets[3].blocked = vec![user(2, 0)];
    let mut queue = Queue::new(2, 2);
    queue.join(tickets);
    assert_eq!(queue.obstacle(1), Obstacle::Block);

    // Each two share a region, but the three do not.
    let mut queue = Queue::new(3, 1);
    let regions = parties([1; 3]).into_iter().zip([0b011, 0b110, 0b101]);
    queue.join(regions.map(|(ticket, regions)| Ticket { regions, ..ticket }));
    assert_eq!(queue.obstacle(1), Obstacle::Region);
}

#[test]
fn teams_shrink_only_after_a_long_wait() {
    let shape = Shape { team_count: 2, team_size: 4, team_size_min: 2 };
    let mut queue = Queue::with(shape, &Tuning::default());
    queue.join(parties([1, 2, 3, 1]));
    assert_eq!(queue.obstacle(1), Obstacle::TooFewPlayers { missing: 1 });
    queue.pass(1000.0);
    assert_eq!(queue.matches, [(120, vec![vec![1, 2], vec![3]])]);
}

#[test]
fn a_returning_ticket_keeps_its_place_and_its_wait() {
    let mut queue = Queue::new(2, 1);
    queue
        .join([solo(1, 0.0), Ticket { waited: Some(Duration::from_secs(290)), ..solo(2, 9000.0) }]);
    queue.pass(1000.0);
    assert_eq!(queue.matches, [(10, vec![vec![2], vec![1]])]);
}

#[test]
fn first_come_ignores_ratings_but_not_versions() {
    let tuning = Tuning { policy: Policy::FirstCome, ..Tuning::default() };
    let mut queue = Queue::with(Shape { team_count: 2, team_size: 1, team_size_min: 1 }, &tuning);
    let mut tickets = solos(&[100.0, 100.0, 3000.0, 100.0]);
    tickets[1].version = 7;
    queue.join(tickets);
    assert_eq!(queue.matches, [(0, vec![vec![1], vec![3]])]);
    assert_eq!(queue.obstacle(2), Obstacle::Version);
}

#[test]
fn nobody_meets_themselves() {
    let mut queue = Queue::new(2, 1);
    queue.join([solo(1, 1500.0)]);
    queue.pass(1000.0);
    assert!(queue.pool.would_match(queue.now, &solo(2, 1500.0)));
    assert!(!queue.pool.would_match(queue.now, &Ticket { id: TicketId(2), ..solo(1, 1500.0) }));
}

#[test]
fn an_overdue_party_gets_the_scarce_player_that_it_needs() {
    let mut queue = Queue::new(2, 4);
    queue.join([party(1, &[3000.0; 3])]);
    queue.pass(300.0);
    queue.join((2..50).map(|id| party(id, &[1500.0; 3])));
    queue.join([solo(50, 1500.0), solo(51, 1500.0)]);
    assert_eq!(queue.matches[0].1[0][0], 1);
}

#[test]
fn a_hopeless_pool_is_looked_through_once_in_slices_and_then_rests() {
    let versions =
        parties([1; 3000]).into_iter().map(|ticket| Ticket { version: ticket.id.0, ..ticket });
    for (tickets, obstacle) in
        [(parties([3; 3000]), Obstacle::PartySizes), (versions.collect(), Obstacle::Version)]
    {
        let mut queue = Queue::new(2, 4);
        tickets.into_iter().for_each(|ticket| queue.pool.add(queue.now, ticket));
        assert!((3..100).contains(&queue.pass(0.0)));
        assert_eq!((queue.pool.deadline(), queue.obstacle(1)), (None, obstacle));
    }
}

#[test]
fn a_crowd_is_matched_in_slices_oldest_first() {
    let mut queue = Queue::new(2, 1);
    parties([1; 4000]).into_iter().for_each(|ticket| queue.pool.add(queue.now, ticket));
    let mut first = Vec::new();
    queue.pool.run(queue.now, &mut first);
    assert!((10..500).contains(&first.len()), "{}", first.len());
    assert_eq!(numbers(first[1].clone()), [[3], [4]]);
    queue.pass(0.0);
    assert_eq!(first.len() + queue.matches.len(), 2000);
}

#[derive(Clone, Debug)]
enum Step {
    Join { points: Vec<f64>, version: u64, regions: u32, blocks: u64, waited: Option<u64> },
    Leave(u64),
    Pass(f64),
}

fn step() -> impl Strategy<Value = Step> {
    let odd = proptest::sample::select(&[f64::NAN, f64::INFINITY, f64::MIN, 0.0][..]);
    let points = prop_oneof![10 => 800.0..2200.0, 10 => Just(1500.0), 1 => odd];
    let points =
        prop_oneof![Just(1), 1..=8usize].prop_flat_map(move |size| vec![points.clone(); size]);
    let waited = proptest::option::weighted(0.1, prop_oneof![0..400u64, Just(u64::MAX)]);
    let join = (points, 0..5u64, 1..8u32, 0..60u64, waited).prop_map(
        |(points, version, regions, blocks, waited)| Step::Join {
            points,
            version: version / 4,
            regions,
            blocks,
            waited,
        },
    );
    prop_oneof![8 => join, 1 => (0..60u64).prop_map(Step::Leave), 2 => (0.0..40.0).prop_map(Step::Pass)]
}

/// By trying every way to seat or skip each party.
fn can_fill(sizes: &[usize], rooms: &mut [usize]) -> bool {
    let Some((&size, rest)) = sizes.split_first() else {
        return rooms.iter().all(|&room| room == 0);
    };
    let seated = (0..rooms.len()).any(|team| {
        let fits = rooms[team] >= size && !rooms[..team].contains(&rooms[team]);
        fits && {
            rooms[team] -= size;
            let filled = can_fill(rest, rooms);
            rooms[team] += size;
            filled
        }
    });
    seated || can_fill(&rest[rest.iter().take_while(|&&next| next == size).count()..], rooms)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn matches_are_sound_hints_are_true_and_nobody_starves(
        (team_count, team_size, shrink) in (1..=4u8, 1..=8u8, 0..2u8),
        first_come in proptest::bool::weighted(0.2),
        steps in proptest::collection::vec(step(), 0..70),
    ) {
        let shape = Shape { team_count, team_size, team_size_min: (team_size - shrink).max(1) };
        let policy = if first_come { Policy::FirstCome } else { Policy::Skill };
        let mut queue = Queue::with(shape, &Tuning { policy, ..Tuning::default() });
        let mut waiting = BTreeMap::new();
        for (id, step) in (0..).zip(steps.into_iter().chain([Step::Pass(300.0)])) {
            match step {
                Step::Join { mut points, version, regions, blocks, waited } => {
                    points.truncate(1 + (points.len() - 1) % usize::from(team_size));
                    let (blocked, waited) = (vec![user(blocks, 0)], waited.map(Duration::from_secs));
                    let ticket = Ticket { version, regions, blocked, waited, ..party(id, &points) };
                    waiting.insert(id, (version, points.len()));
                    let hint = queue.pool.would_match(queue.now, &ticket);
                    queue.join([ticket]);
                    prop_assert_eq!(hint, queue.pool.explain(queue.now, TicketId(id)).is_none());
                }
                Step::Leave(id) => {
                    queue.pool.withdraw(TicketId(id));
                    waiting.remove(&id);
                }
                Step::Pass(seconds) => prop_assert!(queue.pass(seconds) < 2000),
            }
            for (_, teams) in queue.matches.drain(..) {
                let (mut versions, mut sizes) = (BTreeSet::new(), BTreeSet::new());
                for team in &teams {
                    let tickets = Vec::from_iter(team.iter().map(|id| waiting.remove(id).expect("is waiting")));
                    versions.extend(tickets.iter().map(|ticket| ticket.0));
                    sizes.insert(tickets.iter().map(|ticket| ticket.1).sum::<usize>() as u8);
                }
                prop_assert_eq!((teams.len(), versions.len(), sizes.len()), (team_count.into(), 1, 1));
                prop_assert!(sizes.iter().all(|size| (shape.team_size_min..=team_size).contains(size)));
            }
        }
        prop_assert!(waiting.keys().all(|&id| queue.pool.explain(queue.now, TicketId(id)).is_some()));
        for (version, team_size) in (0..2).flat_map(|version| [(version, shape.team_size_min), (version, team_size)]) {
            let mut sizes = Vec::from_iter(waiting.values().filter(|left| left.0 == version).map(|left| left.1));
            sizes.sort_unstable();
            prop_assert!(!can_fill(&sizes, &mut vec![team_size.into(); team_count.into()]), "{:?}", sizes);
        }
        queue.pass(1.0);
        prop_assert_eq!(queue.pool.deadline(), None);
    }
}
