"""A package that only arrives through another can vanish with that one's next release."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
APPLICATION = ["metrics_agent", "collectors", "reports", "templates"]
OURS = {*APPLICATION, "metrics_agent_runtime"}
# These are installed in an environment of their own, so their packages cannot be looked up here.
FRAMEWORKS = {
    "agents": ["openai-agents"],
    "langchain": ["langchain"],
    "langchain_core": ["langchain-core"],
    "openhands": ["openhands-sdk"],
    "pydantic_ai": ["pydantic-ai-slim"],
}


def package_name(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def declared(project_file, extras):
    project = tomllib.loads((ROOT / project_file).read_text())["project"]
    optional = [requirement for extra in extras for requirement in project["optional-dependencies"][extra]]
    return {package_name(requirement) for requirement in project["dependencies"] + optional}


def third_party_imports(folders):
    modules = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - OURS


@pytest.mark.parametrize(
    ("folders", "project_file", "extras"),
    [
        (APPLICATION, "pyproject.toml", []),
        (
            ["runtime/metrics_agent_runtime"],
            "runtime/pyproject.toml",
            ["embeddings", "clients", "langchain", "openai-agents", "openhands", "pydantic-ai"],
        ),
    ],
)
def test_every_third_party_import_is_declared(folders, project_file, extras):
    imported, packages, providers = (
        third_party_imports(folders),
        declared(project_file, extras),
        FRAMEWORKS | packages_distributions(),
    )
    assert imported
    assert {module for module in imported if not packages & set(map(package_name, providers.get(module, [])))} == set()


def test_every_declared_package_is_pinned():
    pinned = {package_name(line) for line in (ROOT / "requirements-dev.txt").read_text().split()}
    assert declared("pyproject.toml", ["dev"]) - pinned == set()
