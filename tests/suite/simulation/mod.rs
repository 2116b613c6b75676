//! The whole server on three shards, with players on every protocol, while links lose packets,
//! shards stall, the store fails, and the server restarts or is upgraded. All of it follows from
//! one seed. With an odd seed the server is a cluster, whose world is rebuilt from its mirrors after each step.
//!
//! `MUSTER_SEED=N` replays a failure, and `MUSTER_SEEDS=N` searches longer. `.ci/plant-faults` shows
//! that it catches what it is meant to.

mod automatch;
mod gamers;
mod ledger;
mod spectating;
mod stage;

use std::pin::Pin;
use std::task::{Context, Waker};

use muster_model::{OperatorCommand, Reply};

use self::stage::{Fault, Shared, Stage};
use crate::support::upgrade::Exports;
use crate::support::{seconds, seed_count};

const GAMERS: usize = 10;
const TROUBLED_STEPS: usize = 1200;
/// Five minutes.
const CALM_STEPS_MAX: usize = 6000;

type Actor = Pin<Box<dyn Future<Output = ()>>>;

#[derive(Debug, PartialEq, Eq)]
struct Outcome {
    /// Of all that the clients have read.
    digest: u64,
    was_mailbox_full: bool,
    report_count: usize,
}

/// Returns a function that runs one step.
fn cast(stage: Shared) -> impl FnMut() {
    let mut actors: Vec<Actor> =
        vec![Box::pin(automatch::play(stage.clone())), Box::pin(spectating::watch(stage.clone()))];
    actors.extend((0..GAMERS).map(|index| Box::pin(gamers::play(stage.clone(), index)) as Actor));
    move || {
        for actor in &mut actors {
            assert!(actor.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
        stage.borrow_mut().step();
    }
}

/// The exports of a run with no fault, at a few moments.
pub fn sample_exports(seed: u64) -> Vec<Exports> {
    let stage = Stage::new(seed, GAMERS);
    let mut step = cast(stage.clone());
    let sample = |_| {
        (0..47).for_each(|_| step());
        stage.borrow_mut().export()
    };
    (0..4).map(sample).collect()
}

/// Goes on from a sample. Returns how many players and rooms there are.
pub fn take_over(seed: u64, exports: Exports) -> (usize, usize) {
    let stage = Stage::new(seed, GAMERS);
    let stage = &mut *stage.borrow_mut();
    let age = exports.taken_at.duration_since(stage.simulated().server.wall_clock()).unwrap();
    stage.simulated().wait(age);
    stage.import(exports);
    stage.simulated().resume();
    let Ok(Reply::Statistics(counts)) = stage.simulated().operate(OperatorCommand::Statistics)
    else {
        panic!("the home does not answer");
    };
    stage.simulated().wait(seconds(300));
    (counts.players, counts.rooms)
}

fn run(seed: u64) -> Outcome {
    println!("MUSTER_SEED={seed}");
    let stage = Stage::new(seed, GAMERS);
    let mut step = cast(stage.clone());
    for _ in 0..TROUBLED_STEPS {
        step();
        let roll = stage.borrow_mut().random.u16(..1200);
        let fault = match roll {
            0..10 => Fault::StallShard,
            10..20 => Fault::ResumeShards,
            20..28 => Fault::BreakTable,
            28..44 => Fault::MendStore,
            44..46 => Fault::Crash,
            46..48 => Fault::Restart,
            48..60 => Fault::Upgrade,
            _ => continue,
        };
        stage.borrow_mut().suffer(fault);
    }

    stage.borrow_mut().calm_down();
    let is_done = || stage.borrow().ledger.finishers.len() == GAMERS + 2;
    (0..CALM_STEPS_MAX).take_while(|_| !is_done()).for_each(|_| step());
    assert!(is_done(), "all but {:?} are stuck", stage.borrow().ledger.finishers);
    assert!(stage.borrow().ledger.relayed_count > 100, "the rooms relay nothing");
    stage.borrow_mut().suffer(Fault::Crash);
    stage.borrow().outcome()
}

#[test]
fn nothing_acknowledged_is_lost_nothing_is_doubled_and_nobody_is_stuck() {
    if let Ok(seed) = std::env::var("MUSTER_SEED") {
        return println!("{:?}", run(seed.parse().unwrap()));
    }
    let outcomes = Vec::from_iter((0..seed_count(3)).map(run));
    assert!(outcomes.iter().any(|one| one.was_mailbox_full && one.report_count > 2 * GAMERS));
    assert_eq!(run(0), outcomes[0], "a seed must replay its run");
}
