INSERT INTO session_machines
WITH offered AS (
    SELECT DISTINCT runtime, session_id, coalesce(machine_id, $machine) AS machine_id,
        CASE WHEN machine_id IS NULL THEN $name ELSE machine_name END AS machine_name
    FROM incoming LEFT JOIN passed_on USING (runtime, session_id)
)

FROM offered
ANTI JOIN session_machines USING (runtime, session_id)
ANTI JOIN local_sessions USING (runtime, session_id)
WHERE machine_id NOT IN (SELECT id FROM machine);

UPDATE session_machines SET machine_name = $name WHERE machine_id = $machine AND machine_name IS DISTINCT FROM $name
