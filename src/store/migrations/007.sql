-- The id by which a studio's own service knows the account.
ALTER TABLE accounts ADD COLUMN external_id TEXT;
CREATE UNIQUE INDEX accounts_by_external_id ON accounts (external_id) WHERE external_id IS NOT NULL;

-- The game server of each match that a service hosts, until the service reports its result.
CREATE TABLE match_servers (
    match_id INTEGER PRIMARY KEY REFERENCES matches,
    assignment TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE feed (
    number INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    entry TEXT NOT NULL -- JSON, which names accounts only by id
) STRICT;
