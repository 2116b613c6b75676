//! Writes a large ladder and its history straight into a stopped server's database.

use std::path::Path;

/// Ratings are unrelated to ids, so the profiles of one page lie all over the database.
pub fn ladder(data_dir: &Path, name: &str, count: usize) -> anyhow::Result<()> {
    rusqlite::Connection::open(data_dir.join("muster.db"))?.execute_batch(&format!(
        "PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; PRAGMA foreign_keys = OFF;
         BEGIN;
         WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})
         INSERT INTO accounts (id, uuid, name, name_key, created_at)
             SELECT n, CAST(printf('%016d', n) AS BLOB), '/steam/' || (76561198000000000 + n),
                 '/steam/' || (76561198000000000 + n), 0
             FROM numbers;
         INSERT INTO profiles (user_id, platform, platform_id, alias, country)
             SELECT id, 3, substr(name, 8), 'Player' || id, 'de' FROM accounts;
         INSERT INTO standings (ladder_id, user_id, season, rating, uncertainty, peak, wins, losses,
                 draws, streak, best_streak, played_at)
             SELECT (SELECT id FROM ladders WHERE name = '{name}'), id, 1,
                 500 + abs(random() % 2000000) / 1000.0, 1, 2500, 10 + id % 300, 10 + id % 290,
                 0, 1, 5, unixepoch()
             FROM accounts;
         COMMIT;"
    ))?;
    Ok(())
}

/// Adds rated matches among the first accounts, which must be on the ladder `duel`.
pub fn duels(data_dir: &Path, accounts: usize, matches: usize) -> anyhow::Result<()> {
    Ok(rusqlite::Connection::open(data_dir.join("muster.db"))?.execute_batch(&format!(
        "PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; PRAGMA foreign_keys = OFF;
         WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {matches})
         INSERT INTO matches (id, uuid, game, name, started_at, state, outcome, ladder_id, position, season)
             SELECT n, randomblob(16), 0, 'duel', n, 2, '0', (SELECT id FROM ladders WHERE name = 'duel'), n, 1
             FROM numbers;
         INSERT INTO match_players (match_id, user_id, team)
             SELECT id, (2 * id + team) % {accounts} + 1, team FROM matches, (SELECT 0 AS team UNION SELECT 1);
         INSERT INTO rating_history
             SELECT ladder_id, user_id, match_id, rating, season, rating, uncertainty, peak, wins, losses,
                 draws, streak, best_streak, played_at
             FROM match_players JOIN standings USING (user_id);"
    ))?)
}
