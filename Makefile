PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint bench

demo: $(VENV)/.installed
	rm -rf build/demo && mkdir -p build/demo
	cd build/demo && $(BIN)/copt example diet && $(BIN)/copt solve diet.yaml
	cd build/demo && $(BIN)/copt example moons && $(BIN)/copt svm train moons.csv -o moons.npz

test: $(VENV)/.installed-test
	$(BIN)/copt warmup
	$(BIN)/pytest -q -n 2

# mypy cannot follow the mapping of folders to packages, so it checks a built copy.
lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lib build/typecheck
	$(BIN)/pip install -q --no-deps --target build/typecheck .
	MYPYPATH=build/typecheck $(BIN)/mypy -p copt

bench: $(VENV)/.installed-bench
	$(BIN)/python -m bench

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
