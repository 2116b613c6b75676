ALTER TABLE accounts ADD COLUMN external_id TEXT COLLATE "C";
CREATE UNIQUE INDEX accounts_by_external_id ON accounts (external_id) WHERE external_id IS NOT NULL;

CREATE TABLE match_servers (
    match_id BIGINT PRIMARY KEY REFERENCES matches,
    assignment TEXT COLLATE "C" NOT NULL
);

CREATE TABLE feed (
    number BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    entry TEXT COLLATE "C" NOT NULL
);
