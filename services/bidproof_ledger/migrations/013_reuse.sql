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
    PRIMARY KEY (submission, page)
);
