//! A ladder's pages are served from memory.

use std::time::Duration;

use muster::store::Store;
use muster_model::{Caller, Command, ConnectionId, Input, Output, ProfileCommand, Reply};
use muster_world::World;

use crate::support::simulated::Simulated;

#[test]
fn a_page_of_profiles_needs_no_query_even_just_after_a_start() {
    let (directory, simulated) = (tempfile::tempdir().unwrap(), Simulated::new(""));
    let rules = simulated.server.settled_shards().unwrap()[0].world().unwrap().rules().clone();
    let ladders = muster::server::Config::parse("").unwrap().ladder_rules();
    Store::open(directory.path()).unwrap().load_state(&ladders).unwrap();
    let seeding = "
        INSERT INTO accounts (id, uuid, name, name_key, created_at)
            VALUES (1, randomblob(16), '/steam/1', '/steam/1', 0), (2, randomblob(16), '/steam/2', '/steam/2', 0),
                (3, randomblob(16), 'imported', 'imported', 0);
        INSERT INTO profiles (user_id, platform, platform_id, alias, country)
            VALUES (1, 3, '1', 'Unranked', 'de'), (2, 3, '2', 'Ranked', 'de');
        INSERT INTO standings (ladder_id, user_id, season, rating, uncertainty, peak, wins, losses, draws,
                streak, best_streak, played_at)
            SELECT ladders.id, accounts.id, 1, 30, 1, 30, 50, 0, 0, 0, 0, 0 FROM ladders, accounts
            WHERE ladders.name = 'duel' AND accounts.id > 1;";
    let database = rusqlite::Connection::open(directory.path().join("muster.db")).unwrap();
    database.execute_batch(seeding).unwrap();
    let stored = Store::open(directory.path()).unwrap().load_state(&ladders).unwrap();
    assert_eq!(stored.ranked_profiles.len(), 1);

    let mut world = World::new(rules, [0; 32], stored, simulated.server.now());
    world.advance(simulated.server.now(), Duration::ZERO);
    let connection = ConnectionId { shard: 0, front: 1, index: 0, serial: 0 };
    let page =
        ProfileCommand::Page { ladder: "duel".into(), skipped: 0, count: 100, by_wins: false };
    let from = Caller { connection, address: [192, 0, 2, 1].into() };
    world.handle(Input::Command { from, command: Command::Profile(page) });
    let aliases = world.take_outputs().flat_map(|output| match output {
        Output::Reply { result: Ok(Reply::ProfileRows(rows)), .. } => rows,
        _ => Vec::new(),
    });
    assert!(aliases.map(|row| row.profile.alias.to_string()).eq(["Ranked"]));
}
