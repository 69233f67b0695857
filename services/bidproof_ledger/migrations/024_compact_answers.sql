-- Who the registry said an answer's author was.
CREATE TABLE signers (
    number integer PRIMARY KEY,
    deployment text NOT NULL, -- empty where the answers' bodies are all stored whole
    public_key text NOT NULL,
    agent text NOT NULL,
    owner text NOT NULL,
    family text
);

INSERT INTO signers
SELECT row_number() OVER (), '', * FROM (SELECT DISTINCT public_key, agent, owner, family FROM answers) _;

-- Most bodies begin with the same fields in the same spelling, which only repeat what the ledger
-- knows. Of such a body only `auction` and what follows those fields is stored.
CREATE TABLE stored_answers (
    task bigint NOT NULL,
    price bigint NOT NULL,
    place integer NOT NULL,
    revision integer NOT NULL,
    round integer NOT NULL,
    signer integer NOT NULL,
    work text NOT NULL,
    kind text NOT NULL,
    version text NOT NULL,
    build text,
    result_hash bytea NOT NULL,
    files json NOT NULL,
    auction text, -- null if `rest` is the whole body
    rest bytea NOT NULL,
    signature text NOT NULL,
    PRIMARY KEY (task, place)
);

INSERT INTO stored_answers
SELECT task, price, place, revision, round, number, work, kind, version, build,
    decode(result_hash, 'hex'), files, NULL, body, signature
FROM answers JOIN signers USING (public_key, agent, owner)
WHERE answers.family IS NOT DISTINCT FROM signers.family;

DROP TABLE answers;

-- Each answer with its body exactly as it was signed. `rules.tasks.answers` spells the same fields.
CREATE VIEW answers AS
SELECT task, work, place, public_key, kind, revision, agent, owner, family, version, build, round,
    price, encode(result_hash, 'hex') AS result_hash, files, signature,
    CASE WHEN auction IS NULL THEN rest ELSE (
        SELECT convert_to(
            '{"kind":"' || kind || '","deployment":"' || deployment || '","requester":"' || requester
            || '","task":"' || id || '","round":' || round || ',"agent":"' || agent
            || '","auction":"' || auction || '","work":"' || work || '","input_hash":"' || input_hash
            || '",', 'UTF8'
        ) || rest FROM specs WHERE specs.number = task
    ) END AS body
FROM stored_answers LEFT JOIN signers ON signers.number = signer;

CREATE OR REPLACE FUNCTION rewrite_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE specs SET input_json = NEW.input_json, terms_json = NEW.terms_json
    WHERE number = NEW.task;
    IF NEW.erases THEN
        DELETE FROM stored_answers WHERE task = NEW.task;
        DELETE FROM attachments WHERE task = NEW.task;
    END IF;
    RETURN NULL;
END
$$;
