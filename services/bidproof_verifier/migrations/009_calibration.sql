-- Whether most agents of a scope err, and how often its leading answers were right where known.
ALTER TABLE trust_fields ADD COLUMN fallibility json NOT NULL DEFAULT '{}';
ALTER TABLE trust_fields ADD COLUMN calibration json NOT NULL DEFAULT '{}';
-- Past their trial, so that results from before the upgrade stand if the work turns out to be hard.
UPDATE trust_fields SET fallibility = '{"calm_tasks": 1001}';

-- What an agent's answer adds to those of the others, and how well that is known.
ALTER TABLE trust_records ADD COLUMN sway double precision NOT NULL DEFAULT 0;
ALTER TABLE trust_records ADD COLUMN sway_precision double precision NOT NULL DEFAULT 0;
