PYTHON ?= python3
BIN := .venv/bin
NOTEBOOKS ?= off

.PHONY: demo test lint manual wheel

demo: .venv/installed
	$(BIN)/qc-cstar demo

# One thread per worker: the tests are small, and more would fight over the cores.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadgroup --maxprocesses 4

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning fails it. NOTEBOOKS=force runs the tutorials, to show their outputs.
manual: .venv/installed
	rm -rf build/manual
	$(BIN)/sphinx-build -M html . build/manual -c docs -q -W -D nb_execution_mode=$(NOTEBOOKS)
	@echo "Open build/manual/html/docs/index.html"

wheel: .venv/installed
	rm -rf dist
	$(BIN)/python -m build

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
