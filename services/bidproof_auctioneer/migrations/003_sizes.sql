-- The size of the result, which the ledger and the verifier hold until it is checked.
ALTER TABLE unverified ADD COLUMN size int NOT NULL DEFAULT 0;
