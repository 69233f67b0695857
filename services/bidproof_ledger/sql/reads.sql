-- name: tasks_by_number
-- Whole records for the rules: a large input is left out, and the results it needs are named.
SELECT tasks.*, requester, id, capability, submission, fingerprint, terms_json, input_hash, salt,
    CASE WHEN octet_length(input_json) <= $2 THEN input_json END AS input_json,
    ARRAY(
        SELECT needed.result_hash FROM needs JOIN tasks needed ON needed.number = needs.need
        WHERE dependant = tasks.number AND tasks.unmet_needs = 0 ORDER BY place
    ) AS need_hashes
FROM unnest($1::bigint[]) AS wanted (number)
CROSS JOIN LATERAL (SELECT * FROM specs WHERE specs.number = wanted.number OFFSET 0) specs
CROSS JOIN LATERAL (SELECT * FROM tasks WHERE tasks.number = wanted.number OFFSET 0) tasks

-- name: numbers_in_market
-- The tasks to hold in memory after a start.
SELECT number FROM tasks
WHERE status <> 'accepted' AND status IN ('pending', 'running', 'verifying') AND in_market
UNION ALL SELECT number FROM tasks WHERE auditing AND in_market

-- name: specs_by_id
-- The numbers and fingerprints of these tasks.
-- OFFSET 0 keeps each lookup an index probe, however small the table was when this was planned.
SELECT found.* FROM unnest($1::text[], $2::text[]) AS wanted (requester, id)
CROSS JOIN LATERAL (
    SELECT number, requester, id, fingerprint FROM specs
    WHERE specs.requester = wanted.requester AND specs.id = wanted.id OFFSET 0
) found

-- name: taken_ids
-- Which of these ids a requester has used, and for what content.
SELECT found.* FROM unnest($2::text[]) AS wanted (id)
CROSS JOIN LATERAL (
    SELECT id, fingerprint, (SELECT pruned FROM tasks WHERE tasks.number = specs.number) FROM specs
    WHERE specs.requester = $1 AND specs.id = wanted.id OFFSET 0
) found

-- name: front_of_backlog
-- The next tasks of each lane, as many as it has room for.
SELECT front.number FROM unnest($1::text[], $2::int[]) AS room (lane, places)
CROSS JOIN LATERAL (
    SELECT number FROM backlog WHERE backlog.lane = room.lane
    ORDER BY priority DESC, number LIMIT room.places
) front

-- name: waits_on
-- Who waits for these tasks.
SELECT * FROM waits WHERE need = ANY($1) LIMIT $2

-- name: next_deadlines
-- The deadlines that come first.
SELECT * FROM deadlines ORDER BY at LIMIT $1

-- name: submissions_by_key
-- These submissions, and whether each is being cancelled or retried.
SELECT *, key IN (SELECT key FROM sweeps) AS changing,
    (SELECT json_object_agg(agent, share) FROM shares WHERE submission = submissions.key) AS shares
FROM submissions WHERE key = ANY($1)

-- name: oldest_notices
-- The notices that an owner has waited longest to fetch.
SELECT * FROM notices WHERE owner = $1 ORDER BY number LIMIT $2

-- name: heads_by_id
-- All of a task but its payloads, and the size of those.
SELECT tasks.*, specs.* FROM unnest($1::text[], $2::text[]) AS wanted (requester, id)
CROSS JOIN LATERAL (
    SELECT number, requester, id, capability, submission, terms_json,
        octet_length(input_json) AS input_bytes
    FROM specs WHERE specs.requester = wanted.requester AND specs.id = wanted.id OFFSET 0
) specs
CROSS JOIN LATERAL (SELECT * FROM tasks WHERE tasks.number = specs.number OFFSET 0) tasks

-- name: open_ids
-- Those of a requester's tasks that are not settled.
SELECT found.id FROM unnest($2::text[]) AS wanted (id)
CROSS JOIN LATERAL (SELECT id, number FROM specs WHERE requester = $1 AND specs.id = wanted.id OFFSET 0) found
WHERE (SELECT status FROM tasks WHERE tasks.number = found.number) IN ('blocked', 'pending', 'running', 'verifying')

