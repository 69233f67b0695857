-- The credits asked for a task's work and not paid, since its last retry.
ALTER TABLE tasks ADD COLUMN unpaid bigint NOT NULL DEFAULT 0;
-- Its answers that their agents' agreement reflects already, until it is accepted.
ALTER TABLE tasks ADD COLUMN counted json NOT NULL DEFAULT '[]';
-- By agent, its answers and lost rounds. Null if it began before they were counted.
ALTER TABLE tasks ADD COLUMN runs_by json;
-- By agent, what it adds to the answers and agreement of its submission.
ALTER TABLE tasks ADD COLUMN agreement json NOT NULL DEFAULT '{}';

ALTER TABLE submissions ADD COLUMN dispute_credits bigint NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN wasted bigint NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN billionths bigint NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN large_spends json NOT NULL DEFAULT '{}';
ALTER TABLE submissions ADD COLUMN costs json NOT NULL DEFAULT '{}';
ALTER TABLE submissions ADD COLUMN sampled bigint NOT NULL DEFAULT 0;

-- Disputed tasks had nothing reserved. All their answers together cover any decision.
UPDATE tasks SET reserved_credits = (
    SELECT coalesce(sum(price), 0) FROM answers
    WHERE task = tasks.number AND place >= tasks.answers_from AND kind <> 'review'
) WHERE status = 'disputed';

UPDATE submissions SET dispute_credits = held.credits,
    reserved_credits = reserved_credits + held.credits
FROM (
    SELECT requester || '/' || coalesce(submission, '') AS key, sum(reserved_credits) AS credits
    FROM tasks JOIN specs USING (number) WHERE status = 'disputed' GROUP BY 1
) held WHERE held.key = submissions.key;

-- Nor were their answers counted, unless they had been reviewed or accepted before.
CREATE TABLE uncounted AS
SELECT DISTINCT ON (task, answers.owner)
    task, answers.work, answers.agent, requester || '/' || coalesce(submission, '') AS key
FROM tasks JOIN specs USING (number) JOIN answers ON task = number AND place >= answers_from
WHERE status = 'disputed' AND baseline_at IS NULL
    AND NOT EXISTS (SELECT FROM answers WHERE task = number AND kind = 'review')
ORDER BY task, answers.owner, place DESC;

UPDATE tasks SET counted = found.works
FROM (SELECT task, json_agg(work) AS works FROM uncounted GROUP BY task) found
WHERE task = number;

UPDATE submissions SET agents = (agents::jsonb || found.shares)::json
FROM (
    SELECT key, jsonb_object_agg(agent, jsonb_build_array(
        coalesce((agents -> agent ->> 0)::bigint, 0) + more,
        coalesce((agents -> agent ->> 1)::bigint, 0),
        coalesce((agents -> agent ->> 2)::bigint, 0)
    )) AS shares
    FROM (SELECT key, agent, count(*) AS more FROM uncounted GROUP BY key, agent) added
    JOIN submissions USING (key) GROUP BY key
) found WHERE found.key = submissions.key;

DROP TABLE uncounted;
