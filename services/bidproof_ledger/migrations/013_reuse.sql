-- The build of the handler that gave an answer, if its agent said.
ALTER TABLE answers ADD COLUMN build text;

-- What a task takes over from the one that it replaces.
ALTER TABLE tasks ADD COLUMN earlier json;

-- The tasks that stand for the rows of a submission's file, in its order.
CREATE TABLE row_lists (
    submission text NOT NULL,
    page int NOT NULL,
    ids text[] NOT NULL,
    separator text NOT NULL,
    PRIMARY KEY (submission, page)
);
