-- 0.1.0 left a task disputed if its agents missed its known answer. The ledger now delivers that.
-- It passes over a task whose terms have the word elsewhere, as in a schema.
INSERT INTO deferred
SELECT number, requester || '/' || coalesce(submission, ''), 0, json_build_object(
    'number', number, 'revision', revision, 'decision', '', 'by', requester, 'choice', 'known'
) FROM tasks JOIN specs USING (number)
WHERE status = 'disputed' AND terms_json LIKE '%"expected":%'
ON CONFLICT DO NOTHING;
