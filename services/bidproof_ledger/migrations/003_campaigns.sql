-- Named `requester/id`. The last three columns are the head of its evidence registry.
CREATE TABLE campaigns (
    name text COLLATE "C" PRIMARY KEY,
    requester text NOT NULL,
    plan json NOT NULL,
    digest bytea NOT NULL,
    count bigint NOT NULL,
    cutoff bigint
);

-- The requester of each campaign, and the agents of its lanes.
CREATE TABLE campaign_members (
    principal text NOT NULL,
    campaign text COLLATE "C" NOT NULL,
    PRIMARY KEY (principal, campaign)
);

-- Each is a turn while it is final, so a new revision supersedes the turn with no write here.
CREATE TABLE campaign_tasks (
    campaign text COLLATE "C" NOT NULL,
    task bigint NOT NULL,
    lane text NOT NULL,
    round int NOT NULL,
    named_agent text,
    PRIMARY KEY (campaign, task)
);

-- What each answer to such a task would add to a report. Only an accepted one's is ever read.
CREATE TABLE findings (
    task bigint NOT NULL,
    work text NOT NULL,
    findings json NOT NULL,
    left_out json NOT NULL,
    PRIMARY KEY (task, work)
);

-- Self-reported turns, keyed `requester/campaign/agent/id`.
CREATE TABLE own_turns (
    key text PRIMARY KEY,
    campaign text COLLATE "C" NOT NULL,
    agent text NOT NULL,
    turn json NOT NULL,
    after_task bigint NOT NULL,
    number bigint NOT NULL
);
CREATE INDEX own_turns_by_campaign ON own_turns (campaign);

-- Committed evidence, byte for byte as it was signed. `place` counts from 1 in commit order.
CREATE TABLE observations (
    campaign text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    place bigint NOT NULL,
    event_index bigint NOT NULL CONSTRAINT event_index_is_counted CHECK (event_index >= 0),
    body bytea NOT NULL,
    signature text NOT NULL,
    public_key text NOT NULL,
    measures json,
    CONSTRAINT one_observation_per_source PRIMARY KEY (campaign, source)
);
CREATE INDEX observations_with_measures ON observations (campaign, event_index, source)
WHERE measures IS NOT NULL;

CREATE TABLE open_preparations (
    hash text PRIMARY KEY,
    campaign text NOT NULL,
    prepared_by text NOT NULL,
    request_id text,
    observation_count int NOT NULL,
    expires_at double precision NOT NULL
);

-- What each open preparation would append.
CREATE TABLE drafts (
    hash text PRIMARY KEY,
    preparation json NOT NULL
);

-- What became of the others, so that a repeated commit gets the same reply.
CREATE TABLE closed_preparations (
    hash text PRIMARY KEY,
    campaign text NOT NULL,
    fate text NOT NULL CONSTRAINT fate_is_known CHECK (fate IN (
        'committed', 'aborted', 'expired', 'overtaken'
    )),
    snapshot json,
    CONSTRAINT committed_has_a_snapshot CHECK ((fate = 'committed') = (snapshot IS NOT NULL))
);
