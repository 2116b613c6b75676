//! The register, the lease and the fence.

use std::time::Duration;

use muster::store::{NodeRegistry, Spool, Store};
use muster_model::{MatchEnd, MatchRecord, Refusal, Secret, StoreError, Timestamp, query};
use rustix::process::Signal;
use uuid::Uuid;

use super::proxy::{Proxy, Trap};
use super::{directory, pair, record, serve};
use crate::support::postgres::{PASSWORD, Postgres, take_over};
use crate::support::until;

const LONG: Duration = Duration::from_hours(1);

fn registry(postgres: &Postgres) -> NodeRegistry {
    NodeRegistry::connect(&Secret::new(postgres.url())).unwrap()
}

#[test]
fn nodes_that_start_at_once_share_one_cluster_and_one_wins_the_lease() {
    let Some(postgres) = Postgres::start() else { return };
    let start = |node| {
        let registry = registry(&postgres);
        let own = registry.enrol(Uuid::from_u128(node)).unwrap();
        (own, registry.acquire(own.number, LONG).unwrap())
    };
    let mut nodes = std::thread::scope(|scope| {
        [1, 2, 3, 4].map(|node| scope.spawn(move || start(node))).map(|one| one.join().unwrap())
    });
    let first = nodes[0].0;
    nodes.sort_by_key(|(own, _)| own.number);
    assert_eq!(nodes.map(|(own, _)| (own.number, own.incarnation)), [1, 2, 3, 4].map(|n| (n, 1)));
    assert!(
        nodes.iter().all(|(own, _)| (own.cluster, own.secret) == (first.cluster, first.secret))
    );
    assert_eq!(Vec::from_iter(nodes.iter().filter_map(|(_, epoch)| *epoch)), [1]);

    let registry = registry(&postgres);
    let enrol =
        |node| registry.enrol(Uuid::from_u128(node)).map(|own| (own.number, own.incarnation));
    assert_eq!(enrol(1).unwrap(), (first.number, 2));
    (5..=63).for_each(|node| assert_eq!(enrol(node).unwrap(), (node as u8, 1)));
    (1..=4).for_each(|number| _ = registry.check_in(number, false).unwrap());
    assert_eq!(enrol(64).unwrap(), (5, 2), "the longest unseen gives up its number");

    assert!(!registry.check_in(1, true).unwrap().others_have_link);
    until(|| registry.check_in(1, true).and(registry.check_in(2, false)).unwrap().others_have_link);
    postgres.query("UPDATE nodes SET seen_at = now() - interval '3 seconds'");
    assert!(!registry.check_in(2, false).unwrap().others_have_link);

    postgres.query("UPDATE muster_format SET version = 99");
    let refusal = NodeRegistry::connect(&Secret::new(postgres.url())).unwrap_err();
    assert!(format!("{refusal:#}").contains("format 99, from a newer version"));
}

#[test]
fn the_lease_passes_on_only_once_it_has_expired_or_was_released() {
    let Some(mut postgres) = Postgres::start() else { return };
    let registry = registry(&postgres);
    let roll = || registry.check_in(9, false).map(|roll| (roll.holder, roll.epoch)).unwrap();
    assert_eq!(registry.acquire(1, LONG).unwrap(), Some(1));
    assert_eq!((registry.acquire(2, Duration::ZERO).unwrap(), roll()), (None, (Some(1), 1)));
    assert!(registry.renew(1, Duration::ZERO).unwrap() && roll() == (None, 1));
    assert!(registry.renew(1, LONG).unwrap() && roll() == (Some(1), 1));
    registry.release(1).unwrap();
    assert_eq!(registry.acquire(2, LONG).unwrap(), Some(2));
    registry.release(1).unwrap();
    assert!(!registry.renew(1, LONG).unwrap() && roll() == (Some(2), 2));

    let age = "UPDATE uptime SET reached_at = now() - interval '2 hours'";
    assert!(registry.renew(2, Duration::ZERO).unwrap());
    postgres.query(age);
    postgres.kill();
    let error = registry.renew(2, LONG).unwrap_err();
    assert!(!format!("{error:#} {registry:?}").contains(PASSWORD));
    postgres.restart();
    assert_eq!(registry.acquire(3, LONG).unwrap(), None, "the last holder may renew first");
    postgres.query(age);
    assert_eq!(registry.acquire(3, LONG).unwrap(), Some(3));
}

