-- The task's own span, if its trace is recorded.
ALTER TABLE tasks ADD COLUMN trace json;
