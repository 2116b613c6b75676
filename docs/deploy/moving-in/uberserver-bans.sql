-- uberserver's bans of addresses, in the columns that `muster admin import-bans` reads.
SELECT ip AS origin, end_date AS banned_until, REPLACE(reason, '"', '''') AS reason
FROM ban
WHERE ip <> ''
ORDER BY id;
