-- Where one task stands.
WITH children AS (
    SELECT count(*) AS children, count(closed_at) AS children_done
    FROM ledger_tasks WHERE list_contains(parents, $id) AND is_work AND ending IS DISTINCT FROM 'deleted'
    HAVING count(*) > 0
)
SELECT
    id, title, is_epic, status, agent, task_outcome AS outcome, children.children, children_done,
    ending IS NOT DISTINCT FROM 'completed' AND task_outcome <> 'shipped' AS is_closed_unlanded,
    (SELECT count(DISTINCT session) FROM entries) AS session_count
FROM ledger_tasks JOIN task_outcomes ON task_id = id LEFT JOIN children ON true
WHERE id = $id
