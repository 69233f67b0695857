-- By agent, what it has had to do with a task: did, checked, accepted, rejected or corrected.
ALTER TABLE tasks ADD COLUMN involved json NOT NULL DEFAULT '{}';

-- The same for settled tasks only, and without `accepted`. It is keyed
-- `agent/capability/requester/involvement/task`, so that a list reads no rows but its own.
CREATE TABLE involvements (
    key text COLLATE "C" PRIMARY KEY,
    task bigint NOT NULL
);

-- How many of those there are, keyed `agent/capability/requester`.
CREATE TABLE agent_totals (
    key text PRIMARY KEY,
    agent text NOT NULL,
    capability text NOT NULL,
    requester text NOT NULL,
    did bigint NOT NULL,
    checked bigint NOT NULL,
    accepted bigint NOT NULL,
    rejected bigint NOT NULL,
    corrected bigint NOT NULL,
    caught bigint NOT NULL
);

-- Earlier tasks, as far as their answers and events tell. Postgres cannot read JSON with \u0000.
CREATE TABLE involved_before AS
WITH told AS (
    SELECT task, type, replace(detail::text, '\u0000', '\u0020')::json AS detail FROM events
    WHERE type IN ('rejected', 'corrected')
        OR (type = 'accepted' AND (SELECT contested FROM tasks WHERE number = task))
)
SELECT * FROM (
    SELECT task, agent, CASE kind WHEN 'result' THEN 'did' ELSE 'checked' END AS involvement
    FROM answers WHERE kind IN ('result', 'verdict', 'review')
    UNION SELECT number, agent, 'accepted' FROM tasks
    WHERE status = 'accepted' AND NOT pruned AND work NOT LIKE 'decision:%'
    UNION SELECT task, detail ->> 'agent', 'rejected' FROM told WHERE type = 'rejected'
    UNION SELECT task, detail #>> '{superseded,agent}', 'corrected' FROM told WHERE type = 'corrected'
    UNION SELECT told.task, agent, 'rejected'
    FROM told CROSS JOIN LATERAL json_array_elements(detail -> 'votes') AS vote
    JOIN answers ON (answers.task, work, kind) = (told.task, vote ->> 'work', 'result')
    WHERE type = 'accepted' AND vote ->> 'agrees' = 'false' AND vote -> 'share' IS NULL
) found
WHERE EXISTS (
    SELECT FROM answers WHERE (answers.task, answers.agent) = (found.task, found.agent)
        AND kind IN ('result', 'verdict', 'review')
);

UPDATE tasks SET involved = found.involved FROM (
    SELECT task, json_object_agg(agent, involvements) AS involved FROM (
        SELECT task, agent, json_agg(involvement) AS involvements FROM involved_before
        GROUP BY task, agent
    ) by_agent GROUP BY task
) found WHERE task = number;

DELETE FROM involved_before USING tasks
WHERE number = task AND status NOT IN ('accepted', 'disputed', 'failed', 'cancelled');

INSERT INTO involvements
SELECT concat_ws('/', agent, capability, requester, involvement, lpad(task::text, 19, '0')), task
FROM involved_before JOIN specs ON number = task WHERE involvement <> 'accepted';

INSERT INTO agent_totals
SELECT agent || '/' || capability || '/' || requester, agent, capability, requester,
    count(*) FILTER (WHERE involvement = 'did'), count(*) FILTER (WHERE involvement = 'checked'),
    count(*) FILTER (WHERE involvement = 'accepted'), count(*) FILTER (WHERE involvement = 'rejected'),
    count(*) FILTER (WHERE involvement = 'corrected'), 0
FROM involved_before JOIN specs ON number = task GROUP BY agent, capability, requester;

DROP TABLE involved_before;
