-- `view` is the decision as it is shown. The other columns repeat what queries look for.
CREATE TABLE decisions (
    id text PRIMARY KEY,
    number bigint NOT NULL CONSTRAINT one_decision_per_number UNIQUE,
    original text NOT NULL,
    entries int NOT NULL,
    requester text,
    task text,
    task_number bigint,
    view json NOT NULL,
    summary json NOT NULL,
    status text NOT NULL,
    created_by text NOT NULL,
    submission text,
    supersedes_id text CONSTRAINT supersedes_another CHECK (supersedes_id <> id),
    thread_id text CONSTRAINT one_decision_per_thread UNIQUE
);
CREATE INDEX decisions_by_status ON decisions (status, number);
CREATE INDEX decisions_by_creator ON decisions (created_by, number);
CREATE INDEX decisions_by_requester ON decisions (requester, number);
CREATE INDEX decisions_by_task ON decisions (task);
CREATE INDEX decisions_by_submission ON decisions (submission, number);
CREATE INDEX decisions_with_a_binding ON decisions (number) WHERE thread_id IS NOT NULL;

CREATE TABLE history (
    decision text NOT NULL,
    number int NOT NULL,
    view json NOT NULL,
    PRIMARY KEY (decision, number)
);

CREATE FUNCTION refuse_to_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the history of a decision is append-only';
END $$;
CREATE TRIGGER history_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON history
    EXECUTE FUNCTION refuse_to_rewrite();

-- The first answer to each write, by the hash of its decision, sender and idempotency key.
CREATE TABLE first_answers (
    key text PRIMARY KEY,
    fingerprint text NOT NULL,
    reply bytea NOT NULL
);

CREATE TABLE messages (
    id text PRIMARY KEY,
    decision text NOT NULL,
    number int NOT NULL,
    status text NOT NULL,
    claim text,
    view json NOT NULL,
    CONSTRAINT one_message_per_place UNIQUE (decision, number)
);
CREATE INDEX messages_unfinished ON messages (id) WHERE status <> 'completed';

CREATE TABLE facts (
    id text PRIMARY KEY,
    decision text NOT NULL,
    number int NOT NULL,
    view json NOT NULL,
    CONSTRAINT one_fact_per_place UNIQUE (decision, number)
);

CREATE TABLE notifications (
    id text PRIMARY KEY,
    number bigint NOT NULL CONSTRAINT one_notification_per_number UNIQUE,
    decision text NOT NULL,
    topic text NOT NULL,
    at double precision NOT NULL,
    snapshot json NOT NULL,
    status text NOT NULL,
    attempts int NOT NULL,
    started_at double precision NOT NULL,
    due_at double precision NOT NULL,
    error text
);
CREATE INDEX notifications_by_status ON notifications (status, number);
CREATE INDEX notifications_by_decision ON notifications (decision, status);

CREATE TABLE webhooks (
    name text PRIMARY KEY,
    url text NOT NULL,
    secret text NOT NULL
);