#[test]
fn a_holder_that_stalls_in_a_transaction_delays_nobody_and_changes_nothing() {
    let Some(postgres) = Postgres::start() else { return };
    let (proxy, [own, other]) = (Proxy::start(postgres.port), [directory(), directory()]);
    let registry = registry(&postgres);
    // With a successor connected before the stale commit arrives, and without.
    for (epoch, has_successor) in [(1, false), (3, true)] {
        let mut old = take_over(&postgres.url_by(proxy.port), own.path());
        proxy.set(Trap::DelayCommit, true);
        assert!(old.ask(query::Probe {}).is_err());
        let stalled = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'";
        assert_eq!(postgres.query(stalled), ["1"]);

        assert!(registry.renew(epoch, Duration::ZERO).unwrap());
        assert_eq!(registry.acquire(2, Duration::ZERO).unwrap(), Some(epoch + 1));
        if has_successor {
            let url = Secret::new(postgres.url());
            let mut new = Store::connect(&url, epoch + 1, other.path()).unwrap();
            assert!(new.ask(query::Probe {}).is_ok(), "the row's lock is free");
        }
        proxy.deliver_late();
        proxy.admit();
        until(|| old.ask(query::Probe {}).is_err() && !old.is_in_doubt());
        assert!(old.ask(query::FindPeople(Vec::new())).is_err());
        let count = u8::from(has_successor).to_string();
        assert_eq!(postgres.query("SELECT count FROM probes"), [count]);
    }
    assert!(Store::connect(&Secret::new(postgres.url()), 3, own.path()).is_err());
}

#[test]
fn no_two_epochs_number_alike_and_a_fenced_holders_results_reach_the_next() {
    let Some(postgres) = Postgres::start() else { return };
    let [own, other] = [directory(), directory()];
    let begin = |directory: &tempfile::TempDir| {
        let mut store = take_over(&postgres.url(), directory.path());
        (store.load_state(&[]).unwrap().last_match_number, store)
    };
    assert_eq!(begin(&own).0, 0);
    let (last, mut old) = begin(&own);
    assert_eq!(last, 10_000);
    old.ask(query::SaveMatch(record(10_007, 1))).unwrap();
    let (last, mut new) = begin(&other);
    assert_eq!(last, 20_007);

    // The first has the number of another match.
    let end = Some(MatchEnd { at: Timestamp(1), result: None });
    let twin = || query::SaveMatch(MatchRecord { end: end.clone(), ..record(10_007, 2) });
    let requests = [twin().into(), query::SaveMatch(record(10_008, 3)).into()];
    assert!(old.answer_all(&requests).iter().all(Result::is_ok));
    drop(old);
    let matches = || postgres.query("SELECT id, name, ended_at FROM matches ORDER BY id");
    assert_eq!(matches(), ["10007|match 1|"]);
    let spool = Spool::open(own.path()).unwrap();
    let store = |results| match new.ask(query::Redeliver(results)) {
        Err(StoreError::Invalid) => Err(Refusal::Unstorable),
        answer => answer.map(drop).or(Err(Refusal::Storage)),
    };
    spool.deliver(store).unwrap();
    assert_eq!(matches(), ["10007|match 1|", "10008|match 3|"]);
    assert!(spool.is_empty() && own.path().join("spool/0000000001-10008.refused").exists());

    let mut sqlite = Store::in_memory().unwrap();
    sqlite.ask(query::SaveMatch(record(10_007, 1))).unwrap();
    assert_eq!(sqlite.ask(twin()).err(), Some(StoreError::Invalid));
}

#[test]
fn a_lone_server_shares_its_database_with_no_other() {
    let Some(postgres) = Postgres::start() else { return };
    let ([own, other], url) = ([directory(), directory()], postgres.url());
    let mut first = serve(&own, &url).unwrap();
    pair(&first);
    let refusal = |directory| serve(directory, &url).err().unwrap();
    assert!(refusal(&own).contains("data directory data: another server holds it"));
    assert!(refusal(&other).contains("/postgres: another server holds it"));

    first.signal(Signal::STOP);
    let mut second = serve(&other, &url).unwrap();
    first.signal(Signal::CONT);
    assert_eq!(first.wait().code(), Some(1));
    assert!(first.log().contains("another server has taken over the database"));
    assert!(second.terminate().success());
    assert_eq!(postgres.query("SELECT epoch, expires_at FROM lease"), ["2|"]);
    assert!(!(first.log() + &second.log()).contains(PASSWORD));
}
