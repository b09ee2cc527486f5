PYTHON ?= python3
# ALL=1 adds the tests that need a browser or a service, the long crawls and histories, and those that serve a real site.
LONG := whole_site histories faults upgrade test_erasure.py *tutorial* *test_processes.py *test_whole_path.py \
	*test_real_sdk.py *test_live_site.py
TESTS := $(if $(ALL),,-m "not browser and not services" $(LONG:%=--ignore-glob='tests/%'))
BIN := .venv/bin

.PHONY: run test manual translations lint

run: .venv/installed
	POTATO_HOME="$${POTATO_HOME:-.demo}" $(BIN)/potato demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(TESTS) $(ARGS)

manual: .venv/installed-dev
	$(BIN)/zensical build --strict --clean

translations: .venv/installed-dev
	$(BIN)/python -m tests.catalogs

lint: .venv/installed-dev manual
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Potato Site needs Python 3.11 or later.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements-dev.txt
	touch $@
