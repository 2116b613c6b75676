ALTER TABLE accounts ADD COLUMN is_erased INTEGER NOT NULL DEFAULT 0;
ALTER TABLE complaints ADD COLUMN is_closed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX matches_by_ladder ON matches (ladder_id, id) WHERE ladder_id IS NOT NULL;

-- From here on, a row of rating_history at position 0 is a rating that was imported.

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    by_id INTEGER, -- null for the operator
    action TEXT NOT NULL,
    subject_id INTEGER,
    details TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;

-- Health checks write to its one row.
CREATE TABLE probes (count INTEGER NOT NULL) STRICT;
INSERT INTO probes VALUES (0);
