-- Teiserver's friends and ignores, in the columns that `muster admin import-relationships` reads.
SELECT own.name, relation, other.name AS other
FROM (
    SELECT user1_id AS own_id, 'friend' AS relation, user2_id AS other_id FROM account_friends
    UNION ALL
    SELECT from_user_id, CASE WHEN state IN ('avoid', 'block') THEN state ELSE 'ignore' END, to_user_id
    FROM account_relationships
    WHERE ignore OR state IN ('avoid', 'block')
) AS pairs
JOIN account_users AS own ON own.id = own_id
JOIN account_users AS other ON other.id = other_id
WHERE own_id <> other_id
    AND own.roles::TEXT[] && '{Verified,Bot}' AND other.roles::TEXT[] && '{Verified,Bot}'
ORDER BY own_id, other_id;
