//! What the server has acknowledged, and what must hold of its database at any moment.

use std::collections::BTreeSet;

use rusqlite::Connection;

#[derive(Default)]
pub struct Ledger {
    /// Each match with its reporter.
    pub reports: BTreeSet<(u32, u32)>,
    pub decided: BTreeSet<u32>,
    pub relayed_count: usize,
    /// The actors that have done their whole round.
    pub finishers: BTreeSet<String>,
}

impl Ledger {
    pub fn check(&self, database: &Connection) {
        let pairs = |sql| -> BTreeSet<(u32, u32)> {
            let mut statement = database.prepare(sql).unwrap();
            let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)));
            rows.unwrap().map(Result::unwrap).collect()
        };
        let stored = pairs("SELECT match_id, user_id FROM reports");
        assert_eq!(self.reports.difference(&stored).next(), None, "an acknowledged report is lost");
        let states = pairs("SELECT id, state FROM matches");
        assert!(
            self.decided.iter().all(|&number| states.contains(&(number, 2))),
            "a decided match is not settled"
        );
        let rated = pairs("SELECT user_id, sum(wins + losses + draws) FROM standings GROUP BY 1");
        let played = pairs(
            "SELECT user_id, count(*) FROM match_players JOIN matches ON id = match_id WHERE state = 2 GROUP BY 1",
        );
        assert_eq!(rated, played, "each settled match must be rated once");
    }
}
