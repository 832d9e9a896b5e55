-- A session's rows come whole from one machine: the one that knows most. One that was read here keeps its own.
CREATE OR REPLACE TEMP TABLE wanted AS
SELECT * EXCLUDE (machine)
FROM offered
SEMI JOIN (
    SELECT runtime, session_id, arg_max(machine, (known_rows, machine)) AS machine
    FROM (SELECT runtime, session_id, machine, count({known}) AS known_rows FROM offered GROUP BY runtime, session_id, machine)
    ANTI JOIN local_sessions USING (runtime, session_id)
    GROUP BY runtime, session_id
) USING (runtime, session_id, machine);

-- Only sessions that differ are written, or each merge would grow the file.
CREATE OR REPLACE TEMP TABLE changed AS
WITH stored AS (FROM {table} SEMI JOIN wanted USING (runtime, session_id))
SELECT DISTINCT runtime, session_id FROM ((FROM wanted EXCEPT FROM stored) UNION ALL (FROM stored EXCEPT FROM wanted));

DELETE FROM {table} WHERE (runtime, session_id) IN (FROM changed);

INSERT INTO {table} FROM wanted SEMI JOIN changed USING (runtime, session_id)
