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
    penalty_until INTEGER NOT NULL DEFAULT 0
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

CREATE TABLE matches (
    id INTEGER PRIMARY KEY,
    uuid BLOB NOT NULL,
    game INTEGER NOT NULL, -- 0 relay, 1 Spring, 2 Angen
    queue_id INTEGER,
    host_id INTEGER REFERENCES accounts,
    name TEXT NOT NULL,
    map TEXT,
    match_type TEXT,
    is_rated INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    winning_team INTEGER, -- this and the next are null if no result was reported
    ended_normally INTEGER
) STRICT;

CREATE TABLE match_players (
    match_id INTEGER NOT NULL REFERENCES matches,
    user_id INTEGER NOT NULL REFERENCES accounts,
    team INTEGER,
    left_after_seconds INTEGER,
    PRIMARY KEY (match_id, user_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX match_players_by_user ON match_players (user_id);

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
