-- Records are kept by scope, `capability/requester`, so that no requester shapes another's auctions.
-- Each key, `name/capability`, becomes `name/capability/requester`.

-- Each requester starts with a copy of what all had shared. The first admin keeps the counts.
CREATE TABLE heirs AS
SELECT name, name = (SELECT min(name) FROM principals WHERE role = 'admin') AS is_first
FROM principals WHERE role IN ('requester', 'admin');

INSERT INTO records
SELECT key || '/' || name, CASE WHEN is_first THEN accepted ELSE 0 END,
    CASE WHEN is_first THEN rejected ELSE 0 END, chance, reliability,
    CASE WHEN is_first THEN failed ELSE 0 END, lately_delivered, lately_failed, streak, trials,
    trial_at
FROM records, heirs;
DELETE FROM records WHERE key NOT LIKE '%/%/%';

INSERT INTO trends SELECT key || '/' || name, points FROM trends, heirs;
DELETE FROM trends WHERE key NOT LIKE '%/%/%';

INSERT INTO allowances SELECT key || '/' || name, cap FROM allowances, heirs;
DELETE FROM allowances WHERE key NOT LIKE '%/%/%';

DROP TABLE heirs;
