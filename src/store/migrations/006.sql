-- Names that share a skeleton look alike. Old and imported accounts may share one.
CREATE TABLE name_skeletons (
    skeleton TEXT NOT NULL,
    user_id INTEGER NOT NULL REFERENCES accounts,
    PRIMARY KEY (skeleton, user_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX name_skeletons_by_user ON name_skeletons (user_id);

-- SQL cannot work out a skeleton. The server replaces each empty one before it takes commands.
INSERT INTO name_skeletons SELECT '', id FROM accounts WHERE name NOT LIKE '/%';
