-- Teiserver's accounts, in the columns that `muster admin import-accounts` reads.
-- Accounts that were never verified are left out.
WITH sanctions AS (
    -- For each account, the ban and the mute that end last.
    SELECT DISTINCT ON (target_id, restriction)
        target_id,
        restriction,
        CASE
            WHEN expires < now() + INTERVAL '100 years' THEN expires::TEXT
            ELSE 'forever'
        END AS ends,
        regexp_replace(reason, '\s+', ' ', 'g') AS reason
    FROM moderation_actions, unnest(restrictions) AS restriction
    WHERE restriction IN ('Login', 'All chat')
    ORDER BY target_id, restriction, expires DESC
)
SELECT
    users.id,
    name,
    email,
    password AS password_hash,
    concat_ws(
        ' ',
        CASE WHEN roles::TEXT[] && '{Admin,Server}' THEN 'admin' END,
        CASE WHEN roles::TEXT[] && '{Moderator,"Senior moderator"}' THEN 'moderator' END,
        CASE WHEN 'Bot' = ANY (roles) THEN 'bot' END
    ) AS roles,
    inserted_at AS created_at,
    round((stats.data ->> 'player_minutes')::NUMERIC) AS minutes_played,
    -- Teiserver refuses the logins of an account that is marked as another's second account.
    CASE WHEN smurf_of_id IS NULL THEN ban.ends ELSE 'forever' END AS banned_until,
    coalesce('A second account of account ' || smurf_of_id, ban.reason) AS ban_reason,
    mute.ends AS muted_until,
    mute.reason AS mute_reason
FROM account_users AS users
LEFT JOIN teiserver_account_user_stats AS stats ON stats.user_id = users.id
LEFT JOIN sanctions AS ban ON ban.target_id = users.id AND ban.restriction = 'Login'
LEFT JOIN sanctions AS mute ON mute.target_id = users.id AND mute.restriction = 'All chat'
WHERE roles::TEXT[] && '{Verified,Bot}'
ORDER BY users.id;
