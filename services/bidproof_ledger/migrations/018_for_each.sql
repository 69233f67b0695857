-- The children of the tasks with `for_each`, each at the place of its item.
CREATE TABLE children (
    child bigint PRIMARY KEY,
    parent bigint NOT NULL,
    place int NOT NULL
);
CREATE INDEX children_in_order ON children (parent, place);

-- Tasks with `for_each` whose children are to be made, joined or cancelled.
CREATE TABLE parents_due (
    number bigint PRIMARY KEY,
    retries boolean NOT NULL
);

ALTER TABLE tasks ADD COLUMN child_count int NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN open_children int NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN child_counts json NOT NULL DEFAULT '{}';
