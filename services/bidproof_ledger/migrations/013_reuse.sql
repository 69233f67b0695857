-- The build of the handler that gave an answer, if its agent said.
ALTER TABLE answers ADD COLUMN build text;

-- What a task takes over from the one that it replaces.
ALTER TABLE tasks ADD COLUMN earlier json;
-- Its row has another task now, or is gone, so its submission does not count it.
ALTER TABLE tasks ADD COLUMN superseded boolean NOT NULL DEFAULT false;

-- The tasks that stand for the rows of a submission's file, in its order.
CREATE TABLE row_lists (
    submission text NOT NULL,
    page int NOT NULL,
    ids text[] NOT NULL,
    layout json NOT NULL,
    size int NOT NULL,
    PRIMARY KEY (submission, page)
);

-- They count toward their requester's quota of files.
CREATE FUNCTION count_row_list() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO upload_totals VALUES (
        split_part(coalesce(NEW.submission, OLD.submission), '/', 1),
        coalesce(NEW.size, 0) - coalesce(OLD.size, 0)
    ) ON CONFLICT (principal) DO UPDATE SET size = upload_totals.size + excluded.size;
    RETURN NULL;
END $$;

CREATE TRIGGER count_row_list AFTER INSERT OR UPDATE OR DELETE ON row_lists
    FOR EACH ROW EXECUTE FUNCTION count_row_list();

-- 0.1.0 made a row's id of all its terms and agents, or of its place in an upload. Such a task is
-- found by its input, and by how many rows with that input came before it.
CREATE TABLE older_rows (
    requester text NOT NULL,
    content text NOT NULL,
    number bigint NOT NULL,
    PRIMARY KEY (requester, content, number)
);
INSERT INTO older_rows
SELECT requester, capability || '/' || input_hash || '/' || row_number() OVER (
    PARTITION BY requester, submission, capability, input_hash ORDER BY number
), number
FROM specs
WHERE submission IS NOT NULL AND (
    length(id) = 20 OR substr(id, 21, 1) = '-'
    OR substr(id, 1, length(submission) + 1) = submission || '-'
);
