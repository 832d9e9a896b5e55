"""Whether a commit landed, for each habit of rewriting and merging, made with real git."""

import pytest

from metrics_agent.commits import subjects
from tests.commits.conftest import code
from tests.support.telemetry import assistant, result


def landings(found, *shas):
    return [(found[sha]["landed_by"], found[sha]["landed_as"]) for sha in shas]


def test_a_merge_lands_its_commits_when_it_is_made(repo):
    repo.branch("cart")
    merged = repo.commit("cart")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "cart", "-m", "Merge pull request #7 from acme/cart")
    merge, merged_at = repo.head(), repo.time
    repo.branch("tax")
    first, last = repo.commit("tax"), repo.commit("rates")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "tax")
    found = repo.outcomes()
    columns = ("landed_as", "landed_at", "pr_number", "branch")
    assert [tuple(found[sha][name] for name in columns) for sha in (merged, first, last)] == [
        (merge, merged_at, 7, "cart"),
        (first, repo.time, None, "tax"),
        (last, repo.time, None, "tax"),
    ]


def test_rewritten_commits_land_with_their_copies(repo):
    repo.branch("cart")
    draft = repo.commit("draft")
    amended = repo.commit("cart", None, "--amend")
    fixup = repo.commit("fixup! cart", {"cart.py": code("cart", 5)})
    repo.git("rebase", "-qi", "--autosquash", "main")
    folded = repo.head()
    late_fixup = repo.commit("fixup! cart", {"cart.py": code("cart", 6)})
    repo.branch("two")
    left, picked = repo.commit("left"), repo.commit("picked")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", folded)
    repo.git("cherry-pick", picked)
    copy = repo.head()
    found = repo.outcomes()
    assert [(found[sha]["landed_by"], found[sha]["current_sha"]) for sha in (draft, amended, fixup, picked)] == [
        ("copy", folded),
        ("copy", folded),
        ("fixup", folded),
        ("copy", copy),
    ]
    assert landings(found, late_fixup, left) == [(None, None)] * 2


def test_a_squash_is_found_by_its_patch_or_its_lines(repo):
    repo.branch("tiny")
    tiny = [repo.commit("one", {"a": "1\n", "logo": b"\0a"}), repo.commit("two", {"a": "2\n", "logo": b"\0b"})]
    by_patch = repo.squash("tiny", "Tiny (#8)")
    repo.branch("single")
    single = repo.commit("single", {"b": "1\n"})
    twin = repo.squash("single", "Single (#9)")
    repo.branch("reviewed")
    replaced = repo.commit("first try", {"c.py": code("old")})
    kept, small = repo.commit("second try", {"c.py": code("new")}), repo.commit("small", {"d": "1\n"})
    by_lines = repo.squash("reviewed", "Reviewed (#10)", {"c.py": code("new", 5)})
    found = repo.outcomes()
    assert landings(found, *tiny, single) == [("squash", by_patch)] * 2 + [("patch", twin)]
    assert landings(found, replaced, kept, small) == [("lines", by_lines)] * 3
    assert (found[kept]["pr_number"], found[kept]["current_sha"]) == (10, kept)


def test_a_pull_request_that_a_session_opened_lands_its_branch(repo, claude):
    repo.branch("cart")
    sha = repo.commit("cart")
    repo.branch("other")
    other = repo.commit("other")
    squash = repo.squash("cart", "Rewritten in review (#7)", {"cart.py": code("rewritten")})
    assert landings(repo.outcomes(), sha) == [(None, None)]
    create = [("t1", "Bash", {"command": "gh pr create --fill"})]
    claude(
        assistant("m1", 240, tools=create, gitBranch="cart"),
        result("t1", "https://github.com/acme/shop/pull/7", hours=240),
    )
    assert landings(repo.outcomes(), sha, other) == [("pull_request", squash), (None, None)]


def test_github_lands_what_a_branch_held_when_it_was_merged(repo):
    shas = {}
    for name in ("merged", "stacked"):
        repo.branch(name)
        shas[name] = repo.commit(name)
        merged_at = repo.time
        shas[f"after {name}"] = repo.commit(f"after {name}")
        required = dict.fromkeys(("closes", "mention_hashes", "claim_hashes", "reviews", "drafts"), ())
        required |= dict.fromkeys(("collected_at", "created_at", "updated_at", "merged_at"), merged_at)
        required |= dict.fromkeys(("author_is_bot", "is_revert", "has_all_commits"), False)
        agent = repo.project.agent()
        with agent.warehouse.write() as db:
            db.insert(
                "pull_requests",
                **required | {"repo": agent.config.repo.key, "github_repo": "", "title": name, "state": "MERGED"},
                number=len(shas),
                head_branch=name,
                base_branch="main" if name == "merged" else "merged",
            )
    found = repo.outcomes()
    assert [found[sha]["landed_by"] for sha in shas.values()] == ["github", None, None, None]


