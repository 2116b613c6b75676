-- Both describe an ignore, and are 0 and null without one.
ALTER TABLE bonds ADD COLUMN ignore_level INTEGER NOT NULL DEFAULT 0; -- 0 ignore, 1 avoid, 2 block
ALTER TABLE bonds ADD COLUMN ignore_reason TEXT;

-- The sum over the account's ended matches, kept here so that a login need not add them up.
ALTER TABLE accounts ADD COLUMN seconds_played INTEGER NOT NULL DEFAULT 0;
UPDATE accounts SET seconds_played = played.seconds
FROM (
    SELECT user_id, sum(ended_at - started_at) AS seconds
    FROM match_players JOIN matches ON id = match_id
    WHERE ended_at > started_at GROUP BY user_id
) AS played
WHERE id = played.user_id AND is_erased = 0;
