-- Times are Unix seconds. A key column holds its text in the form that is compared.
CREATE TABLE accounts (
    id INTEGER PRIMARY KEY AUTOINCREMENT CHECK (id < 16777215),
    uuid BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    name_key TEXT NOT NULL UNIQUE,
    email TEXT,
    email_key TEXT UNIQUE,
    password_hash TEXT,
    roles INTEGER NOT NULL DEFAULT 0, -- bits: 1 bot, 2 service, 4 moderator, 8 admin
    created_at INTEGER NOT NULL,
    banned_until INTEGER NOT NULL DEFAULT 0,
    muted_until INTEGER NOT NULL DEFAULT 0,
    penalty_until INTEGER NOT NULL DEFAULT 0,
    dodge_count INTEGER NOT NULL DEFAULT 0,
    clan TEXT
) STRICT;

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    user_id INTEGER NOT NULL REFERENCES accounts,
    code_hash BLOB NOT NULL UNIQUE,
    renewal_hash BLOB NOT NULL,
    agent TEXT NOT NULL,
    address TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX tokens_by_user ON tokens (user_id, expires_at);

CREATE TABLE settings (
    user_id INTEGER PRIMARY KEY REFERENCES accounts,
    json TEXT NOT NULL
) STRICT;

CREATE TABLE bonds (
    user_id INTEGER NOT NULL REFERENCES accounts,
    other_id INTEGER NOT NULL REFERENCES accounts,
    friendship INTEGER NOT NULL, -- 0 none, 1 requested, 2 friends
    is_ignoring INTEGER NOT NULL,
    PRIMARY KEY (user_id, other_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX bonds_by_other ON bonds (other_id, friendship);

CREATE TABLE mail (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recipient_id INTEGER NOT NULL REFERENCES accounts,
    sender_id INTEGER NOT NULL REFERENCES accounts,
    text TEXT NOT NULL,
    is_action INTEGER NOT NULL,
    sent_at INTEGER NOT NULL
) STRICT;
CREATE INDEX mail_by_recipient ON mail (recipient_id, sender_id);

CREATE TABLE ladders (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    formula TEXT NOT NULL, -- JSON
    season INTEGER NOT NULL DEFAULT 1,
    rerate_from INTEGER -- the position from which its matches have yet to be rated again
) STRICT;

CREATE TABLE matches (
    id INTEGER PRIMARY KEY,
    uuid BLOB NOT NULL,
    game INTEGER NOT NULL, -- 0 relay, 1 Spring, 2 Angen, 3 RLink
    queue_id INTEGER,
    host_id INTEGER REFERENCES accounts,
    name TEXT NOT NULL,
    map TEXT,
    match_type TEXT,
    details TEXT, -- JSON, in the form of its game
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    winning_team INTEGER, -- this and the next are what the host said on ending it, if anything
    ended_normally INTEGER,
    state INTEGER NOT NULL DEFAULT 0, -- 0 unreported, 1 claimed, 2 settled, 3 disputed, 4 ruled
    outcome TEXT, -- 'draw', 'none', or teams from best to worst, such as '2,0'
    decided_at INTEGER NOT NULL DEFAULT 0, -- for a claim, when it will be
    ladder_id INTEGER REFERENCES ladders,
    position INTEGER, -- in the order in which its ladder rates; this and the next are set once
    season INTEGER
) STRICT;
CREATE INDEX matches_by_position ON matches (ladder_id, position) WHERE position IS NOT NULL;
CREATE INDEX claims ON matches (decided_at) WHERE state = 1;
CREATE INDEX disputes ON matches (id) WHERE state = 3;

CREATE TABLE match_players (
    match_id INTEGER NOT NULL REFERENCES matches,
    user_id INTEGER NOT NULL REFERENCES accounts,
    team INTEGER,
    left_after_seconds INTEGER,
    PRIMARY KEY (match_id, user_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX match_players_by_user ON match_players (user_id);

CREATE TABLE reports (
    match_id INTEGER NOT NULL REFERENCES matches,
    user_id INTEGER NOT NULL REFERENCES accounts,
    is_trusted INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (match_id, user_id)
) STRICT, WITHOUT ROWID;

-- Each player's standing after each rated match.
CREATE TABLE rating_history (
    ladder_id INTEGER NOT NULL REFERENCES ladders,
    user_id INTEGER NOT NULL REFERENCES accounts,
    position INTEGER NOT NULL,
    rating_before REAL NOT NULL,
    season INTEGER NOT NULL,
    rating REAL NOT NULL,
    uncertainty REAL NOT NULL,
    peak REAL NOT NULL,
    wins INTEGER NOT NULL,
    losses INTEGER NOT NULL,
    draws INTEGER NOT NULL,
    streak INTEGER NOT NULL,
    best_streak INTEGER NOT NULL,
    played_at INTEGER NOT NULL,
    PRIMARY KEY (ladder_id, user_id, position)
) STRICT, WITHOUT ROWID;

-- A copy of each player's last row of rating_history in each season.
CREATE TABLE standings (
    ladder_id INTEGER NOT NULL REFERENCES ladders,
    user_id INTEGER NOT NULL REFERENCES accounts,
    season INTEGER NOT NULL,
    rating REAL NOT NULL,
    uncertainty REAL NOT NULL,
    peak REAL NOT NULL,
    wins INTEGER NOT NULL,
    losses INTEGER NOT NULL,
    draws INTEGER NOT NULL,
    streak INTEGER NOT NULL,
    best_streak INTEGER NOT NULL,
    played_at INTEGER NOT NULL,
    PRIMARY KEY (ladder_id, user_id, season)
) STRICT, WITHOUT ROWID;
CREATE INDEX standings_by_rating ON standings (ladder_id, season, rating DESC, user_id, wins, losses, draws);

CREATE TABLE arrivals (
    id INTEGER PRIMARY KEY,
    queue_id INTEGER NOT NULL,
    unix_millis INTEGER NOT NULL,
    points TEXT NOT NULL, -- of each player, with spaces between
    gave_up_after_millis INTEGER
) STRICT;
CREATE INDEX arrivals_by_time ON arrivals (queue_id, unix_millis);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    details TEXT, -- JSON
    at INTEGER NOT NULL,
    user_id INTEGER NOT NULL,
    match_id INTEGER,
    match_seconds INTEGER
) STRICT;

-- Apart from the others, so that strangers cannot push those out.
CREATE TABLE anonymous_events (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    details TEXT,
    at INTEGER NOT NULL,
    anonymous_id BLOB NOT NULL
) STRICT;

-- Accounts that log in by a platform's id.
CREATE TABLE profiles (
    user_id INTEGER PRIMARY KEY REFERENCES accounts,
    platform INTEGER NOT NULL, -- 3 Steam, 9 Xbox
    platform_id TEXT NOT NULL,
    alias TEXT NOT NULL,
    country TEXT NOT NULL,
    metadata TEXT NOT NULL DEFAULT '',
    device_hash BLOB
) STRICT;

-- Every suffix of each alias, in the form that is compared. It lets any part be found by an index.
CREATE TABLE alias_suffixes (
    suffix TEXT NOT NULL,
    is_part INTEGER NOT NULL, -- 0 for the whole alias
    user_id INTEGER NOT NULL,
    PRIMARY KEY (suffix, is_part, user_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE avatar_stats (
    user_id INTEGER NOT NULL REFERENCES accounts,
    id INTEGER NOT NULL,
    value INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (user_id, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE complaints (
    id INTEGER PRIMARY KEY,
    by_id INTEGER NOT NULL REFERENCES accounts,
    about_id INTEGER NOT NULL REFERENCES accounts,
    reason INTEGER NOT NULL,
    comment TEXT NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX complaints_by_user ON complaints (by_id, at);

-- One row for each file in the directory `recordings`.
CREATE TABLE recordings (
    id BLOB PRIMARY KEY,
    match_uuid BLOB,
    started_millis INTEGER NOT NULL,
    visible_millis INTEGER NOT NULL, -- when its stream's delay has run out
    is_private INTEGER NOT NULL,
    lobby_key TEXT NOT NULL,
    host_key TEXT NOT NULL,
    player_keys TEXT NOT NULL, -- one a line
    info TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX recordings_by_time
    ON recordings (started_millis, id, visible_millis, is_private, lobby_key, host_key, player_keys);
CREATE INDEX recordings_by_match ON recordings (match_uuid) WHERE match_uuid IS NOT NULL;
