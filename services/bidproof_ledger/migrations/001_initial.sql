-- What a requester wrote. It never changes, so a change of status does not copy it.
CREATE TABLE specs (
    number bigint PRIMARY KEY,
    requester text NOT NULL,
    id text COLLATE "C" NOT NULL,
    capability text NOT NULL,
    submission text,
    fingerprint text NOT NULL,
    -- JSON as text and bytes: jsonb would refuse \u0000 and rewrite numbers.
    terms_json text NOT NULL,
    input_json bytea NOT NULL,
    input_hash text NOT NULL,
    -- Hides its content in the log's hashes.
    salt text NOT NULL,
    CONSTRAINT one_task_per_id UNIQUE (id, requester)
);
CREATE INDEX specs_by_submission ON specs (submission, number) WHERE submission IS NOT NULL;

-- Where each task stands.
CREATE TABLE tasks (
    number bigint PRIMARY KEY,
    status text NOT NULL CONSTRAINT status_is_known CHECK (status IN (
        'blocked', 'pending', 'running', 'verifying', 'disputed', 'accepted', 'failed', 'cancelled'
    )),
    in_market boolean NOT NULL,
    revision int NOT NULL,
    round int NOT NULL,
    attempt int NOT NULL,
    unmet_needs int NOT NULL CONSTRAINT needs_are_counted CHECK (unmet_needs >= 0),
    needs_bytes bigint NOT NULL,
    has_dependants boolean NOT NULL,
    barred json NOT NULL,
    shunned json NOT NULL,
    consulted json NOT NULL,
    feedback json NOT NULL,
    is_early boolean NOT NULL,
    reserved_credits bigint NOT NULL,
    reserved_runs int NOT NULL,
    wanted json,
    agent text,
    owner text,
    work text,
    price bigint NOT NULL,
    result_hash text,
    output_bytes int NOT NULL,
    answers_bytes bigint NOT NULL,
    answers_from int NOT NULL,
    answers_count int NOT NULL,
    answers_hash text NOT NULL,
    bid json,
    earned json NOT NULL,
    verifiers json NOT NULL,
    contested boolean NOT NULL,
    basis text,
    confidence double precision,
    auditing boolean NOT NULL,
    flagged boolean NOT NULL,
    pruned boolean NOT NULL,
    was_disputed boolean NOT NULL,
    paid json NOT NULL,
    cost bigint NOT NULL,
    error json,
    -- The size of the log right after its acceptance: the state that its baseline names.
    baseline_at bigint,
    CONSTRAINT accepted_has_a_basis CHECK ((status = 'accepted') = (basis IS NOT NULL))
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX tasks_not_accepted ON tasks (status, number) WHERE status <> 'accepted';
CREATE INDEX tasks_in_audit ON tasks (number) WHERE auditing;

-- Each result and verdict, byte for byte as it was signed.
CREATE TABLE answers (
    task bigint NOT NULL,
    work text NOT NULL,
    place int NOT NULL,
    public_key text NOT NULL,
    kind text NOT NULL,
    revision int NOT NULL,
    agent text NOT NULL,
    owner text NOT NULL,
    family text,
    version text NOT NULL,
    round int NOT NULL,
    price bigint NOT NULL,
    result_hash text NOT NULL,
    files json NOT NULL,
    body bytea NOT NULL,
    signature text NOT NULL,
    PRIMARY KEY (task, work)
);

-- Each task's history, and each requester's stream. One writer numbers them, in commit order.
CREATE TABLE events (
    cursor bigint PRIMARY KEY,
    at timestamptz NOT NULL,
    task bigint NOT NULL,
    requester text NOT NULL,
    type text NOT NULL,
    status text NOT NULL,
    revision int NOT NULL,
    round int NOT NULL,
    detail json NOT NULL
);
CREATE INDEX events_by_task ON events (task);
CREATE INDEX events_by_requester ON events (requester, cursor);

CREATE TABLE needs (
    dependant bigint NOT NULL,
    place int NOT NULL,
    need bigint NOT NULL,
    PRIMARY KEY (dependant, place)
);
CREATE INDEX needs_by_need ON needs (need, dependant);

-- The needs that are still open, keyed `need/dependant`.
CREATE TABLE waits (
    key text PRIMARY KEY,
    need bigint NOT NULL,
    dependant bigint NOT NULL,
    revision int NOT NULL
);
CREATE INDEX waits_by_need ON waits (need);

-- Tasks that have ended, and whose dependants have not all been told.
CREATE TABLE ended (
    number bigint PRIMARY KEY
);

-- Tasks that the same agents could run and verify share a lane, and its window in the market.
CREATE TABLE lanes (
    key text PRIMARY KEY,
    submission text NOT NULL,
    round_credits bigint NOT NULL,
    round_runs int NOT NULL,
    in_market int NOT NULL CONSTRAINT market_is_counted CHECK (in_market >= 0),
    backlog bigint NOT NULL CONSTRAINT backlog_is_counted CHECK (backlog >= 0)
);

CREATE TABLE backlog (
    number bigint PRIMARY KEY,
    lane text NOT NULL,
    priority int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX backlog_in_order ON backlog (lane, priority DESC, number);

CREATE TABLE deadlines (
    number bigint PRIMARY KEY,
    at double precision NOT NULL
);
CREATE INDEX deadlines_in_order ON deadlines (at);

-- Keyed `requester/submission`. Tasks outside any submission count under the empty name.
CREATE TABLE submissions (
    key text PRIMARY KEY,
    requester text NOT NULL,
    name text NOT NULL,
    counts json NOT NULL,
    limits json NOT NULL,
    paused text,
    size bigint NOT NULL,
    early_failures int NOT NULL,
    spent bigint NOT NULL,
    runs bigint NOT NULL,
    tokens bigint NOT NULL,
    reserved_credits bigint NOT NULL CONSTRAINT credits_are_counted CHECK (reserved_credits >= 0),
    reserved_runs bigint NOT NULL CONSTRAINT runs_are_counted CHECK (reserved_runs >= 0),
    audits bigint NOT NULL,
    rounds_open int NOT NULL,
    rounds_done bigint NOT NULL,
    agents json NOT NULL
);
CREATE INDEX submissions_by_name ON submissions (requester, name);

-- A cancel or retry that is working through a submission's tasks.
CREATE TABLE sweeps (
    key text PRIMARY KEY,
    action text NOT NULL,
    statuses json NOT NULL,
    after bigint NOT NULL,
    until bigint NOT NULL
);

-- The results accepted under `confidence` that rest on each agent, keyed `agent/capability/task`.
CREATE TABLE reliance (
    key text COLLATE "C" PRIMARY KEY,
    task bigint NOT NULL
);

-- Agents that were caught, keyed `agent/capability`, whose results are still being looked up.
CREATE TABLE suspicions (
    key text PRIMARY KEY,
    before bigint NOT NULL,
    "left" int NOT NULL
);

-- Tasks that were corrected or flagged, and whose dependants have not all been told.
CREATE TABLE corrections (
    number bigint PRIMARY KEY,
    changed boolean NOT NULL,
    after bigint NOT NULL
);

-- Owners that were given a result as a need, and so can never check it again.
CREATE TABLE exposures (
    task bigint NOT NULL,
    owner text NOT NULL,
    PRIMARY KEY (task, owner)
);

CREATE TABLE accounts (
    name text PRIMARY KEY,
    owner text NOT NULL,
    balance bigint NOT NULL
);

-- Double entry: each row is taken from one account and given to another.
CREATE TABLE transfers (
    task bigint NOT NULL,
    revision int NOT NULL,
    work text NOT NULL,
    payer text NOT NULL,
    payee text NOT NULL,
    amount bigint NOT NULL CONSTRAINT amount_is_positive CHECK (amount > 0),
    CONSTRAINT paid_once PRIMARY KEY (task, revision, work, payer)
);

-- Each content once. `blob` names its chunks.
CREATE TABLE files (
    sha256 text PRIMARY KEY,
    blob uuid NOT NULL
);

CREATE TABLE chunks (
    blob uuid NOT NULL,
    start bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (blob, start)
);
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;

-- A principal may attach only what it has sent in full: knowing a hash must not be enough.
CREATE TABLE uploads (
    principal text NOT NULL,
    sha256 text NOT NULL,
    size bigint NOT NULL,
    blob uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    received bigint NOT NULL DEFAULT 0,
    complete boolean NOT NULL DEFAULT false,
    touched_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (principal, sha256, size)
);
CREATE INDEX uploads_unfinished ON uploads (touched_at) WHERE NOT complete;

CREATE TABLE notices (
    number bigint PRIMARY KEY,
    owner text NOT NULL,
    at timestamptz NOT NULL,
    agent text NOT NULL,
    requester text NOT NULL,
    task text NOT NULL,
    parent text,
    objective text
);
CREATE INDEX notices_by_owner ON notices (owner, number);

-- What happened to each requester's tasks, by the minute. Each start of the ledger has its own rows.
CREATE TABLE activity (
    key text PRIMARY KEY,
    requester text NOT NULL,
    minute bigint NOT NULL,
    counts json NOT NULL
);
CREATE INDEX activity_by_minute ON activity (minute);

-- What each requester has in the ledger, for its limits.
CREATE TABLE usage (
    requester text PRIMARY KEY,
    open_tasks bigint NOT NULL,
    stored_bytes bigint NOT NULL
);

CREATE TABLE counters (
    name text PRIMARY KEY,
    value bigint NOT NULL
);
