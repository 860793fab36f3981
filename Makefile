PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: train test lint test-slurm benchmark

train: .venv/.installed
	$(BIN)/dqn train pong --preset fast --stop-at-score 18
	$(BIN)/dqn evaluate runs/pong-fast-seed0

test: .venv/.installed
	$(BIN)/pytest --numprocesses 2

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
# Slurm finds no address for itself unless there is one beside 127.0.0.1.
test-slurm: .venv/.installed
	unshare --net sh -c 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && $(BIN)/pytest -m slurm'

benchmark: .venv/.installed
	$(BIN)/pip install --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python scripts/benchmark.py

.venv/.installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
