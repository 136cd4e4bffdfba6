PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
EXTRAS ?= test
NATIVE := $(shell find native -name "*.?pp")

.PHONY: install demo test lint clean

install: $(VENV)/installed-$(EXTRAS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The extra `dev` includes `test`.
$(VENV)/installed-%: pyproject.toml CMakeLists.txt $(NATIVE) | $(BIN)/python
	@echo "Compiling the native modules takes a few minutes."
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ $(if $(filter dev,$*),$(VENV)/installed-test)

demo: install
	$(BIN)/python examples/demo.py build/demo

test: install
	$(BIN)/python -m pytest -q --numprocesses=auto --dist=loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf $(VENV) build dist
