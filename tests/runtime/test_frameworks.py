"""Real agent frameworks against the stand-in providers. Each is slow to import, so one process runs all its cases."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import ROOT, need

PYTHON = os.environ.get("FRAMEWORKS_PYTHON")
# No telemetry, tracing or price list. The programs also refuse and report any connection beyond loopback.
OFFLINE = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "SSL_CERT_DIR": ".",  # each new client would load every root certificate
}
CASES = {"openai_agents": 12, "pydantic_ai": 17, "langchain": 18, "litellm": 23, "openhands": 15}


@pytest.mark.parametrize("framework", CASES)
def test_its_agent_searches_twice_and_runs_hidden_tools(framework):
    need(PYTHON, "needs FRAMEWORKS_PYTHON, a Python 3.12 with tests/runtime/frameworks/requirements.txt; see .ci/run")
    paths = {name: os.environ.get(name, "") for name in ("HOME", "PATH", "LD_PRELOAD")}
    paths["PYTHONPATH"] = f"{ROOT}{os.pathsep}{ROOT / 'runtime'}"
    command = [PYTHON, "-m", f"tests.runtime.frameworks.run_{framework}"]
    done = subprocess.run(command, env=OFFLINE | paths, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-4000:]
    results = json.loads(Path("results.json").read_text())
    failures = [f"{name}: {result}" for name, result in results.items() if result != "ok"]
    assert not failures, "\n".join(failures)
    assert len(results) == CASES[framework]
