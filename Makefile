PYTHON ?= python3
BIN := .venv/bin
UV := .venv-uv/bin/uv
# PyPI's PyTorch for Linux brings gigabytes of CUDA. Name another of uv's backends, or none for PyPI's.
TORCH_BACKEND ?= cpu
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install neural demo test quick lint benchmark

# uv has an environment of its own, so that it can find or fetch the Python that .python-version names.
$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet uv

install: .venv/installed

.venv/installed: pyproject.toml uv.lock .python-version | $(UV)
	$(UV) sync --quiet --frozen --inexact --all-extras --no-extra neural --compile-bytecode
	touch $@

neural: .venv/neural

# If PyTorch's own index cannot be reached, PyPI serves.
INSTALL_NEURAL := $(UV) pip install --quiet --python $(BIN)/python torch~=2.16.0 timm
.venv/neural: .venv/installed
	$(if $(TORCH_BACKEND),$(INSTALL_NEURAL) --torch-backend $(TORCH_BACKEND) ||) $(INSTALL_NEURAL)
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
.venv-peers: | $(UV)
	$(UV) venv --python 3.12 $@
	$(UV) pip install --python $@ conseal==2025.11 sealwatch==2025.9 pystcstego==0.1.0 threadpoolctl

benchmark: install .venv-peers
	$(BIN)/python benchmarks/speed.py --peers .venv-peers/bin/python $(ARGS)
