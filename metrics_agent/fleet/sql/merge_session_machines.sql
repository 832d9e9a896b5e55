CREATE OR REPLACE TEMP TABLE exporters AS
SELECT unnest($machines::VARCHAR[]) AS machine, unnest($names::VARCHAR[]) AS name, generate_subscripts($machines::VARCHAR[], 1) AS place;

-- A session that several machines offer goes to the first of them.
INSERT INTO session_machines
WITH offered AS (
    SELECT runtime, session_id, place, coalesce(machine_id, machine) AS machine_id,
        CASE WHEN machine_id IS NULL THEN name ELSE machine_name END AS machine_name
    FROM incoming JOIN exporters USING (machine) LEFT JOIN passed_on USING (machine, runtime, session_id)
)

SELECT runtime, session_id, machine_id, machine_name
FROM offered
ANTI JOIN session_machines USING (runtime, session_id)
ANTI JOIN local_sessions USING (runtime, session_id)
WHERE machine_id NOT IN (SELECT id FROM machine)
QUALIFY row_number() OVER (PARTITION BY runtime, session_id ORDER BY place) = 1;

UPDATE session_machines SET machine_name = name FROM exporters WHERE machine_id = exporters.machine AND machine_name IS DISTINCT FROM name
