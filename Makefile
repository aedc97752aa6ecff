# Each target sets up what it needs in .venv. All you need is Python 3.11 or later and a C compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-slow bench gpu-check clean

demo: $(VENV)/.installed
	$(BIN)/python -m apps.demo

test: lint
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy apps tools
	$(BIN)/lint-imports --no-logo

# Needs more compilers, emulators and CUDA's tools; `.ci/run` installs them.
test-slow: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -n auto -m slow

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.cpu
	$(BIN)/python -m benchmarks.call_overhead
	$(BIN)/python benchmarks/scheduling/compare.py --install-exo
	$(BIN)/python benchmarks/scheduling/scaling.py
	$(BIN)/python -m benchmarks.gpu_scheduling
	$(BIN)/python -m benchmarks.cuda_emulator

# The second step needs only a GPU, nvcc, Python and numpy, so it can run on another machine.
gpu-check: $(VENV)/.installed-dev
	$(BIN)/python -m tools.gpu_check.emit build/gpu-check
	$(BIN)/python build/gpu-check/run.py

clean:
	rm -rf $(VENV) build dist src/*.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: run make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed
