BIN := .venv/bin

.PHONY: bench-trust demo test lint lock asyncapi setup setup-node

# Watch a cheap liar win a task and get caught. Takes COMPANIES=<table> and SYMBOL=<symbol>.
demo: setup
	@$(BIN)/python examples/due_diligence/demo.py \
		$${COMPANIES:+--companies "$$COMPANIES"} $${SYMBOL:+--symbol "$$SYMBOL"}

test: setup-node
	$(BIN)/pytest -n 2

# Measure the trust model. Takes DATA=<folder of recorded sets> and ONLY=recorded or simulated.
bench-trust: setup .venv/crowd-kit/installed
	$(BIN)/python tests/bench/trust/run.py --data "$${DATA:-../shared/data/crowd}" \
		--crowd-kit .venv/crowd-kit/bin/python $${ONLY:+--only "$$ONLY"}

.venv/crowd-kit/installed: | setup
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet crowd-kit==1.4.2
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run after changing the dependencies in pyproject.toml. Versions that still fit are kept.
lock: setup
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock

# Run after changing a message or adding a verb.
asyncapi: setup
	$(BIN)/python -m bidproof_cli.asyncapi docs/asyncapi.json

setup:
	@scripts/setup

setup-node: setup
	@scripts/setup node

bench-log: setup
	$(BIN)/python tests/bench/log.py
