-- The chance is now worked out here, from counts that the verifier hands over as it is upgraded.
ALTER TABLE records ADD COLUMN lately_accepted double precision NOT NULL DEFAULT 0;
ALTER TABLE records ADD COLUMN lately_rejected double precision NOT NULL DEFAULT 0;
ALTER TABLE records DROP COLUMN chance;
