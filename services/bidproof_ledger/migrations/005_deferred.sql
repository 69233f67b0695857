-- What a person decided, until the budget of the task's submission can pay for it.
CREATE TABLE deferred (
    number bigint PRIMARY KEY,
    submission text NOT NULL,
    credits bigint NOT NULL,
    decided json NOT NULL
);
