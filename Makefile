VENV ?= .venv
BIN := $(abspath $(VENV))/bin
DATA ?= hyperpersona_dgl/data/sample.csv
STORE ?= demo/$(basename $(notdir $(DATA))).duckdb
# The index of torch's CPU build. Empty it (`make TORCH_INDEX=`) to take the default build.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
# uv installs several times faster than pip, so it is used if it is on PATH. `make UV=` uses pip.
UV ?= $(shell command -v uv)
INSTALLER := $(if $(UV),"$(UV)" pip install --python "$(BIN)/python","$(BIN)/python" -m pip install)
INSTALL := $(INSTALLER) --quiet --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile
PYTHON := $(shell cat .python-version)
SPECS := pyproject.toml constraints.txt $(wildcard build_backend/*.py build_backend/*.txt)

.PHONY: install demo test test-fast lint docs dist

install: $(VENV)/.installed

demo: install
	@mkdir -p demo
	$(BIN)/hp ingest "$(DATA)" --store "$(STORE)"
	$(BIN)/hp train --trait all --store "$(STORE)"
	$(BIN)/hp predict "I get anxious about the smallest things and can never switch off." --store "$(STORE)"
	$(BIN)/hp sql "select doc_id, trait, score, text from predictions join documents using (doc_id) order by score desc limit 5" --store "$(STORE)"
	@echo "To go on: source $(VENV)/bin/activate; export HP_STORE=$(STORE); hp --help"

test: $(VENV)/.test
	$(PYTEST) --cov --cov-report term:skip-covered

test-fast: $(VENV)/.test
	$(PYTEST) tests/unit -m "not slow"

docs: $(VENV)/.docs
	$(BIN)/python scripts/make_reference.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --doctree-dir build/doctrees docs build/docs
	@echo "The manual is in build/docs/index.html."

# mypy and import-linter cannot follow package-dir in the checkout, so they read a copy in the installed layout.
lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/plain && mkdir -p build/plain
	cp -RL hyperpersona_dgl build/plain && cp -R cli migrations storage build/plain/hyperpersona_dgl
	cd build/plain && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p hyperpersona_dgl
	cd build/plain && $(BIN)/lint-imports ../../pyproject.toml --no-cache
	$(BIN)/mypy --follow-imports skip benchmarks build_backend scripts

dist: $(BIN)/python
	rm -rf build dist
	$(INSTALL) build
	$(BIN)/python -m build

$(BIN)/python:
	@if python$(PYTHON) -c '' 2>/dev/null; then python$(PYTHON) -m venv "$(VENV)" || { rm -f "$@"; exit 1; }; \
	elif [ -n "$(UV)" ]; then "$(UV)" venv --seed --python $(PYTHON) "$(VENV)"; \
	else echo "hp needs Python $(PYTHON). Install it (python.org, or 'brew install python@$(PYTHON)')," \
		"or install uv, which fetches it: 'pipx install uv'. Then run make again." >&2; exit 1; fi

# On Linux, torch's default build brings 4.8 GB of CUDA libraries. Without an NVIDIA GPU, install its CPU build first.
# If that fails, the next step takes the default build.
$(VENV)/.torch: constraints.txt | $(BIN)/python
	@if [ -n "$(TORCH_INDEX)" ] && [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
	  PIP_DEFAULT_TIMEOUT=15 PIP_RETRIES=0 UV_HTTP_TIMEOUT=15 UV_HTTP_RETRIES=0 \
	  $(INSTALL) --no-deps --index-url "$(TORCH_INDEX)" torch 2>/dev/null \
	  || echo "Could not install torch's CPU build from $(TORCH_INDEX); using the default build."; fi
	@touch $@

$(VENV)/.installed: $(SPECS) $(VENV)/.torch
	@echo "Installing into $(VENV). The first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs: $(VENV)/.%: $(SPECS) $(VENV)/.torch
	$(INSTALL) --editable ".[$*]"
	@touch $@ $(VENV)/.installed
