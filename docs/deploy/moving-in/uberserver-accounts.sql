-- uberserver's accounts, in the columns that `muster admin import-accounts` reads.
-- It runs on MySQL, MariaDB and SQLite. Accounts that never accepted the terms are left out.
SELECT
    users.id,
    username AS name,
    users.email,
    password AS password_hash,
    CASE
        WHEN access = 'admin' AND bot = 1 THEN 'admin bot'
        WHEN access = 'admin' THEN 'admin'
        WHEN access = 'mod' AND bot = 1 THEN 'moderator bot'
        WHEN access = 'mod' THEN 'moderator'
        WHEN bot = 1 THEN 'bot'
    END AS roles,
    register_date AS created_at,
    ingame_time AS minutes_played,
    -- uberserver lets an admin in despite a ban.
    CASE WHEN access <> 'admin' THEN end_date END AS banned_until,
    -- MySQL's client does not quote cells, so a double quote would be misread.
    REPLACE(reason, '"', '''') AS ban_reason
FROM users
LEFT JOIN ban ON ban.id = (
    SELECT own.id FROM ban AS own WHERE own.user_id = users.id ORDER BY own.end_date DESC LIMIT 1
)
WHERE access <> 'agreement'
ORDER BY users.id;
