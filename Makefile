PYTHON ?= python3
# Installed first, so that the extras do not choose a newer and larger build.
TORCH ?= torch==2.13.0
STREAMMETRICS_FUZZ_SECONDS ?= 600
# Each required package of pyproject.toml, pinned to its floor.
FLOORS = $(shell $(PYTHON) -c "import tomllib; \
	print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'])" | sed 's/>=/==/g')
# Each worker keeps a run of neighbouring tests, so that two seldom compile the same kernel.
IN_PARALLEL = --numprocesses=auto --maxprocesses=4 --dist=worksteal
# pip byte-compiles nothing, because most modules are never imported. Python must then keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-floors fuzz test-integrations lint bench clean

demo: .venv/ready
	PATH="$(CURDIR)/.venv/bin:$$PATH" python docs/examples/demo.py

test: .venv-test/ready
	.venv-test/bin/pytest -q $(IN_PARALLEL)

test-floors: .venv-floors/ready
	.venv-floors/bin/pytest -q $(IN_PARALLEL)

fuzz: .venv-test/ready
	STREAMMETRICS_FUZZ_SECONDS=$(STREAMMETRICS_FUZZ_SECONDS) .venv-test/bin/pytest -q tests/fuzz

test-integrations: .venv-integrations/ready
	.venv-integrations/bin/pytest -q tests/integrations

# mypy needs the frameworks' own types, so this shares their environment.
lint: .venv-integrations/ready
	.venv-integrations/bin/ruff check .
	.venv-integrations/bin/ruff format --check .
	.venv-integrations/bin/mypy

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ONLY)

.venv/ready: EXTRAS = plot
.venv-test/ready .venv-floors/ready: EXTRAS = test,plot
.venv-floors/ready: PINS = $(FLOORS)
.venv-integrations/ready: EXTRAS = test,test-integrations,lint,plot,torch,lightning,accelerate,transformers,dask,spark
.venv-bench/ready: EXTRAS = bench,plot,spark
.venv-integrations/ready .venv-bench/ready: FIRST = $(TORCH)

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$(if $(FIRST),$*/bin/pip install -q --no-compile "$(FIRST)")
	$*/bin/pip install -q --no-compile -e ".[$(EXTRAS)]" $(PINS)
	touch $@

clean:
	rm -rf .venv .venv-test .venv-floors .venv-integrations .venv-bench build
