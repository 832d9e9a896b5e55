-- Gives each report 1,024 rows, of which the first has its body. `archive.py` says why.
CREATE TABLE report_rows (
    repo VARCHAR NOT NULL,
    period VARCHAR NOT NULL,
    period_key VARCHAR NOT NULL,
    instant TIMESTAMP NOT NULL,
    origin VARCHAR NOT NULL,  -- live or backfill
    is_padding BOOLEAN NOT NULL,
    body VARCHAR USING COMPRESSION zstd
);

INSERT INTO report_rows
SELECT repo, period, period_key, instant, origin, place > 0, CASE WHEN place = 0 THEN body END
FROM (SELECT *, unnest(range(1024)) AS place FROM reports);

DROP TABLE reports;

CREATE VIEW reports AS
SELECT repo, period, period_key, instant, origin, body FROM report_rows WHERE NOT is_padding;
