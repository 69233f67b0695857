-- The bid of an agent that runs a task beside a late one.
ALTER TABLE tasks ADD COLUMN spare_bid json;

-- How many agents' processes went down while they held it.
ALTER TABLE tasks ADD COLUMN crashes int NOT NULL DEFAULT 0;
