CREATE TABLE name_skeletons (
    skeleton TEXT COLLATE "C" NOT NULL,
    user_id BIGINT NOT NULL REFERENCES accounts,
    PRIMARY KEY (skeleton, user_id)
);
CREATE INDEX name_skeletons_by_user ON name_skeletons (user_id);

INSERT INTO name_skeletons SELECT '', id FROM accounts WHERE name NOT LIKE '/%';
