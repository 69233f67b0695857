-- Working state, and reputation. The ledger keeps the history.

-- Each task's latest result. A rejected one stays until the task's next round or its end.
CREATE TABLE cases (
    number bigint PRIMARY KEY,
    "order" json NOT NULL,
    executor text NOT NULL,
    is_open boolean NOT NULL,
    failures json NOT NULL,
    seen json NOT NULL,
    expected json,
    is_recheck boolean NOT NULL,
    is_audited boolean NOT NULL,
    reported json NOT NULL,
    learned json NOT NULL,
    credits bigint,
    runs_left bigint,
    awaits_funds boolean NOT NULL
);

-- Keyed `task/owner`: an owner has one answer per task, across all rounds.
-- Its review of the latest result is keyed `task/owner/review`.
CREATE TABLE answers (
    key text PRIMARY KEY,
    task bigint NOT NULL,
    answer json NOT NULL
);

CREATE TABLE leases (
    work text PRIMARY KEY,
    task bigint NOT NULL,
    auction text NOT NULL,
    agent text NOT NULL,
    owner text NOT NULL,
    process text NOT NULL,
    capability text NOT NULL,
    version text NOT NULL,
    method text NOT NULL,
    price bigint NOT NULL CONSTRAINT price_is_not_negative CHECK (price >= 0),
    timeout double precision NOT NULL,
    granted_at double precision NOT NULL
);

-- Keyed `agent/capability`.
CREATE TABLE reputations (
    key text PRIMARY KEY,
    agent text NOT NULL,
    capability text NOT NULL,
    accepted bigint NOT NULL,
    rejected bigint NOT NULL,
    lately_accepted double precision NOT NULL,
    lately_rejected double precision NOT NULL
);

-- Agents that have offered and not taken leave, so that a new replica knows whom to expect.
CREATE TABLE attendees (
    agent text PRIMARY KEY,
    capabilities json NOT NULL
);
