-- From here on `email_key` is null while the email is unverified, or if another account had it first.
ALTER TABLE accounts ADD COLUMN must_verify_email INTEGER NOT NULL DEFAULT 0;
ALTER TABLE accounts ADD COLUMN accepted_terms BLOB; -- their hash
CREATE INDEX accounts_banned_for_good ON accounts (id) WHERE banned_until = 9223372036854775807;
CREATE INDEX accounts_of_admins ON accounts (id) WHERE roles >= 8;

-- Set for the skeleton of a name that its owner has given up.
ALTER TABLE name_skeletons ADD COLUMN held_until INTEGER;
CREATE INDEX name_skeletons_held ON name_skeletons (held_until) WHERE held_until IS NOT NULL;

CREATE TABLE former_names (
    id INTEGER PRIMARY KEY,
    user_id INTEGER NOT NULL REFERENCES accounts,
    name TEXT NOT NULL,
    is_by_staff INTEGER NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX former_names_by_user ON former_names (user_id, at);

CREATE TABLE codes (
    hash BLOB PRIMARY KEY,
    user_id INTEGER NOT NULL REFERENCES accounts,
    purpose INTEGER NOT NULL, -- 0 verifies an email, 1 resets by email, 2 resets by staff
    email TEXT, -- this and the next are set for purpose 0
    email_key TEXT,
    issued_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    is_spent INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX codes_by_user ON codes (user_id, purpose);
CREATE INDEX codes_by_email ON codes (email_key) WHERE email_key IS NOT NULL;
CREATE INDEX codes_by_time ON codes (issued_at);

-- An origin is an address, a range, or `machine:ID`.
CREATE TABLE sightings (
    user_id INTEGER NOT NULL REFERENCES accounts,
    origin TEXT NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    PRIMARY KEY (user_id, origin)
) STRICT, WITHOUT ROWID;
CREATE INDEX sightings_by_origin ON sightings (origin, last_at);
CREATE INDEX sightings_by_time ON sightings (last_at);

CREATE TABLE origin_bans (
    id INTEGER PRIMARY KEY,
    origin TEXT NOT NULL UNIQUE,
    until INTEGER NOT NULL,
    at INTEGER NOT NULL,
    by_id INTEGER REFERENCES accounts,
    reason TEXT NOT NULL
) STRICT;
CREATE INDEX origin_bans_by_time ON origin_bans (at, origin);

CREATE INDEX audit_by_subject ON audit (subject_id, id) WHERE subject_id IS NOT NULL;
CREATE INDEX audit_with_origins ON audit (at)
    WHERE action IN ('ban-address', 'unban-address', 'ban-machine', 'unban-machine') AND details <> '';

CREATE INDEX complaints_by_subject ON complaints (about_id, id);
CREATE TABLE complaint_lines (
    id INTEGER PRIMARY KEY,
    complaint_id INTEGER NOT NULL,
    sender_id INTEGER NOT NULL REFERENCES accounts,
    place TEXT NOT NULL,
    text TEXT NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX complaint_lines_by_complaint ON complaint_lines (complaint_id);
CREATE INDEX complaint_lines_by_time ON complaint_lines (at);

CREATE TABLE chat_rooms (
    name TEXT PRIMARY KEY,
    topic TEXT
) STRICT;
CREATE TABLE chat_room_operators (
    room TEXT NOT NULL REFERENCES chat_rooms,
    user_id INTEGER NOT NULL REFERENCES accounts,
    PRIMARY KEY (room, user_id)
) STRICT, WITHOUT ROWID;
