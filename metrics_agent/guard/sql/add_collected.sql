-- One of the warehouse's calls: its key, session, thread, time and dollars.
INSERT INTO calls (key, session, thread, at, collected_usd, usd) VALUES (?, ?, ?, ?, ?, 0)
ON CONFLICT DO UPDATE SET collected_usd = excluded.collected_usd WHERE collected_usd <> excluded.collected_usd