-- name: endings
-- How many events have said that a task of one requester, or of any, is settled.
SELECT coalesce(sum(endings), 0) FROM usage WHERE $1::text IS NULL OR requester = $1

-- name: inputs
-- The inputs of these tasks, and the first tasks that need each.
SELECT number, input_json, ARRAY(
    SELECT (SELECT id FROM specs other WHERE other.number = dependant) FROM needs
    WHERE need = specs.number ORDER BY dependant LIMIT 100
) AS dependants
FROM specs WHERE number = ANY($1)

-- name: dependant_count
-- How many tasks need this one.
SELECT count(*) FROM needs WHERE need = $1

-- name: answers_of
-- For each task the one answer named, or where none is, all since its last retry.
SELECT found.* FROM unnest($1::bigint[], $2::int[], $3::text[]) AS wanted (task, place, work)
CROSS JOIN LATERAL (
    SELECT task, work, kind, agent, owner, round, result_hash, body FROM answers
    WHERE answers.task = wanted.task AND answers.place >= wanted.place
        AND (wanted.work IS NULL OR answers.work = wanted.work)
    ORDER BY answers.place
) found

-- name: list_tasks
-- A page of tasks, newest first. A filter that is null is left out, and $7 begins an id.
-- So does $9, among the tasks of the requester $8.
SELECT tasks.*, requester, id, capability, submission, terms_json
FROM tasks JOIN specs USING (number)
WHERE ($1::text IS NULL OR requester = $1)
    AND ($2::text IS NULL OR status = $2)
    AND ($3::text IS NULL OR capability = $3)
    AND ($4::text IS NULL OR (submission = $4 AND NOT superseded))
    AND ($7::text IS NULL OR (id >= $7 AND id < $7 || chr(1114111))
        OR (requester = $8 AND id >= $9::text AND id < $9 || chr(1114111)))
    AND ($10::bigint IS NULL OR number = ANY(ARRAY(SELECT dependant FROM needs WHERE need = $10)))
    AND ($5::bigint IS NULL OR (tasks.number < $5 AND specs.number < $5))
ORDER BY number DESC LIMIT $6

-- name: list_tasks_of_agent
-- As `list_tasks`, among those in which the agent $11 has one of the involvements $12. Each run of
-- keys is read from its newest end, and only as far as the page needs.
SELECT DISTINCT ON (number) found.* FROM (
    SELECT involvement, key || '/' || involvement || '/' AS prefix
    FROM agent_totals, unnest($12::text[]) AS involvement
    WHERE agent = $11 AND requester = coalesce($1, requester) AND capability = coalesce($3, capability)
) runs
CROSS JOIN LATERAL (
    SELECT tasks.*, requester, id, capability, submission, terms_json
    FROM (
        SELECT DISTINCT key AS block FROM involved_tasks
        WHERE key > prefix AND key <= prefix || coalesce(lpad(($5::bigint / 512)::text, 16, '0'), ':')
        ORDER BY block DESC
    ) blocks
    CROSS JOIN LATERAL (SELECT DISTINCT unnest(tasks) AS task FROM involved_tasks WHERE key = block) listed
    CROSS JOIN LATERAL (SELECT * FROM tasks WHERE number = task OFFSET 0) tasks
    CROSS JOIN LATERAL (
        SELECT requester, id, capability, submission, terms_json FROM specs WHERE number = task OFFSET 0
    ) specs
    WHERE ($5 IS NULL OR task < $5) AND (involved -> $11)::jsonb ? involvement
        AND status IN ('accepted', 'disputed', 'failed', 'cancelled')
        AND ($2::text IS NULL OR status = $2)
        AND ($4::text IS NULL OR (submission = $4 AND NOT superseded))
        AND ($7::text IS NULL OR (id >= $7 AND id < $7 || chr(1114111))
            OR (requester = $8 AND id >= $9::text AND id < $9 || chr(1114111)))
        AND ($10::bigint IS NULL OR number = ANY(ARRAY(SELECT dependant FROM needs WHERE need = $10)))
    ORDER BY block DESC, task DESC LIMIT $6
) found
ORDER BY number DESC LIMIT $6

