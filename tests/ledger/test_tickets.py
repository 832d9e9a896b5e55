import pytest

from metrics_agent.metrics.ledger.tickets import tickets_in


@pytest.mark.parametrize(
    ("subject", "ticket"),
    [
        ("ENG-123: add a total", "ENG-123"),
        ("fix(cart): totals [AB2-7] (#9)", "AB2-7"),
        ("Add a total, fixes #45.", "#45"),
        ("Add a total (fixes GH-45)", "#45"),
        ("Read UTF-8, SHA-256 and ISO-8859-1", None),
        ("Use GPT-5 and LIB-1.2 for CVE-2026-1234", None),
        ("Add a total (#45)", None),
        ("Merge pull request #45 from acme/totals", None),
        ("Address PR #45, comment #2", None),
        ("Follow up on #7", None),
        ("Port acme/docs#45, in #00ff00", None),
        ("ENG-1 and ENG-2", None),
        ("SHOP-404 is not in the tracker", None),
    ],
)
def test_subjects(subject, ticket):
    assert tickets_in([subject], [], {"SHOP", "#7"}).get((subject, False)) == ticket


@pytest.mark.parametrize(
    ("branch", "ticket"),
    [
        ("feature/ENG-123_totals", "ENG-123"),
        ("dev/ent-109-text-output", "ENT-109"),
        ("billing-3-totals", "BILLING-3"),
        ("45-add-a-total", "#45"),
        ("fix/issue-45", "#45"),
        ("release/v1.5", None),
        ("release-12", None),
        ("20260128-releases", None),
        ("2026-01-cleanup", None),
        ("001-first-spec", None),
        ("deps/node-22", None),
        ("dependabot/npm/zod-12.1.0", None),
        ("news-1", None),
        ("pr-123", None),
    ],
)
def test_branches(branch, ticket):
    assert tickets_in(["BILLING-1: start"], [branch], ()).get((branch, True)) == ticket
