# Each target sets up what it needs in .venv. All you need is Python 3.11 or later and a C compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
# As pip does for a wheel, so that a start is quick even where Python may not write bytecode.
PRECOMPILE := $(BIN)/python -m compileall -q src/loopwright src/loopwright/stdlib/ src/loopwright/platforms/
TORCH ?= torch==2.13.0

.PHONY: demo test lint test-slow docs bench bench-all gpu-check clean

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
test-slow: $(VENV)/.installed-slow
	$(BIN)/python -m pytest -q -n auto -m slow

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build --strict --site-dir build/site

# The CPU apps beside their peers. `make bench PAGE=docs` rewrites the manual's performance page.
PAGE ?= build/bench
bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks.cpu --save build/bench
	$(BIN)/python -m benchmarks.cpu.report build/bench $(PAGE)

# Every other figure in the manual.
bench-all: bench $(VENV)/.installed-slow
	$(BIN)/python -m benchmarks.auto.peers
	$(BIN)/python -m benchmarks.auto.apps --tune 60
	$(BIN)/python -m benchmarks.auto.model
	$(BIN)/python -m benchmarks.accelerator_traffic
	$(BIN)/python -m benchmarks.vulkan_sgemm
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
	$(INSTALL) --editable .
	$(PRECOMPILE)
	@touch $@

$(VENV)/.installed-dev: setup.cfg | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	$(PRECOMPILE)
	@touch $@ $(VENV)/.installed

$(VENV)/.installed-slow: $(VENV)/.installed-dev
	$(INSTALL) '$(TORCH)' --editable '.[slow-tests,tpu,vulkan]'
	@touch $@

$(VENV)/.installed-docs: $(VENV)/.installed-dev
	$(INSTALL) --editable '.[docs]'
	@touch $@

$(VENV)/.installed-bench: $(VENV)/.installed-dev
	$(INSTALL) '$(TORCH)' --editable '.[bench]'
	@touch $@
