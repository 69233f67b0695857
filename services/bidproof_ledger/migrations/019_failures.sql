-- The agents that said they can never do a task, and why.
ALTER TABLE tasks ADD COLUMN unable json NOT NULL DEFAULT '{}';

-- The early stop watches every stretch of a submission, where it watched only the first.
ALTER TABLE tasks ADD COLUMN ordinal bigint NOT NULL DEFAULT 0;
ALTER TABLE tasks DROP COLUMN is_early;
ALTER TABLE submissions ADD COLUMN failed_ordinals json NOT NULL DEFAULT '[]';
ALTER TABLE submissions ADD COLUMN failing_at bigint;
ALTER TABLE submissions DROP COLUMN early_failures;
