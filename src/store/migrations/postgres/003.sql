-- The changes of SQLite's format 3.
ALTER TABLE bonds
    ADD COLUMN ignore_level BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN ignore_reason TEXT COLLATE "C";

ALTER TABLE accounts ADD COLUMN seconds_played BIGINT NOT NULL DEFAULT 0;
UPDATE accounts SET seconds_played = played.seconds
FROM (
    SELECT user_id, sum(ended_at - started_at) AS seconds
    FROM match_players JOIN matches ON id = match_id
    WHERE ended_at > started_at GROUP BY user_id
) AS played
WHERE id = played.user_id AND is_erased = 0;