-- name: agent_named
-- A row, if there is such an agent.
SELECT name FROM principals WHERE name = $1 AND role = 'agent'

-- name: agent_totals
-- What each agent has had to do with the tasks of one requester, or of all.
SELECT agent, capability, sum(did)::bigint AS did, sum(checked)::bigint AS checked,
    sum(accepted)::bigint AS accepted, sum(rejected)::bigint AS rejected,
    sum(corrected)::bigint AS corrected, sum(caught)::bigint AS caught
FROM agent_totals WHERE $1::text IS NULL OR requester = $1 GROUP BY agent, capability

-- name: counts_of_submissions
-- Tasks by status, for one submission, one requester or all.
SELECT counts FROM submissions
WHERE ($1::text IS NULL OR requester = $1) AND ($2::text IS NULL OR name = $2)

-- name: awaiting_approval
-- The submissions of a few tasks that wait for approval: of one submission, one requester or all.
SELECT requester, submission FROM tasks JOIN specs USING (number)
WHERE status = 'blocked' AND approval IS NOT NULL AND approval ->> 'status' = 'waiting'
    AND ($1::text IS NULL OR requester = $1) AND ($2::text IS NULL OR submission = $2)
LIMIT $3

-- name: open_needs
-- A few of the tasks that each of these still waits for.
SELECT blocked.number, still.id, still.status FROM unnest($1::bigint[]) AS blocked (number)
CROSS JOIN LATERAL (
    SELECT id, status FROM needs
    JOIN tasks ON tasks.number = need JOIN specs ON specs.number = need
    WHERE dependant = blocked.number AND status <> 'accepted' ORDER BY place LIMIT 3
) still

-- name: events_after
-- The next events of one requester, or of all. `OFFSET 0` has the pages read in order, as needed.
SELECT event.*, (SELECT id FROM specs WHERE number = task) AS id FROM (
    SELECT last FROM event_pages WHERE last > $1 AND ($2::text IS NULL OR requester = $2)
    ORDER BY last
) pages
CROSS JOIN LATERAL (SELECT * FROM events WHERE page = last AND cursor > $1 OFFSET 0) event
ORDER BY last, cursor LIMIT $3

-- name: events_of_task
-- The next events of one task.
SELECT event.*, (SELECT id FROM specs WHERE number = $2) AS id FROM (
    SELECT * FROM events WHERE page_tasks @> ARRAY[$2::bigint] AND task = $2 AND cursor > $1 OFFSET 0
) event
ORDER BY cursor LIMIT $3

-- name: event_pages_of
-- The pages that hold these tasks' events.
SELECT * FROM event_pages WHERE tasks && $1

-- name: needed_results
-- From place $2 on, the results that fit in $3 bytes, and at least one.
SELECT id, capability, agent, round, basis, result_hash,
    (SELECT body FROM answers WHERE task = number AND answers.work = sized.work) AS body
FROM (
    SELECT place, need AS number, id, capability, agent, round, basis, result_hash, work,
        sum(output_bytes) OVER (ORDER BY place) AS bytes_so_far
    FROM needs JOIN tasks ON tasks.number = need JOIN specs ON specs.number = need
    WHERE dependant = $1 AND place >= $2 AND NOT pruned
) sized
WHERE place = $2 OR bytes_so_far <= $3 ORDER BY place

-- name: result_of
-- The signed answer that stands as a task's result.
SELECT body FROM tasks JOIN answers ON task = number AND answers.work = tasks.work
WHERE number = $1

-- name: page_of_submission
-- The next tasks of a submission that is being cancelled or retried.
SELECT number, (SELECT status FROM tasks WHERE tasks.number = specs.number) FROM specs
WHERE requester = $1 AND submission = $2 AND number > $3 AND number <= $4
ORDER BY number LIMIT $5

