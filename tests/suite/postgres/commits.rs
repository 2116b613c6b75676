//! Commits whose outcome the store cannot see.

use muster::store::Store;
use muster_model::{Dodges, JobId, Secret, StoreError, Timestamp, UserId, query};
use serde_json::json;

use super::proxy::{Proxy, Trap};
use super::{directory, meet, pair, serve, spooled, wins};
use crate::support::postgres::{Postgres, take_over};
use crate::support::simulated::seed;
use crate::support::until;

#[test]
fn a_cut_commit_is_applied_at_most_once_and_answered_truly() {
    let Some(postgres) = Postgres::start() else { return };
    let (proxy, directory) = (Proxy::start(postgres.port), directory());
    let (mut store, mut count) = (take_over(&postgres.url_by(proxy.port), directory.path()), 0);
    for trap in [Trap::LoseCommit, Trap::LoseAnswer, Trap::DelayCommit] {
        // With PostgreSQL at hand, the store finds out and repeats only what was lost.
        proxy.set(trap, false);
        assert!(store.ask(query::Probe {}).is_ok() && proxy.has_sprung());
        (trap == Trap::DelayCommit).then(|| proxy.deliver_late());
        count += 1;
        assert_eq!(postgres.query("SELECT count FROM probes"), [count.to_string()], "{trap:?}");

        // Otherwise its answer waits, while later requests are refused.
        proxy.set(trap, true);
        let mut answers = Vec::new();
        for job in [JobId(1), JobId(2)] {
            store.serve(&[job], &[query::Probe {}.into()], |job, own| {
                answers.push((job.0, own.err()))
            });
        }
        assert_eq!(answers, [(2, Some(StoreError::Failed))]);
        proxy.admit();
        until(|| {
            store.serve(&[], &[], |job, own| answers.push((job.0, own.err())));
            !store.is_in_doubt()
        });
        (trap == Trap::DelayCommit).then(|| proxy.deliver_late());
        let has_happened = trap == Trap::LoseAnswer;
        assert_eq!(answers[1..], [(1, (!has_happened).then_some(StoreError::Failed))]);
        count += u32::from(has_happened);
        assert_eq!(postgres.query("SELECT count FROM probes"), [count.to_string()], "{trap:?}");
    }
}

#[test]
fn after_a_failed_upgrade_the_new_builds_commit_is_not_taken_for_the_old_builds() {
    let Some(postgres) = Postgres::start() else { return };
    let (url, directory) = (postgres.url(), directory());
    let mut old = seed(take_over(&url, directory.path()), &["ada"]);
    // It waits for no answer before its commit, and so learns only then that its connection is gone.
    let write =
        |count| query::SetDodges { user: UserId(1), dodges: Dodges { count, until: Timestamp(0) } };
    assert!(old.ask(write(1)).is_ok());
    let epoch = postgres.query("SELECT max(epoch) FROM writers")[0].parse().unwrap();
    let mut new = Store::connect(&Secret::new(url), epoch, directory.path()).unwrap();
    assert!(new.ask(write(2)).is_ok());
    drop(new);
    assert!(old.ask(write(3)).is_ok());
    assert_eq!(postgres.query("SELECT dodge_count FROM accounts"), ["3"]);
}

#[test]
fn a_result_whose_commit_was_cut_is_rated_once_and_the_ladder_follows() {
    let Some(postgres) = Postgres::start() else { return };
    let (proxy, directory) = (Proxy::start(postgres.port), directory());
    let server = serve(&directory, &postgres.url_by(proxy.port)).unwrap();
    let mut players = pair(&server);
    let traps = [Trap::LoseAnswer, Trap::LoseCommit].map(|trap| [(trap, false), (trap, true)]);
    for (count, &(trap, stays_away)) in (1..).zip(traps.as_flattened()) {
        let report = meet(&mut players);
        let [winner, loser] = &mut players;
        // It is answered after whatever the match's start has written.
        loser.call("account/get_settings", json!({}));
        proxy.set(trap, stays_away);
        let reply = loser.try_call("rating/report", report).unwrap();
        assert_eq!(reply["name"], if stays_away { "system/success" } else { "rating/result" });
        assert!(proxy.has_sprung() && spooled(&directory) == usize::from(stays_away));
        proxy.admit();
        until(|| spooled(&directory) == 0);
        assert_eq!(wins(winner), count);
        let stored = postgres.query("SELECT count(*), max(wins) FROM rating_history");
        assert_eq!(stored, [format!("{}|{count}", 2 * count)]);
    }
}
