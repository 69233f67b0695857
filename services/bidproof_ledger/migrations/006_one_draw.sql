-- The verifiers whose answer could pass, once cheaper bidders have had their rounds.
ALTER TABLE tasks ADD COLUMN favoured json NOT NULL DEFAULT '[]';
