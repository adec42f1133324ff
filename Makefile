# A Mac's own python3 is too old, and an Intel Mac has no onnxruntime for 3.14.
FITS := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c '$(FITS)' 2>/dev/null && echo $$name && exit; done; echo python3)
BIN := .venv/bin

.PHONY: demo import test test-postgres lint lock check-lock

demo: .venv/ready
	@$(BIN)/stilltrue demo

# make import FILE=~/Downloads/export.zip
import: .venv/ready
	@test -n "$$FILE" || { echo 'Name the export: make import FILE=export.zip'; exit 2; }
	@$(BIN)/stilltrue import "$$FILE"

# Most tests keep one core busy, so two at once are quicker than one with two threads.
WORKERS ?= 2
test test-postgres: export STILLTRUE_THREADS := 1
test test-postgres: export OPENBLAS_NUM_THREADS := 1
test: .venv/ready
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

# The tests of the store and its behaviour, on a server of their own. Needs pg_ctl and pgvector.
ON_POSTGRES := postgres store privacy search scale context change decisions heal sleep export erasure stateful policy upgrade sharing
test-postgres: .venv/ready
	$(BIN)/pytest --postgres $(ON_POSTGRES:%=tests/test_%.py)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.lock
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev --group lock pyproject.toml --output-file requirements.lock

check-lock: .venv/ready
	UV=$(BIN)/uv .ci/check-lock
