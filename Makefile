# `make demo`, `make test` and `make lint` do all their own set-up. Pass options with ARGS="...".
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo bench docs test test-slow test-newest lint setup compiler device-tools mpi

demo: setup
	$(BIN)/fortlane demo xgc $(ARGS)

# Each file stays with one worker, so that its kernels are built once.
# Many tests start a Python of their own, which under PYTHONDONTWRITEBYTECODE would compile the package each time.
test: setup device-tools mpi
	@$(BIN)/python -m compileall -q bridge py
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile -m "not slow and not newest" $(ARGS)

test-slow: setup mpi
	$(BIN)/python -m pytest -m slow $(ARGS)

# The tests that depend most on the compiler's release, under the newest gfortran of conda-forge.
NEWEST := $(CURDIR)/$(VENV)/newest
test-newest: setup
	@[ -x "$(NEWEST)/bin/gfortran" ] || micromamba create --yes --quiet --prefix "$(NEWEST)" -c conda-forge "gfortran=16"
	FC="$(NEWEST)/bin/gfortran" $(BIN)/python -m pytest --numprocesses auto --dist loadfile -m "not slow" \
		tests/newer tests/faults tests/ops $(ARGS)

# The yardstick has a port to C++.
bench: setup device-tools mpi
	@command -v g++ >/dev/null || .ci/install g++
	$(BIN)/python benchmarks/run.py $(ARGS)

# The site goes into build/site. `.venv/bin/mkdocs serve` shows it, with search.
docs: $(VENV)/ready
	$(BIN)/mkdocs build --strict $(ARGS)

lint: setup mpi
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/fortitude check fortran benchmarks docs

setup: compiler $(VENV)/ready

compiler:
	@[ -n "$$FC" ] || command -v gfortran >/dev/null || .ci/install gfortran

# The tests of the back end "cuda" assemble with ptxas. They need no GPU.
device-tools: $(VENV)/ready
	@PYTHONPATH=tests $(BIN)/python -c 'from device.support import ptxas; raise SystemExit(not ptxas())' || \
		$(BIN)/python -m pip install --quiet --disable-pip-version-check nvidia-cuda-nvcc

# mpi4py must use the MPI that DEPENDS("mpi") links. Its wheel does not find Debian's, so it is built here.
# It only forwards calls, so it needs no optimising, which would take minutes.
mpi: compiler $(VENV)/ready
	@{ command -v mpicc && command -v mpif90 && command -v mpiexec; } >/dev/null || .ci/install mpi
	@MPI4PY_RC_INITIALIZE=0 $(BIN)/python -c 'from mpi4py import MPI' 2>/dev/null || { echo "Building mpi4py"; \
		CFLAGS=-O0 $(BIN)/python -m pip install --quiet --disable-pip-version-check \
			--force-reinstall --no-cache-dir --no-binary mpi4py "$$($(BIN)/python -c '$(PROJECT); print(*mpi)')"; }

PROJECT = import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	mpi = project["optional-dependencies"].pop("mpi")
REQUIREMENTS := $(PROJECT); \
	print(*sum(project["optional-dependencies"].values(), project["dependencies"]), sep="\n")
HAS_HEADERS := import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))
# The relative paths serve a checkout that has moved, and the absolute ones an environment that is reached through a link.
LINK_CHECKOUT := import os, sysconfig; site = sysconfig.get_path("purelib"); folders = ("bridge", "py"); \
	print(*(os.path.relpath(folder, site) for folder in folders), *map(os.path.abspath, folders), sep="\n", \
	file=open(site + "/fortlane_dev.pth", "w"))

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "fortlane needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }
	@$(PYTHON) -c 'import ensurepip; $(HAS_HEADERS)' 2>/dev/null || .ci/install python
	$(PYTHON) -m venv $(VENV)

# Only the libraries are installed. The checkout itself goes on the path, so edits need no reinstall.
$(VENV)/ready: pyproject.toml | $(BIN)/pip
	@echo "Installing the libraries of pyproject.toml into $(VENV)"
	@$(BIN)/python -c '$(REQUIREMENTS)' > $(VENV)/requirements.txt
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $(VENV)/requirements.txt
	@$(BIN)/python -c '$(LINK_CHECKOUT)'
	@printf '%s\n' '#!/bin/sh' \
		'exec "$$(dirname "$$0")/python" -P -c "from fortlane.cli.main import main; raise SystemExit(main())" "$$@"' \
		> $(BIN)/fortlane
	@chmod +x $(BIN)/fortlane
	@touch $@
