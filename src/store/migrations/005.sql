-- A room's recording holds team and direct messages, so it is for staff and the match's players.
UPDATE recordings SET is_private = 1 WHERE match_uuid IS NOT NULL;
CREATE INDEX public_recordings
    ON recordings (started_millis, id, visible_millis, is_private, lobby_key, host_key, player_keys)
    WHERE is_private = 0;

-- Of a platform's account that was erased while banned: SHA-256 of the name that it had.
ALTER TABLE accounts ADD COLUMN banned_name_hash BLOB;
CREATE INDEX erased_bans ON accounts (banned_name_hash) WHERE banned_name_hash IS NOT NULL;
