-- name: open_upload
-- Begins an upload, or finds how far an earlier one came.
INSERT INTO uploads (principal, sha256, size) VALUES ($1, $2, $3)
ON CONFLICT (principal, sha256, size) DO UPDATE SET touched_at = now()
RETURNING blob, received, complete

-- name: append_chunk
-- Of two copies of a chunk, one finds the upload at its offset.
WITH grown AS (
    UPDATE uploads SET received = received + octet_length($3::bytea)
    WHERE blob = $1 AND received = $2 RETURNING blob
)
INSERT INTO chunks SELECT blob, $2, $3 FROM grown

-- name: complete_upload
-- The first copy of a content becomes the file, and the chunks of any other are dropped.
WITH done AS (
    UPDATE uploads SET complete = true WHERE blob = $1 AND NOT complete RETURNING sha256, blob
), kept AS (
    INSERT INTO files SELECT sha256, blob FROM done ON CONFLICT DO NOTHING RETURNING blob
)
DELETE FROM chunks WHERE blob IN (SELECT blob FROM done EXCEPT SELECT blob FROM kept)

-- name: drop_uploads
-- One upload that is unfinished, and any that was abandoned a day ago.
WITH dropped AS (
    DELETE FROM uploads
    WHERE NOT complete AND (blob = $1 OR touched_at < now() - interval '1 day') RETURNING blob
), emptied AS (
    DELETE FROM chunks WHERE blob IN (SELECT blob FROM dropped)
)
SELECT blob FROM dropped WHERE blob = $1

-- name: expose_needs
-- Notes that an owner was given a task's needs, where those could be checked again.
INSERT INTO exposures
SELECT need, $2 FROM needs JOIN tasks ON number = need
WHERE dependant = $1 AND confidence IS NOT NULL
ON CONFLICT DO NOTHING

-- name: keep_checkpoint
-- Stores a signed checkpoint, for audits to hold the log against.
INSERT INTO checkpoints VALUES ($1, $2) ON CONFLICT DO NOTHING

-- name: drop_unused_file
-- Within one page of files, the first that no task names and that nobody has sent since $2.
WITH page AS (
    SELECT * FROM files WHERE sha256 > $1 ORDER BY sha256 LIMIT 1000
), dropped AS (
    DELETE FROM files WHERE sha256 = (
        SELECT min(sha256) FROM page
        WHERE NOT EXISTS (SELECT FROM attachments WHERE attachments.sha256 = page.sha256)
            AND NOT EXISTS (SELECT FROM uploads WHERE uploads.sha256 = page.sha256 AND touched_at >= $2)
    ) RETURNING *
), emptied AS (
    DELETE FROM chunks WHERE blob IN (SELECT blob FROM dropped)
), forgotten AS (
    DELETE FROM uploads WHERE complete AND sha256 IN (SELECT sha256 FROM dropped)
)
SELECT (SELECT sha256 FROM dropped) AS dropped, (SELECT max(sha256) FROM page) AS last

-- name: keep_row_list
-- Stores one page of a submission's rows, and drops those after it.
WITH later AS (DELETE FROM row_lists WHERE submission = $1 AND page > $2)
INSERT INTO row_lists VALUES ($1, $2, $3, $4::text::json, $5)
ON CONFLICT (submission, page) DO UPDATE
SET ids = excluded.ids, layout = excluded.layout, size = excluded.size
