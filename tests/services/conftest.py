import pytest

from tests.services.aws_helpers import configure, put_objects, put_rest, put_size
from tests.services.posthog_helpers import KEY, use_flag
from tests.support.posthog_server import PostHogServer
from tests.support.project import ago, issue
from tests.support.stripe_server import StripeServer


@pytest.fixture
def aws_shop(aws, project):
    """A REST API with 1 error in 8 requests and a p99 of 480 ms, and a bucket of 5,000 bytes in 12 objects."""
    put_rest(aws, "shop", requests=8, errors=1, latencies=[100, 480])
    put_size(aws, "StandardStorage", 1, 5000)
    put_objects(aws, 1, 12)
    project.track(issue("t-1"))
    configure(project, apis=["shop"], buckets=["images"])
    return project


@pytest.fixture
def posthog(monkeypatch):
    monkeypatch.setenv("POSTHOG_PERSONAL_API_KEY", KEY)
    with PostHogServer() as posthog:
        yield posthog


@pytest.fixture
def posthog_shop(posthog):
    """Today 4 people send 10 events, 3 of them errors that 2 people met. The same day a week ago had 5 people."""
    for event, people in {
        "$pageview": ["ann", "ann", "bob"],
        "$exception": ["ann", "ann", "cy"],
        "agent_session_started": ["bot", "bot"],
        "agent_task_completed": ["bot"],
    }.items():
        for person in people:
            posthog.capture(event, person, ago(2))
    use_flag(posthog, "new-cart", "bob")
    for person in "abcde":
        posthog.capture("$pageview", person, ago(2, days=7))
    return posthog


@pytest.fixture
def list_posthog(project, posthog):
    def configure(**settings):
        project.configure(sources={"posthog": {"host": posthog.url, "project_id": posthog.project_id} | settings})

    project.track(issue("t-1", updated_at=ago(1)))
    configure()
    return configure


@pytest.fixture
def stripe(monkeypatch):
    with StripeServer() as stripe:
        monkeypatch.setenv("STRIPE_API_KEY", stripe.key)
        yield stripe


@pytest.fixture
def stripe_shop(project, stripe):
    project.track(issue("a"))
    project.configure(sources={"stripe": {"base_url": stripe.url}})
    return project
