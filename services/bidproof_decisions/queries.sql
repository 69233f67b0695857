-- name: last_numbers
-- The numbers last given to a decision and to a notification.
SELECT (SELECT coalesce(max(number), 0) FROM decisions),
       (SELECT coalesce(max(number), 0) FROM notifications)

-- name: decisions_by_id
-- These decisions.
SELECT * FROM decisions WHERE id = ANY($1)

-- name: decisions_by_thread
-- The decisions that these consultations are about.
SELECT * FROM decisions WHERE thread_id = ANY($1)

-- name: lineages
-- These decisions, and all that they supersede, however far back.
WITH RECURSIVE lineage (id) AS (
    SELECT unnest($1::text[])
    UNION
    SELECT supersedes_id FROM decisions JOIN lineage USING (id) WHERE supersedes_id IS NOT NULL
)
SELECT decisions.* FROM decisions JOIN lineage USING (id)

-- name: first_answers
-- The replies first given under these idempotency keys.
SELECT * FROM first_answers WHERE key = ANY($1)

-- name: unfinished_messages
-- The messages that a consultant has not answered yet.
SELECT * FROM messages WHERE status <> 'completed'

-- name: messages_of
-- The consultations of these decisions.
SELECT * FROM messages WHERE decision = ANY($1) ORDER BY number

-- name: facts_of
-- What consultants asked about these decisions, and were told.
SELECT * FROM facts WHERE decision = ANY($1) ORDER BY number

-- name: notifications_by_id
-- These notifications.
SELECT * FROM notifications WHERE id = ANY($1)

-- name: notifications_in_flight
-- Those that the webhook has not confirmed yet.
SELECT * FROM notifications WHERE status = 'submitting'

-- name: pending_notifications_of
-- Those of these decisions that have not been sent.
SELECT * FROM notifications WHERE decision = ANY($1) AND status = 'pending'

-- name: next_notifications
-- The oldest that wait, leaving out the decisions $1, which have one in flight.
SELECT * FROM notifications WHERE status = 'pending' AND decision <> ALL($1)
ORDER BY number LIMIT $2

-- name: due_attempts
-- The notifications that it is time to post.
SELECT id, attempts FROM notifications WHERE status = 'submitting' AND due_at <= $1

-- name: posting
-- A notification's body, with the webhook's address and secret.
SELECT snapshot, url, secret FROM notifications, webhooks WHERE id = $1

-- name: history
-- A page of one decision's versions.
SELECT number, view FROM history WHERE decision = $1 AND number > $2 ORDER BY number LIMIT $3

-- In the rest, $1 is the requester whose decisions count, or null for all.

-- name: decision_page
-- A page of decisions.
-- $4 is a task's id, with or without `requester/`; $5 and $6 are its halves. $8 is oldest first.
SELECT number, summary FROM decisions
WHERE ($1::text IS NULL OR created_by = $1 OR requester = $1)
  AND ($2::text[] IS NULL OR status = ANY($2))
  AND ($3::text IS NULL OR submission = $3)
  AND ($4::text IS NULL OR task = $4 OR (requester = $5 AND task = $6))
  AND ($7::bigint IS NULL OR CASE WHEN $8 THEN number > $7 ELSE number < $7 END)
ORDER BY CASE WHEN $8 THEN number END, CASE WHEN NOT $8 THEN number END DESC
LIMIT $9

-- name: binding_page
-- A page of the decisions that have a consultant, newest first.
SELECT number, view FROM decisions
WHERE ($1::text IS NULL OR created_by = $1 OR requester = $1)
  AND thread_id IS NOT NULL AND ($2::bigint IS NULL OR number < $2)
ORDER BY number DESC LIMIT $3

-- name: notification_page
-- A page of notifications, newest first.
SELECT * FROM notifications
WHERE ($1::text IS NULL
       OR decision IN (SELECT id FROM decisions WHERE created_by = $1 OR requester = $1))
  AND ($2::text IS NULL OR status = $2)
  AND ($3::text IS NULL OR decision = $3)
  AND ($4::bigint IS NULL OR number < $4)
ORDER BY number DESC LIMIT $5

-- name: counts
-- Decisions by status.
SELECT status, count(*) FROM decisions
WHERE $1::text IS NULL OR created_by = $1 OR requester = $1
GROUP BY status

-- name: queue_health
-- How many notifications wait or have failed.
SELECT count(*) FILTER (WHERE status = 'pending') AS pending,
       to_timestamp(min(at) FILTER (WHERE status = 'pending')) AS oldest_pending_at,
       count(*) FILTER (WHERE status = 'submitting') AS unconfirmed,
       count(*) FILTER (WHERE status = 'cancelled') AS cancelled,
       count(*) FILTER (WHERE status = 'failed') AS failed
FROM notifications
WHERE status IN ('pending', 'submitting', 'cancelled', 'failed')
  AND ($1::text IS NULL
       OR decision IN (SELECT id FROM decisions WHERE created_by = $1 OR requester = $1))
