-- A requester has only so many lanes. Its other tasks wait in the backlog `overflow/<requester>`.
ALTER TABLE tasks ADD COLUMN overflows boolean NOT NULL DEFAULT false;
ALTER TABLE usage ADD COLUMN overflow bigint NOT NULL DEFAULT 0;

-- The bytes of each principal's uploads, so that a new one need not add them all up.
CREATE TABLE upload_totals (
    principal text PRIMARY KEY,
    size bigint NOT NULL
);
INSERT INTO upload_totals SELECT principal, sum(size) FROM uploads GROUP BY principal;

CREATE FUNCTION count_upload() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO upload_totals
    VALUES (coalesce(NEW.principal, OLD.principal), coalesce(NEW.size, -OLD.size))
    ON CONFLICT (principal) DO UPDATE SET size = upload_totals.size + excluded.size;
    RETURN NULL;
END $$;

CREATE TRIGGER count_upload AFTER INSERT OR DELETE ON uploads
    FOR EACH ROW EXECUTE FUNCTION count_upload();
