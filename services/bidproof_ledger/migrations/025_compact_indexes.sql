-- An index to `tasks.involved`, keyed `agent/capability/requester/involvement/block`, where a block
-- is 512 task numbers. Each commit adds its own rows, and none is removed: what holds is what the
-- task says.
CREATE TABLE involved_tasks (
    key text COLLATE "C" NOT NULL,
    tasks bigint[] NOT NULL
);

INSERT INTO involved_tasks
SELECT left(key, -19) || lpad((task / 512)::text, 16, '0'), array_agg(task)
FROM involvements GROUP BY 1;

DROP TABLE involvements;

CREATE INDEX involved_tasks_by_key ON involved_tasks (key);

-- The same guard in half the room.
ALTER TABLE transfers DROP CONSTRAINT paid_once;
CREATE UNIQUE INDEX paid_once ON transfers (task, hashtextextended(work || payer, revision));
