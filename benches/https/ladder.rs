//! A ladder of a million players, written straight into a stopped server's database.

use std::path::Path;

pub const PLAYERS: usize = 1_000_000;
pub const ID: i32 = 3;
const NAME: &str = "SOLO_RM_RANKED";

/// Ratings are unrelated to ids, so the profiles of one page lie all over the database.
pub fn seed(data_dir: &Path) -> rusqlite::Result<()> {
    rusqlite::Connection::open(data_dir.join("muster.db"))?.execute_batch(&format!(
        "PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; PRAGMA foreign_keys = OFF;
         BEGIN;
         WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {PLAYERS})
         INSERT INTO accounts (id, uuid, name, name_key, created_at)
             SELECT n, CAST(printf('%016d', n) AS BLOB), '/steam/' || (76561198000000000 + n),
                 '/steam/' || (76561198000000000 + n), 0
             FROM numbers;
         INSERT INTO profiles (user_id, platform, platform_id, alias, country)
             SELECT id, 3, substr(name, 8), 'Player' || id, 'de' FROM accounts;
         INSERT INTO standings (ladder_id, user_id, season, rating, uncertainty, peak, wins, losses,
                 draws, streak, best_streak, played_at)
             SELECT (SELECT id FROM ladders WHERE name = '{NAME}'), id, 1,
                 500 + abs(random() % 2000000) / 1000.0, 0, 2500, 10 + id % 300, 10 + id % 290,
                 0, 1, 5, unixepoch()
             FROM accounts;
         COMMIT;"
    ))
}