-- name: submissions_after
-- A page of a requester's submissions, by name.
SELECT *, key IN (SELECT key FROM sweeps) AS changing,
    (SELECT json_object_agg(agent, share) FROM shares WHERE submission = submissions.key) AS shares
FROM submissions
WHERE requester = $1 AND name > $2 ORDER BY name LIMIT $3

-- name: everyones_submissions_after
-- A page of all requesters' submissions, by `requester/name`.
SELECT *, key IN (SELECT key FROM sweeps) AS changing,
    (SELECT json_object_agg(agent, share) FROM shares WHERE submission = submissions.key) AS shares
FROM submissions
WHERE key > $1 AND name <> '' ORDER BY key LIMIT $2

-- name: outlines
-- What can be said of these submissions without going through their tasks.
-- BETWEEN and `+ 0` keep the planner from walking a primary key to find the first row.
WITH flagged AS MATERIALIZED (
    SELECT (SELECT requester || '/' || submission FROM specs WHERE specs.number = tasks.number) AS key
    FROM tasks WHERE flagged AND NOT superseded
)
SELECT key, first.capability, list.*,
    (SELECT at FROM event_pages WHERE tasks @> ARRAY[first.number] ORDER BY last + 0 LIMIT 1) AS created_at,
    (SELECT layout::text FROM row_lists WHERE submission = key AND page = 0),
    (SELECT count(*) FROM flagged WHERE flagged.key = wanted.key) AS flagged,
    (
        SELECT last FROM event_pages WHERE requester BETWEEN wanted.requester AND wanted.requester
        ORDER BY requester DESC, last DESC LIMIT 1
    ) AS last_event
FROM submissions wanted
LEFT JOIN LATERAL (
    SELECT number, capability FROM specs
    WHERE submission BETWEEN wanted.name AND wanted.name
        AND requester = wanted.requester AND wanted.size > 0
    ORDER BY submission, number LIMIT 1
) first ON true
CROSS JOIN LATERAL (
    SELECT coalesce(sum(cardinality(ids)), 0) AS listed, sum(xmin::text::bigint) AS list_version
    FROM row_lists WHERE submission = key
) list
WHERE key = ANY($1)

-- name: survey_of_rows
-- A submission's listed rows and its other tasks, by how they stand. With $3 those others are
-- rows too, unless they are children. Ids that begin with $4 are reviews, and left out.
WITH members AS (
    SELECT found.number, found.submission, true AS is_listed
    FROM row_lists CROSS JOIN unnest(ids) AS listed (id) LEFT JOIN LATERAL (
        SELECT number, submission FROM specs WHERE requester = $1 AND specs.id = listed.id OFFSET 0
    ) found ON true
    WHERE row_lists.submission = $1 || '/' || $2
    UNION ALL
    SELECT number, submission, false FROM specs
    WHERE requester = $1 AND submission = $2 AND NOT starts_with(id, $4)
), marked AS (
    SELECT *, bool_or(is_listed) OVER (PARTITION BY number) AS has_row FROM members
)
SELECT is_listed OR ($3 AND NOT EXISTS (SELECT FROM children WHERE child = marked.number)) AS is_row,
    CASE WHEN status IS NULL OR (superseded AND submission = $2) THEN 'missing' ELSE status END AS status,
    substring(error::text FROM '"failure_class": ?"(\w+)"') AS failure_class,
    min(error::text) AS error, count(*),
    count(*) FILTER (WHERE flagged) AS flagged, count(*) FILTER (WHERE auditing) AS auditing,
    bool_or(submission IS DISTINCT FROM $2) AS borrows
FROM marked LEFT JOIN LATERAL (SELECT * FROM tasks WHERE tasks.number = marked.number OFFSET 0) tasks ON true
WHERE is_listed OR NOT (has_row OR superseded)
GROUP BY 1, 2, 3

-- name: accounts_of
-- The accounts of one owner, or all.
SELECT * FROM accounts WHERE $1::text IS NULL OR owner = $1 ORDER BY name

