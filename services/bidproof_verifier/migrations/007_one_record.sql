-- The auctioneer now keeps the only record of accepted and rejected results. No service may write
-- another's schema, so each row goes to it as a message.
INSERT INTO outbox (key, peer, first, last, packed_at, body)
SELECT 'auctioneer:' || number, 'auctioneer', number, number, extract(epoch FROM now()),
    convert_to('ResultsSoFar ' || json_build_object(
        'key', key, 'accepted', accepted, 'rejected', rejected,
        'lately_accepted', lately_accepted, 'lately_rejected', lately_rejected
    ), 'UTF8')
FROM (
    SELECT *, coalesce((SELECT sent FROM links WHERE peer = 'auctioneer'), 0)
        + row_number() OVER (ORDER BY key) AS number
    FROM reputations
) numbered;

INSERT INTO links (peer, sent, received)
SELECT peer, max(last), 0 FROM outbox WHERE peer = 'auctioneer' GROUP BY peer
ON CONFLICT (peer) DO UPDATE SET sent = excluded.sent;

DROP TABLE reputations;
