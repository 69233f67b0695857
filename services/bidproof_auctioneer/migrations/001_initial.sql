-- Working state only. The ledger keeps the history.

-- Tasks that wait for an agent, or are being run by one.
CREATE TABLE auctions (
    number bigint PRIMARY KEY,
    "order" json NOT NULL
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

-- Results that were delivered and are not yet accepted or rejected.
CREATE TABLE unverified (
    number bigint PRIMARY KEY,
    agent text NOT NULL,
    owner text NOT NULL,
    capability text NOT NULL,
    requester text NOT NULL
);

-- Keyed `owner/capability`.
CREATE TABLE allowances (
    key text PRIMARY KEY,
    cap int NOT NULL CONSTRAINT cap_is_positive CHECK (cap > 0)
);

-- Keyed `agent/capability`. The first four values are a copy of the verifier's.
CREATE TABLE records (
    key text PRIMARY KEY,
    accepted bigint NOT NULL,
    rejected bigint NOT NULL,
    chance double precision NOT NULL,
    reliability json,
    failed bigint NOT NULL,
    lately_delivered double precision NOT NULL,
    lately_failed double precision NOT NULL,
    streak int NOT NULL,
    trials int NOT NULL,
    trial_at double precision NOT NULL
);

-- Reliability over time, keyed like `records`.
CREATE TABLE trends (
    key text PRIMARY KEY,
    points json NOT NULL
);
