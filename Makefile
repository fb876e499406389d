PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint format

demo: .venv-demo/installed
	.venv-demo/$(BIN)/backslide demo

test: lint
	.venv/$(BIN)/pytest -n 2

lint: .venv/installed
	.venv/$(BIN)/ruff check .
	.venv/$(BIN)/ruff format --check .
	.venv/$(BIN)/mypy
	.venv/$(BIN)/lint-imports

format: .venv/installed
	.venv/$(BIN)/ruff check --fix-only .
	.venv/$(BIN)/ruff format .

.venv/installed: EXTRA := dev
.venv-demo/installed: EXTRA := local
%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $*
	$*/$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(EXTRA)]"
	touch $@