-- name: uploaded
-- Which of these files each principal has uploaded in full.
SELECT found.* FROM unnest($1::text[], $2::text[]) AS wanted (principal, sha256)
CROSS JOIN LATERAL (
    SELECT principal, sha256, size FROM uploads
    WHERE uploads.principal = wanted.principal AND uploads.sha256 = wanted.sha256 AND complete
    OFFSET 0
) found

-- name: chunk_of_blob
-- One chunk of an upload.
SELECT data FROM chunks WHERE blob = $1 AND start = $2

-- name: chunk_of_file
-- One chunk of a finished file.
SELECT data FROM files JOIN chunks USING (blob) WHERE sha256 = $1 AND start = $2

-- name: terms_of
-- A task's terms, which name its files.
SELECT terms_json FROM specs WHERE number = $1

-- name: files_of_work
-- The answers whose files the holder of a task may read: its needs' and, if $2, its own result.
SELECT answers.agent, files
FROM tasks JOIN answers ON task = tasks.number AND answers.work = tasks.work
WHERE tasks.number = ANY(
    ARRAY(SELECT need FROM needs WHERE dependant = $1) || CASE WHEN $2 THEN $1::bigint END
)

-- name: files_of_answers
-- The files that a task's answers name, and their authors.
SELECT agent, files FROM answers WHERE task = $1

-- name: latest_reliance
-- The newest accepted tasks that rest on one agent's answers.
SELECT task FROM reliance WHERE key > $1 AND key < $2 ORDER BY key DESC LIMIT $3

-- name: dependants_of
-- A page of the tasks that need this one, or that it is a child of.
SELECT dependant FROM needs WHERE need = $1 AND dependant > $2
UNION SELECT parent FROM children WHERE child = $1 AND parent > $2
ORDER BY dependant LIMIT $3

-- name: answers_to_recheck
-- The signed answers to these tasks since their last retry.
SELECT found.* FROM unnest($1::bigint[], $2::int[]) AS wanted (task, place)
CROSS JOIN LATERAL (
    SELECT * FROM answers WHERE answers.task = wanted.task AND answers.place >= wanted.place
    ORDER BY answers.place
) found

-- name: exposures_of
-- The owners that were given these results as needs, or items of them, and so may not check them.
SELECT task, owner FROM exposures WHERE task = ANY($1)
UNION SELECT need, owner FROM needs
JOIN children ON parent = dependant JOIN answers ON task = child
WHERE need = ANY($1) AND kind NOT IN ('decision', 'assembly')

-- name: log_head
-- The log's size, and the hashes that give its root.
SELECT * FROM log_head

-- name: log_nodes
-- The hashes that were stored with these entries.
SELECT index, nodes FROM log WHERE index = ANY($1)

-- name: entry_at
-- One entry of the log.
SELECT entry FROM log WHERE index = $1

-- name: entry_of_revision
-- The log's last word on one revision of a task.
SELECT index, entry, task FROM log WHERE task = $1 AND revision = $2::bigint
ORDER BY index DESC LIMIT 1

-- name: whole_specs
-- These tasks as they were submitted, inputs included.
SELECT * FROM specs WHERE number = ANY($1)

-- name: whole_answers
-- Every answer to these tasks, in the order given.
SELECT * FROM answers WHERE task = ANY($1) ORDER BY task, place

-- name: acceptances
-- From $2 on, each task's last word before $3, if it is an acceptance or withdraws one before $1.
SELECT * FROM (
    SELECT index, entry, task, status, EXISTS (
        SELECT FROM log earlier
        WHERE earlier.task = log.task AND earlier.index < $1 AND earlier.status = 'accepted'
    ) AS was_accepted
    FROM log WHERE index >= $2 AND index < $3 AND kind IN ('outcome', 'correction')
) word
WHERE (status = 'accepted' OR was_accepted)
    AND ($4::text IS NULL OR (SELECT requester FROM specs WHERE number = task) = $4)
    AND NOT EXISTS (
        SELECT FROM log later WHERE later.task = word.task AND later.index > word.index
            AND later.index < $3 AND later.kind <> 'audit' OFFSET 0
    )
ORDER BY index LIMIT $5

