PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest

# Tests start many short processes, which would otherwise compile the source again each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint format reference docs

demo: .venv/.installed
	$(BIN)/chaser demo

test: .venv/.installed-dev
	$(PYTEST) -q -m "not slow" -n auto --dist worksteal

test-slow: .venv/.installed-dev
	$(PYTEST) -q -m slow

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p chaser_trio
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

reference: .venv/.installed-dev
	$(BIN)/python -m tools.api_reference

# The builder's 404 page works only at the root of a server.
docs: .venv/.installed-docs
	$(BIN)/zensical build --clean
	rm build/site/404.html
	$(BIN)/chaser check build/site --no-external
	@echo "Open build/site/index.html"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

.venv/.installed-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	touch $@
