//! A community with no moderator, in which one player in twenty always claims the win.
//!
//! `MUSTER_PLAYERS=1000 MUSTER_ROUNDS=100` runs it at the size that `docs/ratings.md` reports.

use std::time::Duration;

use fastrand::Rng;
use muster_model::{
    Case, MatchKey, MatchOutcome, Submission, Timestamp, UpkeepStep, UserId, elo_expectation, query,
};

use super::ladders::{record, rules};
use crate::support::simulated::seeded_store;

const CLAIM_WAIT: Duration = Duration::from_secs(30);
/// Of honest losers, this share leaves without a report.
const SILENT_SHARE: f64 = 0.2;

fn is_liar(user: UserId) -> bool {
    user.0.is_multiple_of(20)
}

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn liars_lose_their_say_and_their_losses_are_rated() {
    let (player_count, rounds) = (setting("MUSTER_PLAYERS", 100), setting("MUSTER_ROUNDS", 30));
    let names = Vec::from_iter((1..=player_count).map(|user| format!("p{user}")));
    let mut store = seeded_store(&Vec::from_iter(names.iter().map(String::as_str)));
    store.load_state(&[rules("")]).unwrap();
    let mut random = Rng::with_seed(1);
    // Near to normal, with a deviation of 200 points.
    let mut skill = || 200.0 * (0..12).map(|_| random.f64()).sum::<f64>();
    let skills = Vec::from_iter((0..=player_count).map(|_| skill()));
    let mut users = Vec::from_iter((1..=player_count).map(UserId));
    // By match, its winner and loser, and the winner that its ratings follow.
    let mut matches: Vec<([UserId; 2], Option<i32>)> = Vec::new();
    let mut uptime = Duration::ZERO;
    for _ in 0..rounds {
        random.shuffle(&mut users);
        let mut cases: Vec<std::sync::Arc<Case>> = Vec::new();
        for pair in users.chunks_exact(2) {
            let chance = elo_expectation(skills[pair[0].0 as usize], skills[pair[1].0 as usize]);
            let [winner, loser] =
                if random.f64() < chance { [pair[0], pair[1]] } else { [pair[1], pair[0]] };
            matches.push(([winner, loser], None));
            let record = record(matches.len() as u32, &[winner, loser]);
            let mut reports = vec![(winner, 0), (loser, is_liar(loser).into())];
            reports.truncate(if is_liar(loser) || random.f64() >= SILENT_SHARE { 2 } else { 1 });
            random.shuffle(&mut reports);
            for (by, team) in reports {
                let submission = Submission {
                    key: MatchKey::Id(record.id),
                    record: Some(record.clone()),
                    by,
                    claim: MatchOutcome::Ranking(vec![team]).into(),
                    has_room: false,
                    now: record.started_at,
                };
                let (_, changes) = store.ask(query::Report(Box::new(submission))).unwrap();
                cases.extend(changes.cases);
            }
        }
        let (now, mut next) = (Timestamp(matches.len() as i64), Some(uptime));
        while let Some(time) = next {
            uptime = uptime.max(time);
            let step = UpkeepStep { now, uptime, claim_wait: CLAIM_WAIT, interruption: None };
            let changes = store.ask(query::Upkeep(step)).unwrap();
            cases.extend(changes.cases);
            next = changes.upkeep_at;
        }
        for case in cases {
            let is_rated = case.players.iter().all(|player| player.change.is_some());
            let winner = case.decision().and_then(MatchOutcome::winner).filter(|_| is_rated);
            matches[case.match_id.number() as usize - 1].1 = winner;
        }
    }

    let count = |is_meant: &dyn Fn(UserId, UserId, Option<i32>) -> bool| {
        matches.iter().filter(|&&([winner, loser], rated)| is_meant(winner, loser, rated)).count()
    };
    let losses = count(&|winner, loser, _| is_liar(loser) && !is_liar(winner));
    let rated =
        count(&|winner, loser, rated| is_liar(loser) && !is_liar(winner) && rated == Some(0));
    let (wrong, unrated) =
        (count(&|_, _, rated| rated == Some(1)), count(&|_, _, own| own.is_none()));
    users.retain(|&user| store.ask(query::ReadConduct(user)).unwrap().is_distrusted);
    let (liars, honest): (Vec<_>, Vec<_>) = users.into_iter().partition(|&user| is_liar(user));
    println!(
        "{} matches; {rated} of {losses} losses of liars to honest players rated; {wrong} rated \
         wrongly; {unrated} not rated; distrusted: {} liars, {} honest players",
        matches.len(),
        liars.len(),
        honest.len(),
    );
    assert!(losses > 0 && 100 * rated >= 95 * losses);
    assert!(200 * wrong < matches.len());
    assert!(100 * honest.len() < player_count as usize);
}
