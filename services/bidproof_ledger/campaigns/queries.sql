-- name: campaigns_by_name
-- These campaigns.
SELECT * FROM campaigns WHERE name = ANY($1)

-- name: campaigns_after
-- A page of the campaigns that a principal takes part in, or of all.
SELECT * FROM campaigns
WHERE name > $2
  AND ($1::text IS NULL OR name IN (SELECT campaign FROM campaign_members WHERE principal = $1))
ORDER BY name LIMIT $3

-- name: own_turns_by_key
-- These turns, of those that agents reported themselves.
SELECT * FROM own_turns WHERE key = ANY($1)

-- name: drafts_by_hash
-- The content of these open preparations.
SELECT * FROM drafts WHERE hash = ANY($1)

-- name: closed_by_hash
-- What became of these preparations.
SELECT * FROM closed_preparations WHERE hash = ANY($1)

-- name: taken_sources
-- Which of these sources a registry holds already.
-- The subquery keeps this to one probe per source, however large the registry.
SELECT taken.* FROM unnest($1::text[], $2::text[]) AS wanted (campaign, source), LATERAL (
    SELECT campaign, source FROM observations
    WHERE campaign = wanted.campaign AND source = wanted.source LIMIT 1
) AS taken

-- name: preparations_of
-- A campaign's open preparations, of one principal or all.
SELECT hash, prepared_by, observation_count, to_timestamp(expires_at) AS expires_at
FROM open_preparations
WHERE campaign = $1 AND ($2::text IS NULL OR prepared_by = $2) AND expires_at > $3
ORDER BY expires_at

-- name: observations_after
-- The observations in a snapshot of $2, after the source $3.
-- A page ends at $4 rows, or once it has passed $5 bytes.
SELECT source, event_index, body, signature, public_key, measures FROM (
    SELECT *, sum(length(body)) OVER (ORDER BY source) - length(body) AS bytes_before
    FROM observations WHERE campaign = $1 AND place <= $2 AND source > $3
    ORDER BY source LIMIT $4
) AS page WHERE bytes_before < $5 ORDER BY source

-- name: measures_of
-- The metrics in a snapshot of $2, in the order of their events.
SELECT measures FROM observations
WHERE campaign = $1 AND place <= $2 AND measures IS NOT NULL ORDER BY event_index, source

-- name: task_turns
-- A task shows only once it is final, and its findings only once it is accepted.
SELECT turn.task, turn.lane, turn.round, coalesce(tasks.agent, turn.named_agent) AS agent,
       specs.id, specs.capability, tasks.status, tasks.basis, tasks.flagged, findings, left_out
FROM campaign_tasks AS turn
JOIN specs ON specs.number = turn.task
JOIN tasks ON tasks.number = turn.task
LEFT JOIN findings
    ON findings.task = turn.task AND findings.work = tasks.work AND tasks.status = 'accepted'
WHERE turn.campaign = $1 AND tasks.status IN ('accepted', 'failed', 'cancelled')
ORDER BY turn.task

-- name: own_turns_of
-- The turns that agents reported themselves in a campaign.
SELECT * FROM own_turns WHERE campaign = $1
