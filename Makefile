PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-gpu test-oldest lint docs bench-setup clean

demo: $(VENV)/.demo
	$(BIN)/python -m benchmarks.demo

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

# The tests of tensors, and then their benchmark, on a GPU. It needs a CUDA build of torch.
test-gpu: $(VENV)/.test
	SKLEARN_BUDGET_DEVICE=cuda $(BIN)/python -m pytest -q tests/storage/test_devices.py
	SCIPY_ARRAY_API=1 $(BIN)/python -m benchmarks.device --device cuda

test-oldest:
	$(PYTHON) -m venv build/oldest
	build/oldest/bin/pip install --quiet --constraint .ci/oldest.txt --editable ".[test]"
	build/oldest/bin/python -m pytest -q -n 2 --dist loadfile

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/html

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench-setup: $(VENV)/.bench

clean:
	rm -rf $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that a target installs only what it needs, once.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
