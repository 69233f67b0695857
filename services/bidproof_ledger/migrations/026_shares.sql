-- Each agent's part in a submission has a row of its own, so that a commit writes only those that
-- have changed.
CREATE TABLE shares (
    key text PRIMARY KEY, -- `agent/requester/submission`
    submission text NOT NULL,
    agent text NOT NULL,
    share json NOT NULL
);
CREATE INDEX shares_by_submission ON shares (submission);

-- Sums over a submission's shares.
ALTER TABLE submissions ADD COLUMN reused bigint NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN reported_runs bigint NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN unpriced_runs bigint NOT NULL DEFAULT 0;

INSERT INTO shares
SELECT agent || '/' || key, key, agent, (coalesce(costs -> agent, '{}')::jsonb || jsonb_build_object(
    'answers', coalesce(agents -> agent -> 0, '0'),
    'agreed', coalesce(agents -> agent -> 1, '0'),
    'earned', coalesce(agents -> agent -> 2, '0')
))::json
FROM submissions, jsonb_object_keys(agents::jsonb || costs::jsonb) AS agent;

-- 0.1.0 counted no runs by agent. Each stored answer was one, and so was each that has been pruned.
UPDATE shares SET share = (share::jsonb || jsonb_build_object(
    'runs', runs, 'traced', runs, 'asked', greatest(asked, (share ->> 'earned')::bigint)
))::json
FROM (
    SELECT key, greatest(stored.runs, (share ->> 'answers')::bigint) AS runs, stored.asked
    FROM shares LEFT JOIN (
        SELECT agent || '/' || requester || '/' || coalesce(submission, '') AS key,
            count(*) AS runs, sum(price) AS asked
        FROM answers JOIN specs ON number = task WHERE kind <> 'decision' GROUP BY 1
    ) stored USING (key)
) found
WHERE found.key = shares.key
    AND (SELECT costs::text FROM submissions WHERE submissions.key = shares.submission) = '{}';

UPDATE submissions SET (reused, reported_runs, unpriced_runs) = (
    SELECT coalesce(sum((share ->> 'reused')::bigint), 0),
        coalesce(sum((share #>> '{ever,runs}')::bigint), 0),
        coalesce(sum((share #>> '{ever,unpriced_runs}')::bigint), 0)
    FROM shares WHERE submission = submissions.key
);

ALTER TABLE submissions DROP COLUMN agents;
ALTER TABLE submissions DROP COLUMN costs;
