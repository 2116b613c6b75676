-- Deadlines are milliseconds since the server started. Each start sets them anew.

-- A row for each player and host who may still contest a match's first claim.
CREATE TABLE report_windows (
    match_id INTEGER NOT NULL REFERENCES matches,
    user_id INTEGER NOT NULL REFERENCES accounts,
    is_in_match INTEGER NOT NULL,
    ends_at INTEGER, -- null until the next upkeep sets it
    latest_end INTEGER, -- for one who never leaves
    PRIMARY KEY (match_id, user_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX report_windows_by_end ON report_windows (ends_at);

ALTER TABLE matches ADD COLUMN settles_at INTEGER; -- for a claim; null until the next upkeep sets it
DROP INDEX claims;
CREATE INDEX claims ON matches (settles_at, id) WHERE state = 1;
ALTER TABLE match_players ADD COLUMN has_left INTEGER NOT NULL DEFAULT 0;
ALTER TABLE reports ADD COLUMN is_late INTEGER NOT NULL DEFAULT 0;
ALTER TABLE accounts ADD COLUMN is_distrusted INTEGER NOT NULL DEFAULT 0;

INSERT INTO report_windows (match_id, user_id, is_in_match)
SELECT id, user_id, 0 FROM matches JOIN match_players AS own ON match_id = id
WHERE state = 1
    AND NOT EXISTS (SELECT 1 FROM reports WHERE reports.match_id = id AND reports.user_id = own.user_id);

-- From here on, a disputed match gives up its position, and gets a new one when it is decided.
UPDATE matches SET position = NULL, season = NULL WHERE state = 3;

-- Each player's record. A match that never started may be missing from `matches`.
CREATE TABLE incidents (
    user_id INTEGER NOT NULL REFERENCES accounts,
    match_id INTEGER NOT NULL,
    -- 0 no-show, 1 leave, 2 open dispute, 3 dispute won, 4 dispute lost, 5 appeal, 6 false report
    kind INTEGER NOT NULL,
    opponent_id INTEGER, -- in a dispute
    at INTEGER NOT NULL,
    PRIMARY KEY (user_id, match_id, kind)
) STRICT, WITHOUT ROWID;
CREATE INDEX appeals ON incidents (match_id) WHERE kind = 5;

INSERT INTO incidents (user_id, match_id, kind, opponent_id, at)
SELECT own.user_id, id, 2, min(other.user_id), decided_at
FROM matches JOIN reports AS own ON own.match_id = id
    JOIN match_players AS player ON player.match_id = id AND player.user_id = own.user_id
    JOIN reports AS other ON other.match_id = id AND other.outcome != own.outcome
WHERE state = 3 GROUP BY own.user_id, id, decided_at;

-- Where the round of re-rating that is under way began. `rerate_from` is for the next round.
ALTER TABLE ladders ADD COLUMN round_from INTEGER;

-- The top of an ended season, made when it is first read. The row of rank 0 says that it is made.
-- It replaces an index whose pages re-rating wrote again and again.
CREATE TABLE season_ranks (
    ladder_id INTEGER NOT NULL REFERENCES ladders,
    season INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    user_id INTEGER,
    PRIMARY KEY (ladder_id, season, rank)
) STRICT, WITHOUT ROWID;
DROP INDEX standings_by_rating;
