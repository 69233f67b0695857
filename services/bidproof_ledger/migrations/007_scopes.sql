-- An agent is caught by one requester's tasks, and only that requester's are checked again.
-- Each key gains the requester after `agent/capability`.
UPDATE reliance SET key = substr(key, 1, length(key) - 19)
    || (SELECT requester FROM specs WHERE number = task) || substr(key, length(key) - 19);

INSERT INTO suspicions SELECT key || '/' || requester, before, "left" FROM suspicions, usage;
DELETE FROM suspicions WHERE key NOT LIKE '%/%/%';
