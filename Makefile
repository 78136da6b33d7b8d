PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
# Ray and Ollama may call out, so their tests skip unless they get a network namespace of their own.
LOOPBACK_ONLY := $(BIN)/python benchmarks/isolation.py

.PHONY: demo test quick lint smoke docs reference results dev

demo: $(VENV)/.demo  ## Find the invented sentences in a small RAG log.
	$(BIN)/judge run fixtures/ferry/live.jsonl -r grounded -o runs/demo

test: quick  ## Every test, with those that download models or start Ray.
	$(BIN)/pytest -m "(model or server) and not ollama"
	if unshare -rn true 2>/dev/null; then $(LOOPBACK_ONLY) $(BIN)/pytest -m "ray or ollama"; \
	else echo "Ray's and Ollama's tests were not run: they need a network namespace."; test -z "$$CI"; fi

quick: $(VENV)/.dev  ## The tests that need no download.
	$(BIN)/pytest -n 2 -m "not model and not server and not ray"

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke: $(VENV)/.dev  ## Each benchmark once, at a tiny size.
	$(LOOPBACK_ONLY) $(BIN)/python benchmarks/smoke.py

docs: $(VENV)/.dev  ## Build the site in build/site. A broken link or anchor is an error.
	$(BIN)/zensical build --clean --strict

reference: $(VENV)/.dev  ## Write docs/reference again from the code.
	$(BIN)/python scripts/reference

results: $(VENV)/.dev  ## Write the tables of docs/validation.md from benchmarks/results.
	$(BIN)/python scripts/results.py

dev: $(VENV)/.dev

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[local]"
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt .ci/tagger_data.py | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	$(BIN)/python .ci/tagger_data.py
	@touch $@
