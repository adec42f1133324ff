PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo import test test-postgres lint lock

demo: .venv/ready
	@$(BIN)/stilltrue demo

# make import FILE=~/Downloads/export.zip
import: .venv/ready
	@test -n "$$FILE" || { echo 'Name the export: make import FILE=export.zip'; exit 2; }
	@$(BIN)/stilltrue import "$$FILE"

test: .venv/ready
	$(BIN)/pytest

# The tests of the store and its behaviour, on a server of their own. Needs pg_ctl and pgvector.
ON_POSTGRES := postgres store privacy search scale context change decisions heal sleep export erasure stateful policy upgrade
test-postgres: .venv/ready
	$(BIN)/pytest --postgres $(ON_POSTGRES:%=tests/test_%.py)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.lock
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements.lock
