-- The answers to contested tasks that have ended, until the trust model may learn from them.
CREATE TABLE lessons (
    key text PRIMARY KEY,
    scope text NOT NULL,
    task text NOT NULL,
    said json NOT NULL,
    seen_before integer NOT NULL
);
