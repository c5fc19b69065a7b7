PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PYTEST := PATH="$(abspath $(BIN)):$$PATH" pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo lab test test-slow test-toolchains test-install lint docs vsix system-packages

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/python examples/detector.py

lab: $(READY)
	PATH="$(abspath $(BIN)):$$PATH" jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) notebooks/quick-start.ipynb

system-packages:
	.ci/system-packages

test: $(READY)
	$(PYTEST) -m "not slow and not toolchain"

test-slow: $(READY) system-packages
	$(PYTEST) -m "slow and not toolchain"

test-toolchains: $(READY)
	$(BIN)/opcheck install
	$(BIN)/opcheck install ort-cpu@1.14 litert-cpu@tflite-2.8 litert-cpu@tflite-2.16 litert-cpu@1.0
	$(BIN)/pytest -m toolchain

test-install:
	$(PYTHON) .ci/check_install.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

vsix: system-packages
	cd editors/vscode && npm ci --no-audit --no-fund && npm run package

docs: $(READY)
	$(BIN)/python docs/generate.py
