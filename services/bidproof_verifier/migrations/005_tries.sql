-- The owners that have had all their tries at checking this round's result.
ALTER TABLE cases ADD COLUMN exhausted json NOT NULL DEFAULT '[]';
