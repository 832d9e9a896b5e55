"""`make release`: stores this version's sample data, templates and interface, from the two YAML files in its folder."""

import os
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from metrics_agent_runtime import Runtime

import metrics_agent
import templates
from metrics_agent.agent import Agent
from metrics_agent.alerts.status import silence
from metrics_agent.config.loading import load_config
from metrics_agent.jobs import exporting
from metrics_agent.jobs.run import Job
from metrics_agent.onboarding.demo.runner import run_demo
from metrics_agent.views.agent_settings import change_settings
from tests.compatibility import samples, surface, tour
from tests.compatibility.slack_phrases import all_phrases
from tests.support.project import ago, closed, issue, lines
from tests.support.slack_server import SlackServer
from tests.support.telemetry import HermesState, HermesTelemetry, assistant, codex_line, token_count
from tests.telemetry.test_claude_code_billing import cost_state
from tests.telemetry.test_plan_limits import reading

# The warehouse keeps working folders, so the sample is made where its paths say nothing of anyone.
WORKSHOP = Path("/tmp/metrics-agent-sample")
_KEPT = ("state/warehouse.duckdb", "shop/.beads/metrics", "shop/.beads/issues.jsonl", samples.RUNTIME_STORE, "export")
_OTHER_MACHINE = """\
state_dir: state
repos: [{path: ., name: api}]
sources: {claude_code: {paths: [claude]}}
export: {name: build-1}
"""


def record(release):
    demo = run_demo(WORKSHOP, samples.NOW).agent
    for name in samples.SETTINGS:
        shutil.copy(release / name, WORKSHOP / "shop")
    add_what_the_demo_lacks(demo.clock)
    agent = Agent(load_config(WORKSHOP / "shop/metrics-agent.yaml"), clock=demo.clock, sources=demo.sources)
    # The sample's runaway session is left unposted, so that the tour can fill its template.
    with SlackServer() as slack, patch("metrics_agent.jobs.run.check_runaways", return_value=([], None)):
        os.environ["SLACK_WEBHOOK_URL"] = slack.webhook_url
        Job(agent, "daily").run()
        del os.environ["SLACK_WEBHOOK_URL"]
    silence(agent.warehouse, agent.config, agent.alerts(collect=False), "queue_depth", "2d", "A planned backlog")
    change_settings(agent, "migration-agent", {"digest": "off"}, collect=False)
    export(agent)
    pack(release / samples.STORED, WORKSHOP, _KEPT)
    record_interface(release)


def record_interface(release):
    files = [file for pattern in ("*.j2", "*.css") for file in templates.FOLDER.rglob(pattern)]
    pack(release / samples.TEMPLATES, templates.FOLDER, sorted(file.relative_to(templates.FOLDER) for file in files))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        config = samples.unpack(release, Path(folder, "for-programs"))
        offered = surface.declared(metrics_agent.open(config)) | surface.replied(config)
        released = samples.unpack_templates(release, Path(folder, "templates"))
        _, shown = tour.shown(samples.unpack(release, Path(folder, "for-people")), all_phrases(), released)
    (release / samples.INTERFACE).write_text("".join(f"{line}\n" for line in sorted(offered | shown)))


def pack(path, folder, names):
    with tarfile.open(path, "w:xz") as archive:
        for name in names:
            archive.add(
                folder / name,
                name,
                filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False),
            )


def add_what_the_demo_lacks(clock):
    runtime = Runtime(store=WORKSHOP / samples.RUNTIME_STORE, embeddings=None)
    for request in ("Fix the failing test", "hello"):
        turn = runtime.before_llm_call([{"role": "user", "content": request}], [], session_id="sample")
        runtime.after_llm_call(turn, {"choices": [{"message": {"role": "assistant", "content": "Done."}}]})
    runtime.close()
    HermesTelemetry(WORKSHOP / "telemetry.db").run("plugin-run", tools=[("read", 1)], profile="coder")
    HermesState(WORKSHOP / "state.db").session("state-run")
    start = [
        codex_line("session_meta", id="rollout", cwd="/workspace"),
        codex_line("turn_context", turn_id="t", model="gpt-5.3-codex"),
    ]
    unknown = codex_line("billing", spent={"prompt_tokens": 90, "completion_tokens": 10})
    usage = [token_count((1000, 400, 50), (1000, 400, 50)), reading(4, 40), unknown]
    write("codex/sessions/rollout-1.jsonl", lines([*start, *usage]))
    # Every release's sample has this task, so that the same commands run on each.
    tracker = WORKSHOP / "shop/.beads/issues.jsonl"
    tracker.write_text(tracker.read_text() + lines([closed("shop-1", 4, assignee="coder-agent", started_at=ago(6))]))
    call = assistant("first", session="first-task", cwd=str(WORKSHOP / "shop"), gitBranch="shop-1")
    write(
        "claude/projects/shop/first-task.jsonl",
        lines([call, cost_state("first-task", minutes=90, sonnet=(500, 200, 0.0045))]),
    )
    write("api/.beads/issues.jsonl", lines([closed("api-1", 6), issue("api-2")]))
    write("api/claude/projects/api/other.jsonl", lines([assistant("other", session="other-machine")]))
    write("api/metrics-agent.yaml", _OTHER_MACHINE)
    other = Agent(load_config(WORKSHOP / "api/metrics-agent.yaml"), clock=clock)
    other.collect()
    export(other)


def write(name, text):
    (WORKSHOP / name).parent.mkdir(parents=True, exist_ok=True)
    (WORKSHOP / name).write_text(text)


def export(agent):
    exporting.export(agent, exporting.store_for(agent, str(WORKSHOP / "export"), "--to"))


if __name__ == "__main__":
    release = samples.FOLDER / metrics_agent.__version__
    if (release / samples.STORED).exists():
        sys.exit(
            f"{release} is recorded already. Raise the version, and copy its two YAML files into a folder of that name."
        )
    WORKSHOP.mkdir()
    try:
        with tempfile.TemporaryDirectory() as home:
            os.environ.clear()
            os.environ.update(HOME=home, PATH=os.defpath, TZ="UTC", AWS_EC2_METADATA_DISABLED="true")
            record(release)
    finally:
        shutil.rmtree(WORKSHOP)
