# Not 3.15, for which scikit-image and wordcloud have no builds yet.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
CORES ?= all
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-cluster host gpu-check lint format pins

demo: $(VENV)/.installed
	$(BIN)/snakemake --cores $(CORES) --quiet rules host
	@$(BIN)/apasi table results/demo

# Two files at a time. With more threads than cores, torch would crawl.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
test: $(VENV)/.installed-dev
	$(PYTEST)

# Needs root, SLURM and Apptainer, which .ci/run installs.
test-cluster: $(VENV)/.installed-dev
	$(PYTEST) tests/cluster

# For a login node: Snakemake and its local rules, without torch.
host: $(VENV)/.installed-host

# To use a Python that is already set up for the GPU: make gpu-check GPU_PYTHON=python
GPU_PYTHON ?= $(BIN)/python
# Most of their time is compiling, on one core each.
GPU_TESTS ?= 4
gpu-check: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),$(VENV)/.installed-dev)
	@$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("Error: torch sees no GPU.")'
	OMP_NUM_THREADS=1 $(GPU_PYTHON) -m pytest tests/engine tests/gvf/test_loss.py tests/check/test_unlikelihood.py \
		-m gpu_check --numprocesses $(GPU_TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/mypy

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules

# Needs uv. The three are resolved together, so that they fit in one environment.
COMPILE := uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate
pins:
	mkdir -p $(VENV)
	$(COMPILE) envs/*.in > $(VENV)/all.txt
	for name in host compute dev; do $(COMPILE) envs/$$name.in -c $(VENV)/all.txt > envs/$$name.txt; done

$(VENV)/.installed-host: envs/host.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("Error: apasi needs Python 3.14. Run make with PYTHON=python3.14.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -r envs/host.txt
	$(BIN)/pip install --no-deps --editable .
	touch $@

$(VENV)/.installed: $(VENV)/.installed-host envs/compute.txt
	$(BIN)/pip install -r envs/compute.txt
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed envs/dev.txt
	$(BIN)/pip install -r envs/dev.txt
	touch $@
