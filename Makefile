PYTHON ?= python3
# Installed first, so that the extras do not choose a newer and larger build.
TORCH ?= torch==2.13.0

.PHONY: demo test test-integrations lint bench clean

demo: .venv/ready
	PATH="$(CURDIR)/.venv/bin:$$PATH" python docs/examples/demo.py

test: .venv-test/ready
	.venv-test/bin/pytest -q --numprocesses=auto --maxprocesses=4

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
.venv-test/ready: EXTRAS = test,plot
.venv-integrations/ready: EXTRAS = test,test-integrations,lint,plot,torch,lightning,transformers,dask,spark
.venv-bench/ready: EXTRAS = bench,plot,spark
.venv-integrations/ready .venv-bench/ready: FIRST = $(TORCH)

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$(if $(FIRST),$*/bin/pip install -q "$(FIRST)")
	$*/bin/pip install -q -e ".[$(EXTRAS)]"
	touch $@

clean:
	rm -rf .venv .venv-test .venv-integrations .venv-bench build
