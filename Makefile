# `make run` and `make test` need only Python 3.10 or newer. They set up .venv themselves.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint audit serve bench pins

run: $(VENV)/.base
	$(BIN)/medtriage eval $(ARGS)

serve: $(VENV)/.base
	$(BIN)/medtriage serve $(ARGS)

audit: $(VENV)/.base
	$(BIN)/medtriage check --verify

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

bench: $(VENV)/.base
	$(BIN)/pip install --quiet -e ".[bench]"
	$(BIN)/python benchmarks/speed.py

# After a change to cases or rewards: renew the baselines, the golden hashes and the task pages.
pins: $(VENV)/.base
	$(BIN)/medtriage check --write
	$(BIN)/python scripts/golden.py
	$(BIN)/python scripts/task_pages.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@ $(VENV)/.base
