PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
EXAMPLE := instances/examples/two-racks.yaml

# Or a Python that lacks ensurepip, as Debian's does without python3-venv, leaves a venv that every later run trusts.
.DELETE_ON_ERROR:
.PHONY: kubernetes-tools demo test kernels lint format wheel-test pins

demo: $(VENV)/.installed
	$(BIN)/placement solve $(EXAMPLE)

test: kernels
	$(BIN)/python -m pytest --numprocesses auto --dist loadgroup

# Compiled once here, and not by every test process at the same time.
kernels: $(VENV)/.installed-dev
	$(BIN)/python -c 'from placement.scheduling import warm_up; warm_up()'

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Solves with a wheel installed outside the checkout, where a file or dependency left out of it would be missed.
wheel-test: kernels
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$$scratch" .; \
	$(PYTHON) -m venv "$$scratch/venv"; \
	cp $(EXAMPLE) "$$scratch/request.yaml"; cp constraints.txt "$$scratch"; cd "$$scratch"; \
	venv/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt *.whl; \
	venv/bin/placement solve request.yaml --json > answer.json; \
	venv/bin/placement check request.yaml answer.json; \
	venv/bin/placement report request.yaml answer.json; \
	venv/bin/python -c 'from placement.viewing.page import service_page; assert b"two-racks" in service_page(needs_token=False)'

# Debian or Ubuntu, as root.
apt-install = dpkg -s $(1) >/dev/null 2>&1 || { apt-get update -qq && \
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(1); }
.PHONY: slurm-tools browser-tools pictures

# The tests start a private Slurm from these programs.
slurm-tools:
	$(call apt-install,slurmctld slurmd slurm-client munge)

# Debian, as root. It follows slurm-tools where both are asked for, since apt takes one caller at a time.
browser-tools: | $(filter slurm-tools,$(MAKECMDGOALS))
	$(call apt-install,chromium fonts-dejavu-core)

# The README's picture and plot. Needs Chromium.
pictures: kernels
	$(BIN)/python -m benchmarks.pictures

# Needs micromamba. The real API server for the tests, and the real scheduler for them and for the benchmark.
kubernetes-tools: .tools/kubernetes/bin/kube-apiserver

.tools/kubernetes/bin/kube-apiserver:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/kubernetes --override-channels --channel conda-forge \
		kubernetes-server=1.34.3 etcd

# Needs uv. Keeps the pins that still fit; delete constraints.txt first to renew them all.
pins:
	uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 --fork-strategy fewest \
		--no-annotate --custom-compile-command "make pins" --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Needs Python 3.11+: set PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing placement and its libraries into $(VENV)"
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing placement and its development tools into $(VENV)"
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed
