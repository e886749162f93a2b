PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint test-slurm bench gpu

install: $(VENV)/.installed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

demo: $(VENV)/.installed
	$(BIN)/python train.py -m experiment=quick
	$(BIN)/python evaluate.py

test: $(VENV)/.with-dev
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist loadfile

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
test-slurm: $(VENV)/.with-dev
	tests/with-slurm $(BIN)/python -m pytest --quiet --numprocesses 2 -m slurm tests/cli tests/execution

# Needs ECC_DATA or a network. Other parts: make bench PARTS="scale frontier"
bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(PARTS)

gpu: $(VENV)/.with-dev
	$(BIN)/python -c "import torch, sys; sys.exit(None if torch.cuda.is_available() else 'torch finds no GPU here.')"
	$(BIN)/python -m pytest --quiet -k cuda
	$(BIN)/python -m benchmarks gpu