def test_chance_matches_land_nothing(repo):
    repo.commit("known", {"a/util.py": code("known")})
    repo.branch("tries")
    repeats = repo.commit("repeats main", {"b/util.py": code("known")})
    few = repo.commit("two lines", {"few.py": code("few", 2)})
    header = repo.commit("header", {"x/main.py": code("licence")})
    rival = repo.commit("rival", {"start.py": code("mine")})
    repo.git("checkout", "-q", "main")
    repo.commit("known again", {"c/util.py": code("known", 5)})
    repo.commit("same two lines", {"few.py": code("few", 9)})
    repo.commit("winner", {"start.py": code("theirs")})
    for folder in "abc":
        repo.commit(f"header {folder}", {f"{folder}/main.py": code("licence")})
    assert landings(repo.outcomes(), repeats, few, header, rival) == [(None, None)] * 4


def test_a_commit_outlives_its_branch_and_a_rewritten_main_takes_it_back(repo):
    dropped = repo.commit("dropped")
    repo.git("checkout", "-qb", "try", repo.start)
    tried, moved_at = repo.commit("tried"), repo.time
    found = repo.outcomes()
    assert [found[tried][name] for name in ("branch", "moved_at", "gone_at")] == ["try", moved_at, None]
    assert found[dropped]["landed_by"] == "ancestry"
    repo.git("checkout", "-qB", "main", repo.start)
    repo.git("branch", "-qD", "try")
    repo.git("reflog", "expire", "--expire=all", "--all")
    repo.git("prune")
    found = repo.outcomes()
    assert [found[tried][name] for name in ("branch", "gone_at", "is_decidable")] == ["try", moved_at, True]
    assert (found[dropped]["landed_at"], bool(found[dropped]["gone_at"])) == (None, True)


def test_commits_squashed_within_a_living_branch_are_not_gone(repo):
    repo.branch("cart")
    squashed, dropped = [repo.commit("one"), repo.commit("two")], repo.commit("dropped")
    repo.git("reset", "-q", "--hard", "HEAD~")
    repo.git("reset", "-q", "--soft", "main")
    repo.git("commit", "-qm", "Both")
    found = repo.outcomes()
    assert [(found[sha]["gone_at"], found[sha]["moved_at"]) for sha in squashed] == [(None, repo.time)] * 2
    assert found[dropped]["gone_at"]


def test_a_remote_head_that_outlived_a_rename_is_passed_over(repo):
    sha = repo.commit("after the rename")
    repo.git("update-ref", "refs/remotes/origin/master", repo.start)
    repo.git("update-ref", "refs/remotes/origin/main", sha)
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/master")
    assert landings(repo.outcomes(), sha) == [("ancestry", sha)]


def test_reverts_reach_all_that_a_merge_or_a_squash_brought(repo):
    repo.branch("squashed")
    squashed = [repo.commit("a"), repo.commit("b")]
    repo.git("revert", "--no-edit", repo.squash("squashed", "Both (#3)"))
    first_revert = repo.time
    repo.branch("merged")
    merged = [repo.commit("c"), repo.commit("d")]
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "merged")
    repo.git("revert", "--no-edit", "-m1", "HEAD")
    second_revert = repo.time
    restored = repo.commit("restored")
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("revert", "--no-edit", "HEAD")
    found = repo.outcomes()
    times = [found[sha]["reverted_at"] for sha in (*squashed, *merged, restored)]
    assert times == [first_revert, first_revert, second_revert, second_revert, None]


def test_the_default_branch_is_the_remote_head_or_a_usual_name_or_unknown(repo):
    repo.git("checkout", "-qb", "stable")
    on_stable = repo.commit("stable")
    repo.git("update-ref", "refs/remotes/origin/stable", on_stable)
    repo.git("update-ref", "refs/remotes/someone/main", on_stable)
    unpushed = repo.commit("unpushed")
    assert landings(repo.outcomes(), on_stable) == [(None, None)]
    repo.git("branch", "-qm", "main", "mine")
    assert {row["is_decidable"] for row in repo.outcomes().values()} == {False}
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/stable")
    assert landings(repo.outcomes(), on_stable, unpushed) == [("ancestry", on_stable), ("ancestry", unpushed)]


@pytest.mark.parametrize(
    ("subject", "number"),
    [
        ("Add a total (#7)", 7),
        ("Merge pull request #7 from acme/cart", 7),
        ("Merged in cart (pull request #7)", 7),
        ("Merged PR 7: Add a total", 7),
        ("Merge pull request 'Add a total' (#7) from cart into main", 7),
        ('Revert "Add a total (#7)" (#8)', 8),
        ('Revert "Add a total (#7)"', None),
        ("Fix #7", None),
    ],
)
def test_the_pull_request_in_a_subject(subject, number):
    assert subjects.pull_number(subject) == number
