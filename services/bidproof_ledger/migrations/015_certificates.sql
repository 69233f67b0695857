-- A reviewer or a person has said that its result is right.
ALTER TABLE tasks ADD COLUMN is_known boolean NOT NULL DEFAULT false;
ALTER TABLE submissions ADD COLUMN certification json;

-- The rows of an attempt, in their order. They hold hashes, and no content.
CREATE TABLE frozen_rows (
    key text PRIMARY KEY,  -- submission/attempt/page
    rows_json text NOT NULL
);

CREATE TABLE reviews (
    submission text NOT NULL,
    place bigint NOT NULL,
    task text NOT NULL,
    reviewer text NOT NULL,
    input_hash text NOT NULL,
    result_hash text NOT NULL,
    PRIMARY KEY (submission, place)
);
