-- Events are stored by the page: those of one requester that one commit adds, one after another.
-- Under load that is one row in place of dozens, and large enough for Postgres to compress.
CREATE TABLE event_pages (
    last bigint PRIMARY KEY, -- the cursor of its last event
    at timestamptz NOT NULL,
    requester text NOT NULL,
    tasks bigint[] NOT NULL,
    lines text[] NOT NULL -- for each: `type status revision round detail`
);
ALTER TABLE event_pages ALTER lines SET STORAGE MAIN;

INSERT INTO event_pages
SELECT max(cursor), at, requester, array_agg(task ORDER BY cursor),
    array_agg(concat_ws(' ', type, status, revision, round, detail) ORDER BY cursor)
FROM (
    SELECT *, cursor - row_number() OVER (PARTITION BY at, requester ORDER BY cursor) AS run
    FROM events
) numbered
GROUP BY at, requester, run, cursor / 32;

DROP TABLE events;

CREATE INDEX event_pages_by_requester ON event_pages (requester, last);
CREATE INDEX event_pages_by_task ON event_pages USING gin (tasks) WITH (gin_pending_list_limit = 512);

-- One row for each event. Look them up by `page` or `page_tasks`, which are indexed.
CREATE VIEW events AS
SELECT last - cardinality(tasks) + place AS cursor, at, task, requester,
    split_part(line, ' ', 1) AS type, split_part(line, ' ', 2) AS status,
    split_part(line, ' ', 3)::int AS revision, split_part(line, ' ', 4)::int AS round,
    substr(line, strpos(line, '{'))::json AS detail,
    last AS page, tasks AS page_tasks
FROM event_pages, unnest(tasks, lines) WITH ORDINALITY AS event (task, line, place);

-- How many events have said that a task is settled, so that a client can tell if it missed one.
ALTER TABLE usage ADD COLUMN endings bigint NOT NULL DEFAULT 0;
