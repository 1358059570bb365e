PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The tests start Python many times, so let it cache bytecode.
unexport PYTHONDONTWRITEBYTECODE

# A stamp under .venv records that a set of extras is installed.
extras.base :=
extras.dev := [dev,sdp,dask,xlsx]
extras.lab := [lab]
extras.bench := [bench]

PAPER := $(wildcard nbs/3_paper/0[1-6]_*.ipynb)
BENCH := $(wildcard nbs/3_paper/0[78]_*.ipynb)

.PHONY: demo test test-slow lint lab export notebooks paper clear-cache bench docs

demo: .venv/base.stamp
	$(BIN)/python tools/demo.py

PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

test: lint
	$(PYTEST) -m "not slow"

test-slow: .venv/dev.stamp
	$(PYTEST) -m slow

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: .venv/dev.stamp .venv/lab.stamp
	$(BIN)/jupyter lab nbs

export: .venv/dev.stamp
	$(BIN)/ruff format nbs
	$(BIN)/nbdev-export
	$(BIN)/python tools/readme.py

notebooks: export
	$(BIN)/python tools/run_notebooks.py $(filter-out $(PAPER) $(BENCH),$(shell find nbs -name '*.ipynb' -not -path '*/.*' | sort))
	$(BIN)/python tools/demo.py nbs/before_after.png
	$(BIN)/python tools/readme.py

paper: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/python tools/run_notebooks.py $(PAPER)

clear-cache:
	rm -rf nbs/3_paper/.cache

bench: .venv/dev.stamp .venv/bench.stamp
	$(BIN)/python tools/run_notebooks.py $(BENCH)

docs: .venv/dev.stamp
	bash tools/build_docs.sh

.venv/%.stamp: pyproject.toml settings.ini | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".$(extras.$*)"
	touch $@

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
