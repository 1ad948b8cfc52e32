PYTHON ?= python3
BIN := .venv/bin
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install demo test quick lint benchmark

install: .venv/installed

.venv/installed: pyproject.toml uv.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(BIN)/uv sync --quiet --frozen --all-extras --compile-bytecode --python $(BIN)/python
	touch $@

demo: install
	$(BIN)/stegmeter run experiment=demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

quick: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m 'not slow'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers bring PyTorch and other licences, so they get an environment of their own. pySTC needs Python 3.12.
.venv-peers: | install
	$(BIN)/uv venv --python 3.12 $@
	$(BIN)/uv pip install --python $@ conseal==2025.11 sealwatch==2025.9 pystcstego==0.1.0 threadpoolctl

benchmark: install .venv-peers
	$(BIN)/python benchmarks/speed.py --peers .venv-peers/bin/python $(ARGS)
