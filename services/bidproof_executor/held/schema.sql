CREATE TABLE IF NOT EXISTS answers (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    build TEXT NOT NULL,
    fresh TEXT,
    made_at REAL NOT NULL,
    used_at REAL NOT NULL,
    files TEXT NOT NULL,
    output BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS answers_by_key ON answers (key);
CREATE INDEX IF NOT EXISTS answers_by_use ON answers (used_at);

-- The content of an answer's files.
CREATE TABLE IF NOT EXISTS chunks (
    answer INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE,
    name TEXT NOT NULL,
    position INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (answer, name, position)
);

-- A build whose name is more than its base has a manifest: its rows in `dependencies`.
CREATE TABLE IF NOT EXISTS builds (
    capability TEXT NOT NULL,
    name TEXT NOT NULL,
    base TEXT NOT NULL,
    used_at REAL NOT NULL,
    -- An answer may have come from what the process still had in memory of an edited file.
    is_spoiled INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (capability, name)
);

CREATE TABLE IF NOT EXISTS dependencies (
    capability TEXT NOT NULL,
    build TEXT NOT NULL,
    name BLOB NOT NULL,
    state TEXT NOT NULL,
    -- If two processes disagree on a state, the manifest holds both, and matches nothing.
    PRIMARY KEY (capability, build, name, state),
    FOREIGN KEY (capability, build) REFERENCES builds ON DELETE CASCADE
) WITHOUT ROWID;

-- Files that a handler both reads and writes.
CREATE TABLE IF NOT EXISTS written (
    capability TEXT NOT NULL,
    code TEXT NOT NULL,
    name BLOB NOT NULL,
    state TEXT,
    is_certain INTEGER NOT NULL,
    PRIMARY KEY (capability, code, name)
) WITHOUT ROWID;
