-- Trust is kept by scope, `capability/requester`, so that no requester teaches for another.

-- Each requester starts with a copy of what all had shared. The first admin keeps the counts.
CREATE TABLE heirs AS
SELECT name, name = (SELECT min(name) FROM principals WHERE role = 'admin') AS is_first
FROM principals WHERE role IN ('requester', 'admin');

ALTER TABLE trust_fields RENAME COLUMN capability TO scope;
INSERT INTO trust_fields
SELECT scope || '/' || name, labels, pool, tasks, novel, compared, contested, later_errors,
    repeated_errors, tested, misled
FROM trust_fields, heirs;
DELETE FROM trust_fields WHERE scope NOT LIKE '%/%';

ALTER TABLE trust_records RENAME COLUMN capability TO scope;
INSERT INTO trust_records
SELECT '["' || scope || '/' || name || substr(key, length(scope) + 3),
    scope || '/' || name, agent, owner, known_right,
    known_wrong, agreed_right, agreed_wrong, known, agreed, has_been_trusted, peers, answers
FROM trust_records, heirs;
DELETE FROM trust_records WHERE scope NOT LIKE '%/%';

-- Keyed `agent/scope`.
ALTER TABLE reputations RENAME COLUMN capability TO scope;
INSERT INTO reputations
SELECT key || '/' || name, agent, scope || '/' || name,
    CASE WHEN is_first THEN accepted ELSE 0 END, CASE WHEN is_first THEN rejected ELSE 0 END,
    lately_accepted, lately_rejected
FROM reputations, heirs;
DELETE FROM reputations WHERE scope NOT LIKE '%/%';

DROP TABLE heirs;

-- Known answers, and those of them that were taken for a mistake in the label.
ALTER TABLE trust_fields ADD COLUMN given double precision NOT NULL DEFAULT 0;
ALTER TABLE trust_fields ADD COLUMN excused double precision NOT NULL DEFAULT 0;
