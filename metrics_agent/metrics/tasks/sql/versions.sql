-- Every stored version of every issue, with what its fields and labels mean. Our own report issues are left out.
CREATE OR REPLACE TEMP TABLE versions AS
WITH classified AS (
    SELECT
        -- The first parser did not know the edges that `bd duplicate` and `bd supersede` leave in place of a reason.
        stored.* REPLACE (
            CASE
                WHEN close_outcome = 'completed' AND coalesce(seen_until, 'infinity') <= coalesce($reparsed_at::TIMESTAMP, 'infinity')
                    AND len(close_prs) = 0 AND list_has_any([edge.type FOR edge IN edges], ['duplicates', 'supersedes'])
                THEN 'dropped' ELSE close_outcome
            END AS close_outcome
        ),
        status NOT IN ('closed', 'pinned') AS is_live,
        status IN ('in_progress', 'hooked') AS is_active,
        NOT (ephemeral OR pinned OR is_template OR status = 'pinned' OR excluded.title IS NOT NULL) AS is_counted,
        is_counted AND issue_type NOT IN (
            'epic', 'agent', 'role', 'rig', 'message', 'gate', 'molecule', 'merge-request', 'event', 'convoy'
        ) AS is_work_item,
        is_counted AND issue_type = 'epic' AS is_epic,
        issue_type = 'gate' AND await_type IS NOT DISTINCT FROM 'human' AS is_human_gate,
        is_live AND (is_human_gate OR (is_work_item OR is_epic) AND (
            status IN ('ready_for_human', 'ready-for-human')
            OR list_has_any(labels, ['waiting:human', 'human', 'ready-for-human', 'ready_for_human'])
        )) AS needs_human,
        list_contains(labels, 'agent:failed') AS is_marked_failed,
        list_has_any(labels, ['security', 'security:critical', 'security:high']) AS is_security,
        list_has_any(labels, ['needs:fixes', 'review:escalated', 'review:adversarial-fail']) AS was_sent_back,
        -- Some agents swap the label and others only add one, so the highest counts.
        coalesce(
            list_max([try_cast(label[18:] AS INTEGER) FOR label IN labels IF starts_with(label, 'review:iteration-')]),
            CASE WHEN list_contains(labels, 'review:approved') THEN 1 END
        ) AS review_iterations,
        [label FOR label IN labels IF list_contains($aliased_labels, label)][1] AS aliased_label,
        [label[7:] FOR label IN labels IF label LIKE 'agent:_%' AND label <> 'agent:failed'][1] AS labelled_agent,
        -- A change of status moves updated_at, so the status has held since then at the latest.
        least(seen_from, updated_at) AS status_held_from,
        CASE WHEN status = 'closed' THEN least(closed_at, status_held_from) ELSE status_held_from END AS status_from
    FROM issue_versions AS stored
    LEFT JOIN excluded_titles AS excluded USING (title)
    WHERE repo = $repo AND NOT is_report
)

-- Each version is first taken to be its issue's only one. link_versions.sql corrects the others.
SELECT
    classified.* EXCLUDE (aliased_label, labelled_agent),
    coalesce(by_assignee.alias, by_label.alias, by_assignee.role, by_agent_label.alias, labelled_agent) AS named_agent,
    coalesce(named_agent, 'unassigned') AS agent,
    NULL::TIMESTAMP AS previous_seen_from,
    false AS previous_needs_human,
    false AS previous_marked_failed,
    is_live AND is_marked_failed AS failed_while_live,
    NULL::TIMESTAMP AS next_status_from,
    NULL::TIMESTAMP AS later_status_from,
    true AS is_last_known
FROM classified
LEFT JOIN agent_names AS by_assignee ON by_assignee.name = assignee
LEFT JOIN agent_names AS by_label ON by_label.name = aliased_label
LEFT JOIN agent_names AS by_agent_label ON by_agent_label.name = labelled_agent
