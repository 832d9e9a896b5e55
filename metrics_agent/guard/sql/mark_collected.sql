-- A call is in the warehouse if a collection has read its thread that far.
UPDATE calls SET collected_usd = usd
WHERE usd > collected_usd AND at <= (SELECT until + 1e-4 FROM collected WHERE collected.thread = calls.thread)
