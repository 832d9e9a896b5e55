"""Remotes and worktrees, as git prints them."""

from hypothesis import given
from hypothesis import strategies as st

from collectors.common.git_remotes import normalise_remote
from collectors.git.worktrees import parse_listing
from tests.parsers.strategies import AWKWARD, strung

names = st.text("aZ9-_", min_size=1, max_size=5)
paths = st.text(AWKWARD.replace("\n", ""), max_size=8)
SPELLINGS = [
    "https://{login}{host}/{path}",
    "ssh://{login}{host}:2222/{path}",
    "git+ssh://{host}/{path}",
    "git@{host}:{path}",
    "{host}:/{path}",
]


@given(
    st.sampled_from(SPELLINGS),
    st.sampled_from(["", "me@", "me:s3cret@", "me@corp:p@ss@"]),
    st.lists(names, min_size=2, max_size=4),
    st.sampled_from(["", "/", ".git", ".git/"]),
)
def test_every_spelling_of_a_remote_is_one_key_without_its_login(spelling, login, parts, ending):
    host, *path = parts
    assert (
        normalise_remote(spelling.format(login=login, host=host, path="/".join(path)) + ending)
        == "/".join(parts).lower()
    )


@given(st.sampled_from(["/", "./", "../", "file:///"]), strung("a", "/", ":", "@", ".git", "://"))
def test_no_local_path_is_a_key(start, rest):
    assert normalise_remote(start + rest) is None


@given(
    st.lists(
        st.tuples(paths, paths, st.sampled_from(["", "locked\n", "locked worktree in use\n", "prunable gone\n"])),
        max_size=3,
    ),
    st.booleans(),
)
def test_each_worktree_comes_back_with_its_path_and_branch(worktrees, is_bare):
    listing = "worktree /srv/shop.git\nbare\n\n" * is_bare + "".join(
        f"worktree /{path}\nHEAD {'1' * 40}\n{f'branch {branch}' if branch else 'detached'}\n{more}\n"
        for path, branch, more in worktrees
    )
    found = [(entry["worktree"], entry.get("branch", "")) for entry in parse_listing(listing)]
    assert found == [(f"/{path}", branch) for path, branch, _ in worktrees]
