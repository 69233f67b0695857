-- What a person could pay for earlier rounds' results that the verifier no longer keeps.
ALTER TABLE cases ADD COLUMN dropped_credits bigint NOT NULL DEFAULT 0;
