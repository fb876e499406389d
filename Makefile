PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test quick test-sdks lint format docs benchmark

demo: .venv-demo/installed
	.venv-demo/$(BIN)/backslide demo

# Many tests start a process, which would compile the source anew where no bytecode is kept.
unexport PYTHONDONTWRITEBYTECODE

test: lint
	.venv/$(BIN)/pytest -n 2 --dist worksteal

quick: .venv/installed
	.venv/$(BIN)/pytest -n 2 -m "not real_model" $(addprefix tests/,api checks contract core engine prompts running text)

test-sdks: .venv/installed .venv-sdks/ready
	.venv/$(BIN)/pytest -n 2 --dist worksteal tests/sdks/test_sdks.py

lint: .venv/installed
	.venv/$(BIN)/ruff check .
	.venv/$(BIN)/ruff format --check .
	.venv/$(BIN)/mypy
	.venv/$(BIN)/lint-imports

format: .venv/installed
	.venv/$(BIN)/ruff check --fix-only .
	.venv/$(BIN)/ruff format .

docs: .venv/installed
	.venv/$(BIN)/python tools/cli_reference.py
	.venv/$(BIN)/python tools/check_reference.py
	.venv/$(BIN)/python -m backslide.suite.schema docs/backslide.schema.json

benchmark: .venv/installed .venv-peer/ready
	.venv/$(BIN)/python benchmarks/speed.py "$(CURDIR)/.venv-peer/$(BIN)/python"

.venv-sdks/ready: tests/sdks/requirements.txt tests/sdks/package.json
	$(PYTHON) -m venv --clear .venv-sdks
	.venv-sdks/$(BIN)/python -m pip install --quiet --requirement tests/sdks/requirements.txt
	cp tests/sdks/package.json .venv-sdks
	npm install --silent --no-package-lock --no-audit --no-fund --prefix .venv-sdks
	touch $@

.venv-peer/ready:
	$(PYTHON) -m venv .venv-peer
	.venv-peer/$(BIN)/python -m pip install --quiet "pydantic-evals==2.82.*" openai jsonschema-rs
	touch $@

.venv/installed: EXTRA := dev
.venv-demo/installed: EXTRA := local
%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $*
	$*/$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(EXTRA)]"
	touch $@
