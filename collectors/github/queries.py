"""The GraphQL queries. Each of a pull request's lists pages by itself."""

_PAGE = "pageInfo { hasNextPage endCursor }"
_ACTOR = "author { __typename login }"
_EVENTS = "itemTypes: [READY_FOR_REVIEW_EVENT, CONVERT_TO_DRAFT_EVENT, REVIEW_DISMISSED_EVENT]"
# Name: the size of its first page, its other arguments, and the fields of an item.
LISTS = {
    "reviews": (50, "", f"id state submittedAt {_ACTOR} commit {{ oid }}"),
    "closingIssuesReferences": (10, "", "number createdAt repository { nameWithOwner }"),
    "commits": (30, "", "commit { oid message author { email } }"),
    "timelineItems": (
        30,
        f", {_EVENTS}",
        "__typename ... on ReadyForReviewEvent { createdAt } ... on ConvertToDraftEvent { createdAt } "
        "... on ReviewDismissedEvent { previousReviewState review { id } }",
    ),
}
_CI = "head: commits(last: 1) { nodes { commit { statusCheckRollup { state } } } }"
_ORDER = "orderBy: {field: UPDATED_AT, direction: DESC}"


def _list(name: str, paging: str) -> str:
    _, arguments, fields = LISTS[name]
    return f"{name}({paging}{arguments}) {{ {'totalCount ' * (name == 'commits')}{_PAGE} nodes {{ {fields} }} }}"


def _pulls(operation: str, arguments: str) -> str:
    return f"""query {operation}($owner: String!, $name: String!, $n: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequests(first: $n, after: $after, {arguments}) {{ {_PAGE} nodes {{
    id number title body url state isDraft createdAt updatedAt closedAt mergedAt headRefName baseRefName additions deletions
    {_ACTOR} {_CI} {" ".join(_list(name, f"first: {LISTS[name][0]}") for name in LISTS)}
  }} }} }} }}"""


PULLS = _pulls("Pulls", _ORDER)
DORMANT = _pulls("OldestOpenPulls", "states: [OPEN], orderBy: {field: UPDATED_AT, direction: ASC}")

# A finished CI run does not move a pull request's update time.
OPEN_CI = f"""query OpenPulls($owner: String!, $name: String!, $n: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequests(first: $n, after: $after, states: [OPEN], {_ORDER}) {{ {_PAGE} nodes {{
    number {_CI}
  }} }} }} }}"""

ISSUES = f"""query Issues($owner: String!, $name: String!, $n: Int!, $since: DateTime, $after: String) {{
  repository(owner: $owner, name: $name) {{ issues(first: $n, after: $after, filterBy: {{since: $since}}, {_ORDER}) {{ {_PAGE} nodes {{
    number title state stateReason createdAt updatedAt closedAt labels(first: 30) {{ nodes {{ name }} }}
  }} }} }} }}"""


def more_of(name: str) -> str:
    paging = "first: 100, after: $after"
    return (
        f"query More($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequest {{ {_list(name, paging)} }} }} }}"
    )
