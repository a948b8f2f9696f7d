# Needs only Python 3.11+, git and make. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow faults lint format reference bench pins

demo: .venv/installed
	@$(BIN)/grantline demo

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist loadfile $(ARGS)

test-slow: .venv/installed
	$(BIN)/pytest -m slow $(ARGS)

# Every fault, for longer and with several seeds. `make test` runs a quick part.
faults: .venv/installed
	$(BIN)/pytest tests/faults -m "slow or not slow" $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

reference: .venv/installed
	$(BIN)/python -m scripts.reference

bench: .venv/installed
	$(BIN)/python -m bench $(ARGS)

# Rewrites the versions that development and CI use. Add ARGS=--upgrade to move them forward.
pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --extra dev \
		pyproject.toml --output-file constraints.txt $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	@touch $@
