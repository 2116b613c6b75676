-- The nodes, the lease and the fence.

-- One row.
CREATE TABLE cluster (
    id BYTEA NOT NULL,
    secret BYTEA NOT NULL,
    match_number BIGINT -- above which the latest epoch numbers its matches
);
INSERT INTO cluster (id, secret) VALUES (
    uuid_send(gen_random_uuid()),
    substr(sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())), 1, 16)
);

CREATE TABLE nodes (
    number BIGINT PRIMARY KEY,
    id BYTEA UNIQUE,
    incarnation BIGINT NOT NULL DEFAULT 0,
    seen_at TIMESTAMPTZ NOT NULL DEFAULT '-infinity',
    has_link BOOLEAN NOT NULL DEFAULT false
);
INSERT INTO nodes (number) SELECT generate_series(1, 63);

-- One row.
CREATE TABLE lease (
    epoch BIGINT NOT NULL,
    holder BIGINT,
    expires_at TIMESTAMPTZ -- null once it is released
);
INSERT INTO lease (epoch) VALUES (0);

-- One row for each of the last 100 epochs. Apart from the lease, so that no commit delays a renewal.
CREATE TABLE writers (
    epoch BIGINT PRIMARY KEY,
    is_fenced BOOLEAN NOT NULL DEFAULT false,
    connection BIGINT NOT NULL DEFAULT 0, -- the only one that may commit
    sequence BIGINT NOT NULL DEFAULT 0 -- of its last commit
);

-- When this run of PostgreSQL was first reached, which after a recovery is long after it started.
-- A crash empties an unlogged table, also one that the postmaster itself survives.
CREATE UNLOGGED TABLE uptime (started_at TIMESTAMPTZ PRIMARY KEY, reached_at TIMESTAMPTZ NOT NULL);

CREATE FUNCTION first_reached() RETURNS TIMESTAMPTZ LANGUAGE sql AS $$
    DELETE FROM uptime WHERE started_at != pg_postmaster_start_time();
    INSERT INTO uptime VALUES (pg_postmaster_start_time(), clock_timestamp()) ON CONFLICT DO NOTHING;
    SELECT reached_at FROM uptime;
$$;

-- In PL/pgSQL, since an SQL function would take the UPDATE's lock first, and two could deadlock.
CREATE FUNCTION enrol(node BYTEA) RETURNS SETOF nodes LANGUAGE plpgsql AS $$
BEGIN
    LOCK TABLE nodes IN EXCLUSIVE MODE;
    RETURN QUERY UPDATE nodes
    SET id = node, incarnation = incarnation + 1, seen_at = clock_timestamp(), has_link = false
    WHERE number = (SELECT number FROM nodes ORDER BY id IS DISTINCT FROM node, seen_at, number LIMIT 1)
    RETURNING *;
END $$;

CREATE FUNCTION acquire(node BIGINT, life INTERVAL) RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
    reached_at TIMESTAMPTZ := first_reached();
    new_epoch BIGINT;
BEGIN
    UPDATE lease SET epoch = epoch + 1, holder = node, expires_at = clock_timestamp() + life
    WHERE expires_at IS NULL OR greatest(expires_at, reached_at + life) <= clock_timestamp()
    RETURNING epoch INTO new_epoch;
    IF FOUND THEN
        UPDATE writers SET is_fenced = true WHERE NOT is_fenced;
        DELETE FROM writers WHERE epoch <= new_epoch - 100;
        INSERT INTO writers (epoch) VALUES (new_epoch);
    END IF;
    RETURN new_epoch;
END $$;

CREATE FUNCTION renew(own_epoch BIGINT, life INTERVAL) RETURNS BOOLEAN LANGUAGE plpgsql AS $$
BEGIN
    PERFORM first_reached();
    UPDATE lease SET expires_at = clock_timestamp() + life WHERE epoch = own_epoch;
    RETURN FOUND;
END $$;

-- With a sequence number it locks the writer's row, and so must travel with the COMMIT.
CREATE FUNCTION pass_fence(own_epoch BIGINT, own_connection BIGINT, new_sequence BIGINT)
RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    IF new_sequence IS NULL THEN
        PERFORM FROM writers
        WHERE epoch = own_epoch AND connection = own_connection AND NOT is_fenced;
    ELSE
        UPDATE writers SET sequence = new_sequence
        WHERE epoch = own_epoch AND connection = own_connection AND NOT is_fenced;
    END IF;
    IF NOT FOUND THEN
        RAISE 'a later connection has taken over the database' USING ERRCODE = 'MU001';
    END IF;
END $$;
