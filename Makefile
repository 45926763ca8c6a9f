PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test check install

demo: install
	$(BIN)/listenpost demo $(OPTIONS)

test: check
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(OPTIONS)

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[server,dask,dev]"
	touch $@
