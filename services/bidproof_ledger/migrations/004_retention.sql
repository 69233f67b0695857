-- The files that each task's input and answers name. A file goes once no task names it.
CREATE TABLE attachments (
    task bigint NOT NULL,
    sha256 text NOT NULL
);
CREATE INDEX attachments_by_task ON attachments (task);
CREATE INDEX attachments_by_file ON attachments (sha256);
CREATE INDEX uploads_by_file ON uploads (sha256);

-- A row here erases its task's payloads, in the transaction that marks the task as pruned.
CREATE TABLE pruned (
    task bigint PRIMARY KEY
);

CREATE FUNCTION erase_payloads() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE specs SET input_json = 'null' WHERE number = NEW.task;
    DELETE FROM answers WHERE task = NEW.task;
    DELETE FROM attachments WHERE task = NEW.task;
    -- These may quote a payload.
    UPDATE events SET detail = '{}' WHERE task = NEW.task;
    RETURN NULL;
END $$;

CREATE TRIGGER erase_payloads AFTER INSERT ON pruned FOR EACH ROW EXECUTE FUNCTION erase_payloads();
