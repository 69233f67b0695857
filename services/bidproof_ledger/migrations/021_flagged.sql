-- A submission's view counts its flagged tasks, which are few.
CREATE INDEX tasks_flagged ON tasks (number) WHERE flagged;
