from tests.support.project import issue
from tests.support.slack_server import shown
from tests.support.slack_socket import BOT, wait_for
from tests.test_backup import HEADER_BYTES, flip


def test_every_surface_names_a_damaged_warehouse_and_the_way_back(project, surfaces):
    project.track(issue("a"))
    ask, warehouse = surfaces(), project.agent().warehouse
    flip(warehouse.path, *range(HEADER_BYTES + 100, warehouse.path.stat().st_size, 4096))
    reply, (status, page) = ask.http("health", {}), ask.address("/")
    assert (reply.status_code, status) == (503, 503)
    ask.chat.start(project.agent())
    ask.chat.send(ask.chat.mention(f"{BOT} health"))
    wait_for(lambda: ask.chat.slack.messages)
    for said in (reply.text, page, ask.mcp("health", {}).content[0].text, shown(ask.chat.slack.messages[0])):
        assert f"{warehouse.path}: it is damaged" in said
        assert f"metrics-agent restore --from {warehouse.backup.path}" in said
