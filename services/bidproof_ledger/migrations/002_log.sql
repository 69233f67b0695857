-- The Merkle log. A row holds its entry and the nodes that it completes: two on average.
CREATE TABLE log (
    index bigint PRIMARY KEY,
    entry text NOT NULL,
    nodes bytea NOT NULL,
    kind text NOT NULL,
    task bigint,
    revision int,
    status text
);
CREATE INDEX log_by_task ON log (task, index) WHERE task IS NOT NULL;

-- One row: the size of the tree, and the roots of its whole subtrees.
CREATE TABLE log_head (
    origin text PRIMARY KEY,
    size bigint NOT NULL,
    subtrees bytea NOT NULL,
    -- After a restore that lost entries: the last checkpoint of the origin before.
    cites text
);

-- Each checkpoint that was handed out. They narrow down where a rewrite begins.
CREATE TABLE checkpoints (
    size bigint PRIMARY KEY,
    note text NOT NULL
);
