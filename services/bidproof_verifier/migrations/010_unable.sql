-- The agents that said they can never review this round's result.
ALTER TABLE cases ADD COLUMN unable_reviewers json NOT NULL DEFAULT '[]';
