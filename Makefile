PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint interop install

demo: install
	$(BIN)/atss demo out/demo

test: install
	$(BIN)/pytest -q -n auto --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Other people's trainers on the exports. They stay out of the main environment.
INTEROP ?= .venv-interop
interop: install
	$(PYTHON) -m venv $(INTEROP)
	$(INTEROP)/bin/pip install -q pytest ultralytics sahi supervision
	ATSS=$(abspath $(BIN))/atss $(INTEROP)/bin/python -m pytest -q --confcutdir interop interop

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