-- name: entries
-- Each with what the other tables say of its task, read in the same snapshot.
SELECT index, entry, nodes, task, tasks.revision, tasks.status, basis, work, result_hash,
    pruned OR page.revision <= pruned_revision AS pruned, (SELECT salt FROM specs WHERE number = task),
    answers_bytes + (SELECT octet_length(input_json) FROM specs WHERE number = task) AS bytes,
    (SELECT note FROM checkpoints WHERE size = index + 1) AS checkpoint,
    index = (SELECT max(index) FROM log later WHERE later.task = page.task) AS is_latest,
    (
        SELECT json_object_agg(substr(account, 7), total) FROM (
            SELECT account, sum(change) AS total FROM transfers,
                LATERAL (VALUES (payee, amount), (payer, -amount)) AS side (account, change)
            WHERE transfers.task = page.task AND account LIKE 'agent:%'
            GROUP BY account HAVING sum(change) <> 0
        ) earned
    ) AS earned
FROM (SELECT * FROM log WHERE index >= $1 AND index < $2 ORDER BY index LIMIT $3) page
LEFT JOIN LATERAL (SELECT * FROM tasks WHERE number = task OFFSET 0) tasks ON true
ORDER BY index

-- name: head_and_registry
-- The log's head and all principals, from one snapshot.
SELECT * FROM log_head, principals

-- name: task_after
-- Any task beyond this number.
SELECT number FROM tasks WHERE number > $1 LIMIT 1

-- name: unlogged
-- Outcomes and payments that no entry stands behind. Only a review is paid before its task ends.
(
    SELECT format('task %s/%s is stored as %s, but the log has no such outcome', requester, id, status)
    FROM tasks JOIN specs USING (number)
    WHERE tasks.number > $1 AND tasks.number <= $2 AND status IN ('accepted', 'failed', 'cancelled')
        AND NOT EXISTS (SELECT FROM log WHERE task = tasks.number)
    LIMIT 100
) UNION ALL (
    SELECT format('%s was paid %s for %s, but the log has no such work', payee, amount, work)
    FROM transfers
    WHERE ($1 = 0 OR task > $1) AND (task <= $2 OR NOT EXISTS (SELECT FROM tasks WHERE number > $2))
        AND NOT EXISTS (SELECT FROM log WHERE log.task = transfers.task)
        AND NOT EXISTS (
            SELECT FROM answers WHERE (answers.task, answers.work, kind, 'agent:' || agent, price)
                = (transfers.task, transfers.work, 'review', payee, amount)
        )
    LIMIT 100
)

-- name: unbalanced
-- Accounts whose balance is not the sum of their transfers.
SELECT format('the account %s holds %s, but its transfers add up to %s',
    name, coalesce(sum(balance), 0), coalesce(sum(change), 0))
FROM (
    SELECT name, balance, NULL::bigint AS change FROM accounts
    UNION ALL
    SELECT name, NULL, change FROM transfers,
        LATERAL (VALUES (payee, amount), (payer, -amount)) AS side (name, change)
) sides
GROUP BY name HAVING coalesce(sum(balance), 0) <> coalesce(sum(change), 0) LIMIT 100

-- name: owners_of_answers
-- The owners that have answered a task.
SELECT owner FROM answers WHERE task = $1

-- name: activity_since
-- Counts by the minute, of one requester or all.
SELECT minute, counts FROM activity WHERE minute >= $1 AND ($2::text IS NULL OR requester = $2)

-- name: uploaded_bytes
-- Of all a principal's files but one.
SELECT coalesce((SELECT size FROM upload_totals WHERE principal = $1), 0) - coalesce(sum(size), 0)
FROM uploads WHERE principal = $1 AND sha256 = $2

