# Every target sets up what it needs in $(VENV), so Python 3.11+ and make are all that a machine must have.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PACKAGES := app ledger projections replay
# A strict editable install links each file, so it is redone when a folder gains or loses one.
FOLDERS := $(shell find $(PACKAGES) -type d ! -name __pycache__)

.PHONY: demo test studies bench scale labels reliability fuzz install

demo: $(VENV)/.runtime install
	$(BIN)/upheld demo --force

test: $(VENV)/.test install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p upheld
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto

studies: $(VENV)/.test install
	$(BIN)/python -m tools.studies $(ARGS)

bench: $(VENV)/.bench install
	$(BIN)/python -m tools.bench $(ARGS)

scale: $(VENV)/.bench install
	$(BIN)/python -m tools.bench.scale $(ARGS)

labels: $(VENV)/.bench install
	$(BIN)/python -m tools.bench.labels $(ARGS)

reliability: $(VENV)/.test install
	$(BIN)/python -m tools.reliability $(ARGS)

fuzz: $(VENV)/.fuzz install
	$(BIN)/python -m tools.reliability.fuzz $(ARGS)

install: $(VENV)/.linked

EDITABLE := --editable . --config-settings editable_mode=strict

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet $(EDITABLE)
	touch $@ $(VENV)/.linked

$(VENV)/.test $(VENV)/.bench $(VENV)/.fuzz: $(VENV)/.%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --no-compile $(subst . ,".[$*]" ,$(EDITABLE))
	touch $@ $(VENV)/.linked

$(VENV)/.linked: $(FOLDERS)
	$(BIN)/pip install --quiet --no-deps $(EDITABLE)
	touch $@
