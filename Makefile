PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
DELEGATE := edgekit/runtime/lib/host/libedgekit_delegate.so
C_SOURCES := $(shell find edgekit/runtime -name '*.[ch]')

.PHONY: setup demo test lint

setup: $(DELEGATE)

demo: setup
	$(BIN)/edgekit demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run -Werror $(C_SOURCES)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

$(DELEGATE): $(C_SOURCES) edgekit/runtime/build.py | $(INSTALLED)
	$(BIN)/python -m edgekit.runtime.build