-- name: prunable
-- A page of the log, and whether each entry is the last word on a task that nothing open needs.
SELECT index, task, (entry::json ->> 'at')::timestamptz < $2 AS is_old,
    index = (SELECT max(index) FROM log later WHERE later.task = page.task) AND NOT EXISTS (
        SELECT FROM needs JOIN tasks ON number = dependant
        WHERE need = page.task AND (auditing OR status NOT IN ('accepted', 'failed', 'cancelled'))
    ) AND NOT EXISTS (
        SELECT FROM children JOIN tasks ON number = parent
        WHERE child = page.task AND status = 'blocked'
    ) AS is_free,
    (SELECT octet_length(input_json) FROM specs WHERE number = task) AS input_bytes
FROM (SELECT * FROM log WHERE index >= $1 AND task IS NOT NULL ORDER BY index LIMIT $3) page
ORDER BY index

-- name: tasks_of_rows
-- For each row, the latest tasks with its name as their id or the prefix of a later id, or that
-- 0.1.0 made for its content, and who has answered them.
SELECT wanted.name, id, submission, terms_json, input_hash, status, basis, error, pruned, superseded,
    approval, (
    SELECT json_agg(json_build_array(agent, version, build)) FROM (
        SELECT agent, version, build FROM answers
        WHERE task = found.number AND place >= answers_from AND kind NOT IN ('decision', 'assembly')
        UNION ALL
        SELECT DISTINCT given.* FROM children CROSS JOIN LATERAL (
            SELECT agent, version, build FROM answers WHERE task = child AND kind NOT IN ('decision', 'assembly')
                AND answers.place >= (SELECT own.answers_from FROM tasks own WHERE own.number = child)
            OFFSET 0
        ) given WHERE parent = found.number
    ) of_it_and_its_children
) AS answerers
FROM unnest($2::text[], $3::text[], $5::text[]) AS wanted (name, prefix, content)
CROSS JOIN LATERAL (
    SELECT * FROM (
        SELECT number, id, submission, terms_json, input_hash FROM specs
        WHERE requester = $1 AND id = wanted.name
        UNION ALL
        SELECT number, id, submission, terms_json, input_hash FROM specs
        WHERE requester = $1 AND id > wanted.prefix COLLATE "C" AND id <= wanted.prefix || 'g' COLLATE "C"
        UNION
        SELECT number, id, submission, terms_json, input_hash FROM older_rows JOIN specs USING (requester, number)
        WHERE requester = $1 AND content = wanted.content
        OFFSET 0
    ) any_id ORDER BY number DESC LIMIT $4
) found
CROSS JOIN LATERAL (SELECT * FROM tasks WHERE tasks.number = found.number OFFSET 0) tasks
ORDER BY found.number DESC

-- name: has_older_rows
-- Whether 0.1.0 made tasks of a requester's rows.
SELECT 1 FROM older_rows WHERE requester = $1 LIMIT 1

-- name: row_list
-- One page of the tasks that stand for a submission's rows.
SELECT ids, layout::text FROM row_lists WHERE submission = $1 AND page = $2

-- name: bytes_beside_row_list
-- Of a requester's files and row lists, but for one list's pages from $3 on.
SELECT coalesce((SELECT size FROM upload_totals WHERE principal = $1), 0) - coalesce(sum(size), 0)
FROM row_lists WHERE submission = $2 AND page >= $3

-- name: frozen_rows
-- These pages of the rows of attempts to certify.
SELECT * FROM frozen_rows WHERE key = ANY($1)

-- name: tasks_to_freeze
-- What is true of these tasks of a requester's.
SELECT specs.*, revision, status, result_hash, is_known FROM unnest($2::text[]) AS wanted (id)
CROSS JOIN LATERAL (
    SELECT number, id, submission, input_hash, terms_json FROM specs
    WHERE specs.requester = $1 AND specs.id = wanted.id OFFSET 0
) specs
CROSS JOIN LATERAL (SELECT * FROM tasks WHERE tasks.number = specs.number OFFSET 0) tasks

