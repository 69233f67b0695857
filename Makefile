BIN := .venv/bin

.PHONY: demo test lint lock asyncapi setup setup-node

# Watch a cheap liar win a task and get caught. Takes COMPANIES=<table> and SYMBOL=<symbol>.
demo: setup
	@$(BIN)/python examples/due_diligence/demo.py \
		$${COMPANIES:+--companies "$$COMPANIES"} $${SYMBOL:+--symbol "$$SYMBOL"}

test: setup-node
	$(BIN)/pytest -n 2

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
