PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
INSTALLED := .venv/installed-$(EXTRAS)
DELEGATE := edgekit/runtime/lib/host/libedgekit_delegate.so
C_SOURCES := $(shell find edgekit/runtime -name '*.[ch]')

.PHONY: setup demo test fuzz lint

# Installing compiles the C parts, so whether they are stale shows only afterwards.
setup: $(INSTALLED)
	@$(MAKE) --silent $(DELEGATE)

demo: setup
	$(BIN)/edgekit demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

fuzz: setup
	$(BIN)/python -m tests.runtime.fuzz.fuzzers

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run -Werror $(C_SOURCES) $(wildcard tests/runtime/fuzz/*.[ch])

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[$(EXTRAS)]'
	touch $@

$(DELEGATE): $(C_SOURCES) $(wildcard edgekit/runtime/*.py edgekit/runtime/gpu/*.cl)
	$(BIN)/python -m edgekit.runtime.build
