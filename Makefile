PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
AGENTS ?= $(VENV)/agents
AGENT_PINS ?= tests/real_agents/package.json

.PHONY: run setup test agents test-agents test-newest-agents lint bench schema release lock

# The sample swarm, or with REPO=path your own repository, to which nothing is written.
run: $(VENV)/.run
ifdef REPO
	@$(BIN)/metrics-agent report daily --repo "$(REPO)" || [ $$? -eq 3 ]
	@echo
	@$(BIN)/metrics-agent report weekly --no-collect --repo "$(REPO)"
else
	@$(BIN)/metrics-agent demo
endif
	@echo
	@echo 'To use metrics-agent in this shell, first run: . "$(abspath $(BIN))/activate"'

setup: $(VENV)/.dev

# Most of the suite's time is DuckDB planning small queries, which is a tenth faster with mimalloc, if that is installed.
test: setup
	LD_PRELOAD=$(firstword $(wildcard /usr/lib/*/libmimalloc.so.2)) $(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

# The real agents, at the versions in tests/real_agents/package.json.
agents: $(AGENTS)/.installed

test-agents: setup agents
	METRICS_AGENT_TEST_AGENTS=$(abspath $(AGENTS)) METRICS_AGENT_TEST_ALL=1 $(BIN)/python -m pytest tests/real_agents $(ARGS)

# The same tests with each agent's newest release. If they pass, pin the versions that this lists.
test-newest-agents: setup
	rm -rf $(VENV)/newest-agents
	sed -E 's/": "[0-9][^"]*"/": "*"/' tests/real_agents/package.json > $(VENV)/newest-agents.json
	$(MAKE) agents AGENTS=$(VENV)/newest-agents AGENT_PINS=$(VENV)/newest-agents.json
	npm list --prefix $(VENV)/newest-agents
	$(MAKE) test-agents AGENTS=$(VENV)/newest-agents

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# Fails for a regression or a wrong result, and not for a goal that is not yet reached. ARGS names the benchmarks.
bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

schema: setup
	$(BIN)/python -c "import json, reports.model.report as m; print(json.dumps(m.json_schema(), indent=2))" > docs/report.schema.json

# Stores what this version writes and offers, for the tests of every later one.
release: setup
	$(BIN)/python -m tests.compatibility.record

# Pins the newest versions that pyproject.toml allows.
lock:
	rm -rf $(VENV)
	$(PYTHON) -m venv $(VENV)
	$(PIP) install -q -e ".[dev]" -e "./runtime[embeddings]"
	$(PIP) freeze --exclude-editable > requirements-dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# Compiling every module takes most of an install, and a run imports few of them.
$(VENV)/.run: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(PIP) install -q --no-compile -c requirements-dev.txt -e .
	@touch $@

$(VENV)/.dev: pyproject.toml runtime/pyproject.toml requirements-dev.txt | $(BIN)/python
	$(PIP) install -q -c requirements-dev.txt -e ".[dev]" -e "./runtime[embeddings]"
	@touch $@ $(VENV)/.run

$(AGENTS)/.installed: $(AGENT_PINS)
	mkdir -p $(AGENTS)
	cp $(AGENT_PINS) $(AGENTS)/package.json
	npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error --prefix $(AGENTS)
	@touch $@
