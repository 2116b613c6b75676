//! A large ladder, written straight into a stopped server's database.

use std::path::Path;

/// Ratings are unrelated to ids, so the profiles of one page lie all over the database.
pub fn seed(data_dir: &Path, name: &str, count: usize) -> anyhow::Result<()> {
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
