PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin
export PATH := $(PATH):$(abspath $(VENV))/programs/bin:/usr/sbin
# Tests start hundreds of processes, which would each compile what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test suite check install lock

demo: install
	$(BIN)/listenpost demo $(OPTIONS)

test: check suite

# With a test on every core, idle threads that spin only take time from the others.
suite: export OPENBLAS_NUM_THREADS = 1
suite: export OMP_WAIT_POLICY = PASSIVE
suite: install $(VENV)/node_modules/axe-core
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(OPTIONS)

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# LOCKED=1 takes the versions in constraints.txt, which need not exist for every system and Python.
INSTALLED = $(VENV)/installed$(if $(LOCKED),-locked)
install: $(INSTALLED)

$(INSTALLED): pyproject.toml $(if $(LOCKED),constraints.txt)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile $(if $(LOCKED),--constraint constraints.txt) \
		--editable ".[server,dask,dev]"
	touch $@

# Records what is installed. Run it once the tests have passed in a new environment.
lock: install
	{ echo '# The versions tested, on x86-64 Linux with Python $(shell cat .python-version). Written by `make lock`.'; \
		$(BIN)/pip list --format=freeze --exclude-editable --exclude pip | sed 's/+.*//'; } > constraints.txt

# Checks the pages' accessibility. Without npm, those tests skip.
$(VENV)/node_modules/axe-core: | install
	-npm install --silent --no-save --no-audit --prefix $(VENV) axe-core@4.14.2
