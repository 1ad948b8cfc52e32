PYTHON ?= python3
BIN := .venv/bin
UV_PIP := VIRTUAL_ENV=.venv $(BIN)/uv pip
TORCH := torch==2.13.0
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install neural demo test quick lint benchmark

install: .venv/installed

.venv/installed: pyproject.toml uv.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(BIN)/uv sync --quiet --frozen --inexact --all-extras --no-extra neural --compile-bytecode --python $(BIN)/python
	touch $@

neural: .venv/neural

# PyPI's PyTorch for Linux brings gigabytes of CUDA. This takes the CPU build, from where pip is set to look or else
# from PyTorch's own index, and leaves a PyTorch that is there already as it is.
.venv/neural: .venv/installed
	$(UV_PIP) show --quiet torch \
		|| $(PYTHON) -m pip --python $(BIN)/python install --quiet $(TORCH)+cpu 2>/dev/null \
		|| $(UV_PIP) install --quiet --torch-backend cpu $(TORCH) torchvision
	$(UV_PIP) install --quiet timm "$$($(UV_PIP) freeze | grep '^torch[= ]')"
	touch $@

demo: install
	$(BIN)/stegmeter run experiment=demo

test: neural
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

quick: neural
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m 'not slow'

lint: neural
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
