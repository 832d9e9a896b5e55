-- A task that was closed and reopened inside one window was not finished in it.
CREATE OR REPLACE TEMP MACRO closures_in(window_start, window_end) AS TABLE
FROM closures
WHERE closed_at >= window_start AND closed_at < window_end AND (reopened_by IS NULL OR reopened_by >= window_end)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY closed_at DESC) = 1;

CREATE OR REPLACE TEMP MACRO failures_in(window_start, window_end) AS TABLE
FROM failures
WHERE failed_at >= window_start AND failed_at < window_end
QUALIFY row_number() OVER (PARTITION BY id, agent ORDER BY failed_at DESC) = 1;
