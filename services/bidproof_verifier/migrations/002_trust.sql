-- What the trust model has learned. Counts are fractions, because they fade.

CREATE TABLE trust_fields (
    capability text PRIMARY KEY,
    labels json NOT NULL,
    pool json NOT NULL,
    tasks double precision NOT NULL,
    novel double precision NOT NULL,
    compared double precision NOT NULL,
    contested double precision NOT NULL,
    later_errors double precision NOT NULL,
    repeated_errors double precision NOT NULL,
    tested double precision NOT NULL,
    misled double precision NOT NULL
);

-- Keyed by the JSON array of capability, owner, agent and version.
CREATE TABLE trust_records (
    key text PRIMARY KEY,
    capability text NOT NULL,
    agent text NOT NULL,
    owner text NOT NULL,
    known_right double precision NOT NULL,
    known_wrong double precision NOT NULL,
    agreed_right double precision NOT NULL,
    agreed_wrong double precision NOT NULL,
    known json NOT NULL,
    agreed json NOT NULL,
    has_been_trusted boolean NOT NULL,
    peers json NOT NULL,
    answers bigint NOT NULL
);