-- name: digest_of_rows
-- A hash of how the rows of a submission stand: those listed, or else its own tasks.
WITH listed AS (
    SELECT id FROM row_lists, unnest(ids) AS id WHERE submission = $1 || '/' || $2
), numbers AS (
    SELECT (SELECT number FROM specs WHERE requester = $1 AND specs.id = listed.id) FROM listed
    UNION ALL
    SELECT number FROM specs
    WHERE requester = $1 AND submission = $2 AND NOT EXISTS (SELECT FROM listed)
)
SELECT count(*) || '/' || coalesce(sum(hashtextextended((
    SELECT (number, revision, status, basis, result_hash, is_known, auditing, pruned, superseded)::text
    FROM tasks WHERE tasks.number = numbers.number
), 0)), 0) FROM numbers

-- name: unlogged_certification
-- Submissions that keep an attempt, a review or a conclusion that the log does not have.
SELECT format('the certification of %s is not as the log has it', key) FROM submissions
WHERE certification IS NOT NULL AND (
    EXISTS (
        SELECT FROM (
            SELECT json_array_elements(certification -> 'attempts') AS kept
            UNION ALL SELECT certification -> part FROM unnest('{closing,tally,conclusion}'::text[]) part
        ) cited
        WHERE kept IS NOT NULL AND NOT EXISTS (
            SELECT FROM log WHERE index = (kept ->> 'index')::bigint AND entry = kept ->> 'entry'
                AND entry::json ->> 'requester' = requester AND entry::json ->> 'submission' = name
        )
    )
    OR (certification ->> 'reviews', certification ->> 'reviews_hash') IS DISTINCT FROM (
        (certification #>> '{tally,entry}')::json ->> 'reviews',
        (certification #>> '{tally,entry}')::json ->> 'reviews_hash'
    )
    OR coalesce((certification ->> 'reviews')::bigint, 0)
        <> (SELECT count(*) FROM reviews WHERE submission = key)
)
LIMIT 100

-- name: reviews
-- The next reviews of a submission's rows.
SELECT task, reviewer, input_hash, result_hash FROM reviews
WHERE submission = $1 AND place >= $2 ORDER BY place LIMIT $3

-- name: children_of
-- The children that these tasks have now.
SELECT child, parent, place FROM children WHERE parent = ANY($1) ORDER BY parent, place

-- name: children_shown
-- Where each child of these tasks stands.
SELECT parent, (SELECT id FROM specs WHERE number = child), status, basis, cost,
    confidence, auditing, flagged, pruned
FROM children
CROSS JOIN LATERAL (SELECT * FROM tasks WHERE number = child OFFSET 0) tasks
WHERE parent = ANY($1) ORDER BY parent, place

-- name: open_children
-- For each of these tasks, how many children have no result, and the one that most needs a person.
SELECT DISTINCT ON (parent) parent, place, (SELECT id FROM specs WHERE number = child), status,
    error, count(*) OVER (PARTITION BY parent) AS open
FROM children CROSS JOIN LATERAL (SELECT * FROM tasks WHERE number = child OFFSET 0) tasks
WHERE parent = ANY($1) AND status <> 'accepted'
ORDER BY parent, status <> 'disputed', status NOT IN ('failed', 'cancelled'), place

-- name: results_of
-- The signed answers that stand as these tasks' results.
SELECT number, tasks.result_hash, body
FROM tasks JOIN answers ON task = number AND answers.work = tasks.work WHERE number = ANY($1)

-- name: entries_of_sources
-- The log's last word before $4 on these revisions, unless they are pruned, and their sizes.
SELECT word.*, answers_bytes + output_bytes + specs.bytes AS bytes
FROM unnest($2::text[], $3::int[]) WITH ORDINALITY AS wanted (id, revision, place)
CROSS JOIN LATERAL (
    SELECT number, octet_length(input_json) + octet_length(terms_json) AS bytes FROM specs
    WHERE specs.requester = $1 AND specs.id = wanted.id OFFSET 0
) specs
CROSS JOIN LATERAL (SELECT * FROM tasks WHERE tasks.number = specs.number OFFSET 0) tasks
CROSS JOIN LATERAL (
    SELECT index, entry, task FROM log
    WHERE task = specs.number AND log.revision = wanted.revision AND index < $4
    ORDER BY index DESC LIMIT 1
) word
WHERE wanted.revision > pruned_revision ORDER BY wanted.place
