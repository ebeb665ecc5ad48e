PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint tables energy-check

demo: .venv/installed
	$(BIN)/rvhd train digits --baseline

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Both need Yosys, and LIBERTY=path/to/cells.lib. It may name one library for each technology.
tables: .venv/installed
	$(BIN)/python -m rvhd.rtl_model.gates.shipping $(LIBERTY) $(OPTIONS)

energy-check: .venv/installed
	$(BIN)/python -m benchmarks.energy $(LIBERTY) $(OPTIONS)

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q rvhd
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
