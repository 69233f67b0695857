-- The decision that a task with `approval` waits for or ran on, and that of the time before.
ALTER TABLE tasks ADD COLUMN approval json;
ALTER TABLE tasks ADD COLUMN earlier_approval json;
CREATE INDEX tasks_held ON tasks (number) WHERE status = 'blocked' AND approval IS NOT NULL;

-- Whoever approves a task may read it, and the results that it needs.
ALTER TABLE tasks ADD COLUMN is_shown_for_approval boolean NOT NULL DEFAULT false;
