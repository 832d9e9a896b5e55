"""Builds the release, installs it with no development dependency, and uses it as a new user would.

Usage: python .ci/check_wheel.py [PATH_OF_UV]
"""

import ast
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("metrics_agent", "collectors", "reports", "templates")
SDIST_EXTRAS = ("docs", "schedules.yaml", "pyproject.toml", "README.md", "LICENSE", ".gitignore")
TIMEOUT_SECONDS = 300
ONE_REQUEST = """
import sqlite3
from metrics_agent_runtime import Runtime

runtime = Runtime(store="runtime.db")
turn = runtime.before_llm_call([{"role": "user", "content": "Fix the failing test in cart.py"}], [], session_id="s1")
runtime.after_llm_call(turn, {"choices": [{"message": {"role": "assistant", "content": "Done"}}]})
print(turn.intent, turn.failure, *sqlite3.connect("runtime.db").execute("SELECT count(*) FROM requests").fetchone())
"""


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        sys.exit(f"Wheel check: {what}: expected {wanted!r}, found {found!r}")


def run(*command: str | Path, folder: Path = ROOT, environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    expect(done.returncode, 0, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}exit code")
    return done.stdout


def install(uv: str, source: Path, folder: Path) -> None:
    """uv builds the wheel from the sdist, so that is checked too."""
    run(uv, "build", "--python", sys.executable, source, "-o", folder / "dist")
    run(uv, "venv", "--python", sys.executable, folder / "env")
    run(uv, "pip", "install", "-p", folder / "env", "-c", "requirements-dev.txt", *folder.glob("dist/*.whl"))


def files(*names: str) -> set[str]:
    paths = [path for name in names for path in (ROOT / name, *(ROOT / name).rglob("*"))]
    return {str(path.relative_to(ROOT)) for path in paths if path.is_file() and "__pycache__" not in path.parts}


def check_contents(dist: Path) -> None:
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist, zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        in_sdist = {name.partition("/")[2] for name in sdist.getnames()}
        in_wheel = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expect(in_sdist ^ files(*PACKAGES, *SDIST_EXTRAS), {"PKG-INFO"}, "how the sdist differs from the source")
    expect(
        in_wheel ^ files(*PACKAGES), {"metrics_agent/config/schedules.yaml"}, "how the wheel differs from the source"
    )


def check_imports(python: Path) -> None:
    """Most libraries are imported late, by commands that this check does not run."""
    imported = set()
    for name in files(*PACKAGES):
        statements: list[ast.AST] = [ast.parse((ROOT / name).read_text())] if name.endswith(".py") else []
        for node in statements:
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                imported.add(node.module.partition(".")[0])
            elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
                statements += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    absent = "import importlib.util, sys; print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))"
    expect(run(python, "-I", "-c", absent, *imported, "pytest").split(), ["pytest"], "modules that are not installed")


def create_repository(folder: Path) -> None:
    """Three tasks, beside folders that have the names of the product's own packages."""
    earlier = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    common = {"issue_type": "task", "priority": 2, "created_at": earlier, "updated_at": earlier}
    tasks = [
        {"id": "shop-1", "title": "Add a cart", "status": "closed", "closed_at": earlier},
        {"id": "shop-2", "title": "Take payments", "status": "blocked"},
        {"id": "shop-3", "title": "Send receipts", "status": "open"},
    ]
    texts = {
        ".beads/issues.jsonl": "".join(json.dumps(common | task) + "\n" for task in tasks),
        "templates/daily.md.j2": "The wrong template",
        **{f"{name}/__init__.py": "raise SystemExit('the wrong package')" for name in PACKAGES[1:]},
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def check_commands(program: Path, folder: Path, environment: dict[str, str]) -> None:
    def command(*arguments: str) -> str:
        return run(program, *arguments, folder=folder, environment=environment)

    demo = command("demo", "--full")
    parts = ("SAMPLE DATA", "BEADS Daily Metrics", "Needs you", "BEADS Weekly Report", "Per shipped task")
    expect([part for part in parts if part not in demo], [], "what the demo leaves out")
    written = json.loads(command("init", "--json"))["written"]
    expect([Path(path).name for path in written], ["metrics-agent.yaml", "schedules.yaml"], "init's files")
    expect((folder / "schedules.yaml").read_text(), (ROOT / "schedules.yaml").read_text(), "init's schedule")
    states = {check["name"]: check["state"] for check in json.loads(command("doctor", "--json"))["checks"]}
    expect([states[name] for name in ("config", "warehouse", "beads", "slack")], ["ok", "ok", "ok", "off"], "doctor")
    report = command("report")
    expect(re.findall(r"(\d+) (?:blocked|queued|done)", report), ["1", "1", "1"], f"the counts in\n{report}")


def check_serve(program: Path, folder: Path, environment: dict[str, str]) -> None:
    command: list[str | Path] = [program, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as server:
        deadline = threading.Timer(TIMEOUT_SECONDS, server.kill)
        deadline.start()
        try:
            log = ""
            for line in server.stderr or ():
                log += line
                if "http://127.0.0.1:" in line:
                    break
            else:
                sys.exit(f"Wheel check: serve did not start:\n{log}")
            connection = HTTPConnection("127.0.0.1", int(log.rpartition(":")[2]), timeout=TIMEOUT_SECONDS)
            for path, part in (("/", 'aria-label="Blocked: 1"'), ("/api/report/daily", '"blockedTasks":1')):
                connection.request("GET", path)
                reply = connection.getresponse()
                expect((reply.status, part in reply.read().decode()), (200, True), f"{part} in {path}")
            server.terminate()
            log += server.communicate()[1]
            expect((server.returncode, " ERROR " in log), (0, False), f"serve's exit code, and errors in\n{log}")
        finally:
            deadline.cancel()
            server.kill()


def main(uv: str = "uv") -> None:
    with tempfile.TemporaryDirectory() as name:
        product, runtime, home, shop = (Path(name, part) for part in ("product", "runtime", "home", "shop"))
        home.mkdir()
        create_repository(shop)
        environment = {"HOME": str(home), "PATH": os.defpath, "AWS_EC2_METADATA_DISABLED": "true"}
        install(uv, ROOT, product)
        check_contents(product / "dist")
        check_imports(product / "env/bin/python")
        check_commands(product / "env/bin/metrics-agent", shop, environment)
        check_serve(product / "env/bin/metrics-agent", shop, environment)
        install(uv, ROOT / "runtime", runtime)
        handled = run(runtime / "env/bin/python", "-c", ONE_REQUEST, folder=home, environment=environment)
        expect(handled.split(), ["coding", "None", "1"], "the runtime's intent, failure and stored requests")
    print("The wheels install and work.")


if __name__ == "__main__":
    main(*sys.argv[1:])
