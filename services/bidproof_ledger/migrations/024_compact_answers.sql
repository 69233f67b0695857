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
    version text NOT NULL, -- empty if it is the same as `build`
    build text,
    result_hash bytea NOT NULL,
    files json NOT NULL,
    auction bytea, -- null if `rest` is the whole body
    rest bytea NOT NULL,
    signature bytea NOT NULL, -- its 64 bytes or, unless it is in plain base64, its text
    PRIMARY KEY (task, place)
);

INSERT INTO stored_answers
SELECT task, price, place, revision, round, number, work, kind, version, build,
    decode(result_hash, 'hex'), files, NULL, body, convert_to(signature, 'UTF8')
FROM answers JOIN signers USING (public_key, agent, owner)
WHERE answers.family IS NOT DISTINCT FROM signers.family;

DROP TABLE answers;

-- Each answer with its body exactly as it was signed. `answer_rows.py` has the other half.
CREATE VIEW answers AS
SELECT task, work, place, public_key, kind, revision, agent, owner, family, build, round, price, files,
    coalesce(nullif(version, ''), build, '') AS version, encode(result_hash, 'hex') AS result_hash,
    CASE WHEN length(signature) = 64 THEN replace(encode(signature, 'base64'), chr(10), '')
        ELSE convert_from(signature, 'UTF8') END AS signature,
    CASE WHEN auction IS NULL THEN rest ELSE (
        SELECT convert_to(
            '{"kind":"' || kind || '","deployment":"' || deployment || '","requester":"' || requester
            || '","task":"' || id || '","round":' || round || ',"agent":"' || agent
            || '","auction":"' || encode(auction, 'hex') || '","work":"' || work
            || '","input_hash":"' || input_hash || '",', 'UTF8'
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
