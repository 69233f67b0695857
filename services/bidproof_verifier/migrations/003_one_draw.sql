-- The owners that were drawn for a task, in order. Every round's result faces the same ones.
ALTER TABLE cases ADD COLUMN drawn json NOT NULL DEFAULT '[]';

-- An owner's verdict now stays when it wins a round, so its result needs a key of its own.
UPDATE answers SET key = key || '/result' WHERE answer ->> 'kind' = 'result';
