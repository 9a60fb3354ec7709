PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := -m pytest -q -n 2 --dist loadfile

.PHONY: demo test test-gpu test-oldest test-newest test-windows test-processes lint docs bench-setup clean

demo: $(VENV)/.demo
	$(BIN)/python -m benchmarks.demo

# Every test but those that spend most of their time waiting for deadlines. pyproject.toml has the markers.
test: $(VENV)/.test
	$(BIN)/python $(PYTEST) -m "not processes and not slow"

# The tests of tensors, and then their benchmark, on a GPU. It needs a CUDA build of torch.
test-gpu: $(VENV)/.test
	SKLEARN_BUDGET_DEVICE=cuda $(BIN)/python -m pytest -q tests/storage/test_devices.py
	SCIPY_ARRAY_API=1 $(BIN)/python -m benchmarks.device --device cuda

test-oldest:
	$(PYTHON) -m venv build/oldest
	build/oldest/bin/pip install --quiet --constraint .ci/oldest.txt --editable ".[test]"
	build/oldest/bin/python $(PYTEST)

# Python 3.14 with the newest libraries, and Windows's own Python under Wine. Both need micromamba.
test-newest:
	.ci/newest test-arrays $(PYTEST)

test-windows:
	.ci/windows test-arrays $(PYTEST)

# The slow tests. Then what differs between systems: on this one, with macOS's ways, on Python 3.14, and on Windows.
test-processes: $(VENV)/.test
	$(BIN)/python $(PYTEST) -m slow
	$(BIN)/python $(PYTEST) -m processes
	_SKLEARN_BUDGET_AS_MACOS=1 $(BIN)/python $(PYTEST) -m processes
	.ci/newest test-processes $(PYTEST) -m processes
	.ci/windows test-processes $(PYTEST) -m processes

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/html

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: $(VENV)/.bench

clean:
	rm -rf $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that a target installs only what it needs, once.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
