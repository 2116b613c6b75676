-- uberserver's friends and ignores, in the columns that `muster admin import-relationships` reads.
SELECT own.username AS name, relation, other.username AS other, REPLACE(reason, '"', '''') AS reason
FROM (
    SELECT first_user_id AS own_id, 'friend' AS relation, second_user_id AS other_id, NULL AS reason
    FROM friends
    UNION ALL
    SELECT user_id, 'ignore', ignored_user_id, reason FROM ignores
) AS pairs
JOIN users AS own ON own.id = own_id
JOIN users AS other ON other.id = other_id
WHERE own_id <> other_id AND own.access <> 'agreement' AND other.access <> 'agreement'
ORDER BY own_id, other_id;
