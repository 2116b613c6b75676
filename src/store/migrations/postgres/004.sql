-- The changes of SQLite's format 4.
CREATE TABLE report_windows (
    match_id BIGINT NOT NULL REFERENCES matches,
    user_id BIGINT NOT NULL REFERENCES accounts,
    is_in_match BIGINT NOT NULL,
    ends_at BIGINT,
    latest_end BIGINT,
    PRIMARY KEY (match_id, user_id)
);
CREATE INDEX report_windows_by_end ON report_windows (ends_at);

ALTER TABLE matches ADD COLUMN settles_at BIGINT;
DROP INDEX claims;
CREATE INDEX claims ON matches (settles_at, id) WHERE state = 1;
ALTER TABLE match_players ADD COLUMN has_left BIGINT NOT NULL DEFAULT 0;
ALTER TABLE reports ADD COLUMN is_late BIGINT NOT NULL DEFAULT 0;
ALTER TABLE accounts ADD COLUMN is_distrusted BIGINT NOT NULL DEFAULT 0;

INSERT INTO report_windows (match_id, user_id, is_in_match)
SELECT id, user_id, 0 FROM matches JOIN match_players AS own ON match_id = id
WHERE state = 1
    AND NOT EXISTS (SELECT 1 FROM reports WHERE reports.match_id = id AND reports.user_id = own.user_id);

UPDATE matches SET position = NULL, season = NULL WHERE state = 3;

CREATE TABLE incidents (
    user_id BIGINT NOT NULL REFERENCES accounts,
    match_id BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    opponent_id BIGINT,
    at BIGINT NOT NULL,
    PRIMARY KEY (user_id, match_id, kind)
);
CREATE INDEX appeals ON incidents (match_id) WHERE kind = 5;

INSERT INTO incidents (user_id, match_id, kind, opponent_id, at)
SELECT own.user_id, id, 2, min(other.user_id), decided_at
FROM matches JOIN reports AS own ON own.match_id = id
    JOIN match_players AS player ON player.match_id = id AND player.user_id = own.user_id
    JOIN reports AS other ON other.match_id = id AND other.outcome != own.outcome
WHERE state = 3 GROUP BY own.user_id, id, decided_at;

ALTER TABLE ladders ADD COLUMN round_from BIGINT;

CREATE TABLE season_ranks (
    ladder_id BIGINT NOT NULL REFERENCES ladders,
    season BIGINT NOT NULL,
    rank BIGINT NOT NULL,
    user_id BIGINT,
    PRIMARY KEY (ladder_id, season, rank)
);
DROP INDEX standings_by_rating;
