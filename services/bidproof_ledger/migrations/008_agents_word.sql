-- What a task's answers count toward its requester's quota. All of them used to.
ALTER TABLE tasks ADD COLUMN charged_bytes bigint NOT NULL DEFAULT 0;
UPDATE tasks SET charged_bytes = answers_bytes WHERE answers_bytes > 0;

-- By owner, the runs and tokens of reports so large that other owners must bear them out.
ALTER TABLE submissions ADD COLUMN large_claims json NOT NULL DEFAULT '{}';

-- Reviewers join the consultants here: no owner that has seen an answer works on a later revision.
ALTER TABLE tasks RENAME COLUMN consulted TO shown;
