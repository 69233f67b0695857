-- A reply repeats its decision, so it is erased with it.
ALTER TABLE first_answers ADD COLUMN decision text;
UPDATE first_answers
SET decision = substring(convert_from(reply, 'UTF8') FROM '"id":"(dispute-[0-9]+-[0-9]+)"');
CREATE INDEX first_answers_by_decision ON first_answers (decision);

-- A row here is never kept. It erases all that was said about the dispute of a pruned task.
CREATE TABLE erasures (
    decision text PRIMARY KEY
);

CREATE FUNCTION erase_dispute() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM history WHERE decision = NEW.decision;
    DELETE FROM first_answers WHERE decision = NEW.decision;
    DELETE FROM messages WHERE decision = NEW.decision;
    DELETE FROM facts WHERE decision = NEW.decision;
    DELETE FROM notifications WHERE decision = NEW.decision;
    DELETE FROM erasures WHERE decision = NEW.decision;
    RETURN NULL;
END $$;

CREATE TRIGGER erase_dispute AFTER INSERT ON erasures FOR EACH ROW EXECUTE FUNCTION erase_dispute();

CREATE OR REPLACE FUNCTION refuse_to_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' AND pg_trigger_depth() > 1 THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'the history of a decision is append-only';
END $$;
