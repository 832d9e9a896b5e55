-- Each name that these agents have in the data.
CREATE OR REPLACE TEMP TABLE agent_members AS
SELECT unnest($owners::VARCHAR[]) AS owner, unnest($kinds::VARCHAR[]) AS kind, unnest($names::VARCHAR[]) AS name;

-- Reports count a task for one agent, usually its assignee. It is also the work of any other agent that it names.
CREATE OR REPLACE TEMP TABLE shared_tasks AS
WITH holders AS (
    SELECT id, agent, 'assignee' AS kind, assignee AS name FROM versions
    UNION ALL
    SELECT id, agent, 'label', CASE WHEN list_contains($aliased_labels::VARCHAR[], label) THEN label ELSE label[7:] END
    FROM (SELECT id, agent, unnest(labels) AS label FROM versions)
    WHERE list_contains($aliased_labels::VARCHAR[], label) OR label LIKE 'agent:_%' AND label <> 'agent:failed'
)

SELECT DISTINCT owner, id FROM holders JOIN agent_members USING (kind, name) WHERE agent <> owner
