-- The revisions up to this one have lost their answers. A task that is submitted again goes on.
ALTER TABLE tasks ADD COLUMN pruned_revision int NOT NULL DEFAULT 0;
UPDATE tasks SET pruned_revision = revision WHERE pruned;

DROP TABLE pruned;
DROP FUNCTION erase_payloads;

-- A row here is never kept. It changes what a requester wrote, in the transaction that marks the
-- task as pruned or as submitted again.
CREATE TABLE rewrites (
    task bigint NOT NULL,
    input_json bytea NOT NULL,
    terms_json text NOT NULL,
    erases boolean NOT NULL
);

CREATE FUNCTION rewrite_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE specs SET input_json = NEW.input_json, terms_json = NEW.terms_json
    WHERE number = NEW.task;
    IF NEW.erases THEN
        DELETE FROM answers WHERE task = NEW.task;
        DELETE FROM attachments WHERE task = NEW.task;
        -- These may quote a payload.
        UPDATE events SET detail = '{}' WHERE task = NEW.task;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER rewrite_task BEFORE INSERT ON rewrites FOR EACH ROW EXECUTE FUNCTION rewrite_task();
