PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test quick lint

demo: $(VENV)/.demo  ## Judge a small file with the embedded judge.
	$(BIN)/judge run fixtures/pressure.csv -r h-score --by level --model local -o runs/demo

test: $(VENV)/.dev  ## Every test, with those that download models or drive a browser.
	$(BIN)/pytest -n 2 -m "not model and not server"
	$(BIN)/pytest -m "model or server"

quick: $(VENV)/.dev  ## The tests that need no download.
	$(BIN)/pytest -n 2 -m "not model and not server"

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[local]"
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	@touch $@
