//! Results that a release with format 2 has left open.

use muster_model::{Conduct, OperatorCommand, SpooledResult};
use rusqlite::Connection;

use super::windows::start_in;
use crate::support::seconds;

/// Match 1 is claimed, 2 disputed and 3 settled.
const RESULTS: &str = "
    INSERT INTO accounts (uuid, name, name_key, created_at)
        VALUES (randomblob(16), 'cat', 'cat', 0), (randomblob(16), 'dan', 'dan', 0);
    INSERT INTO matches (id, uuid, game, name, started_at, state, outcome, decided_at) VALUES
        (1, x'00000000000000000000000000000001', 0, '', 0, 1, '0', 1900000000),
        (2, x'00000000000000000000000000000002', 0, '', 0, 3, NULL, 5),
        (3, x'00000000000000000000000000000003', 0, '', 0, 2, '0', 5);
    INSERT INTO match_players (match_id, user_id, team) SELECT matches.id, accounts.id, accounts.id - 1 FROM matches, accounts;
    INSERT INTO reports VALUES (1, 1, 0, '0'), (2, 1, 0, '0'), (2, 2, 0, '1'), (3, 1, 0, '0');
    PRAGMA user_version = 2;
    PRAGMA application_id = 0x4d555354;
";

fn spooled_denial(number: u32) -> SpooledResult {
    let line = format!(
        r#"{{"Report":{{"key":{{"Number":{number}}},"record":null,"by":2,"claim":{{"Outcome":"NoContest"}},"claim_wait":{{"secs":30,"nanos":0}},"now":1900000010}}}}"#
    );
    serde_json::from_str(&line).unwrap()
}

#[test]
fn claims_disputes_and_spooled_reports_of_format_2_go_on() {
    for (wait, disputes, appeals) in [(20, 2, 1), (40, 1, 2)] {
        let directory = tempfile::tempdir().unwrap();
        let schema = [
            include_str!("../../../src/store/migrations/001.sql"),
            include_str!("../../../src/store/migrations/002.sql"),
            RESULTS,
        ];
        let path = directory.path().join("muster.db");
        Connection::open(path).unwrap().execute_batch(&schema.concat()).unwrap();
        let mut simulated = start_in(&directory, &[]);
        simulated.wait(seconds(wait));
        simulated.operate(OperatorCommand::Redeliver([1, 3].map(spooled_denial).into())).unwrap();
        let expected = Conduct { open_disputes: disputes, appeals, ..Conduct::default() };
        assert_eq!(simulated.conduct("dan"), expected);
    }
}
