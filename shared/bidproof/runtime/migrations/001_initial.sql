-- What the runtime keeps in every service's schema.

-- The ledger's registry, and each other service's copy of it.
CREATE TABLE principals (
    name text PRIMARY KEY,
    role text NOT NULL,
    owner text NOT NULL,
    public_key text NOT NULL CONSTRAINT one_name_per_key UNIQUE,
    capabilities json NOT NULL,
    family text,
    pools json NOT NULL,
    revoked boolean NOT NULL
);

-- How many messages went to each other service, and how many of its own have been applied.
CREATE TABLE links (
    peer text PRIMARY KEY,
    sent bigint NOT NULL,
    received bigint NOT NULL
);

-- Messages stay here until their receiver confirms that it has committed them.
CREATE TABLE outbox (
    key text PRIMARY KEY,
    peer text NOT NULL,
    first bigint NOT NULL,
    last bigint NOT NULL CONSTRAINT parcel_is_not_empty CHECK (last >= first),
    packed_at double precision NOT NULL,
    body bytea NOT NULL
);
-- A parcel lives for about a second, which is too short to be worth compressing.
ALTER TABLE outbox ALTER body SET STORAGE EXTERNAL;

-- Messages that made a rule or a write fail.
CREATE TABLE set_aside (
    id text PRIMARY KEY,
    at double precision NOT NULL,
    source text NOT NULL,
    body bytea NOT NULL,
    signature text NOT NULL,
    reason text NOT NULL
);

-- The ledger's tokens, and each other service's copy of them.
CREATE TABLE tokens (
    digest text PRIMARY KEY,
    principal text NOT NULL,
    expires_at double precision NOT NULL,
    once boolean NOT NULL,
    decision text
);
