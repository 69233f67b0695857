BIN := .venv/bin

.PHONY: bench bench-log fixtures chaos bench-trust bench-collusion demo test test-quick lint lock asyncapi setup setup-tests setup-node setup-compose setup-pgbouncer up down simulate

# Certify 1,000 labels. Then watch a cheap liar win a task and get caught, which takes
# COMPANIES=<table> and SYMBOL=<symbol>. With CONSOLE=1 its market stays open in the console.
demo: setup
	@$(BIN)/python examples/certified_labels/demo.py
	@$(BIN)/python examples/due_diligence/demo.py \
		$${COMPANIES:+--companies "$$COMPANIES"} $${SYMBOL:+--symbol "$$SYMBOL"} $${CONSOLE:+--console}

# The tests start hundreds of processes, each of which might otherwise compile the sources anew.
# There are more workers than CI has cores, since many tests wait for a lease or a timeout.
test: setup-tests
	@$(BIN)/python -m compileall -q shared services tools
	$(BIN)/pytest -n 4 --dist worksteal

# The tests that need no server and start no process, and ten storms. They take under a minute.
test-quick: setup
	$(BIN)/pytest -q -n 2 --dist worksteal tests/unit tests/simulation/test_seeds.py

# Measure speed beside the peers, against the targets. Takes TASKS=10000, ROUNDS=3, CHART=<file>
# and ONLY=peers, scale, replicas, slots or upkeep.
bench: setup .venv/peers/installed .venv/release/installed
	@$(BIN)/python -m compileall -q shared services tools
	@PYTHONPATH=tests $(BIN)/python -m bench.speed --peers-python .venv/peers/bin/python \
		--release-python .venv/release/bin/python \
		$${TASKS:+--tasks "$$TASKS"} $${ROUNDS:+--rounds "$$ROUNDS"} $${CHART:+--chart "$$CHART"} \
		$${ONLY:+--only $$ONLY}

.venv/peers/installed: tests/bench/speed/peers/requirements.txt | setup
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

LAST_RELEASE = $(shell sed -n 's/^commit = "\(.*\)"/\1/p' tests/fixtures/released.toml | tail -n 1)

.venv/release/installed: tests/fixtures/released.toml | setup
	$(BIN)/python -m venv --clear $(@D)
	git archive --prefix source/ $(LAST_RELEASE) | tar -x -C $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check \
		--constraint $(@D)/source/requirements.lock $(@D)/source
	touch $@

# Measure the trust model. Takes DATA=<folder of recorded sets> and ONLY=recorded, confidence or simulated.
bench-trust: setup .venv/crowd-kit/installed
	$(BIN)/python tests/bench/trust/run.py --data "$${DATA:-../shared/data/crowd}" \
		--crowd-kit .venv/crowd-kit/bin/python $${ONLY:+--only "$$ONLY"}
	[ "$$ONLY" = simulated ] || $(BIN)/python tests/bench/trust/certify.py --data "$${DATA:-../shared/data}"

# Measure how often colluders get a wrong result past the default vote.
bench-collusion: setup
	@PYTHONPATH=tests $(BIN)/python -m simulation.collusion

.venv/crowd-kit/installed: | setup
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet crowd-kit==1.4.2
	touch $@

COMPOSE := docker compose -f deploy/compose.yaml $(if $(CLUSTER),-f deploy/compose.cluster.yaml)

# A whole deployment, in containers. CLUSTER=1 gives three NATS nodes and two of each service.
up:
	$(COMPOSE) build
	$(COMPOSE) up --wait --remove-orphans

down:
	$(COMPOSE) down --remove-orphans

# Strike a whole market with seeded faults. Takes FAULTS=500, SEED=<n>, NODES=1 and BUG=<name>.
chaos: setup
	PYTHONPATH=tests $(BIN)/python -m chaos $${FAULTS:+--faults "$$FAULTS"} \
		$${SEED:+--seed "$$SEED"} $${NODES:+--nodes "$$NODES"} $${BUG:+--bug "$$BUG"}

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

RESOLVE = $(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
	--quiet --no-annotate --custom-compile-command "make lock" $(if $(UPGRADE),--upgrade)

# Run after changing the dependencies in pyproject.toml. Versions that still fit are kept,
# unless UPGRADE=1.
lock: setup
	$(RESOLVE) --output-file requirements.lock
	$(RESOLVE) --output-file requirements-lowest.lock --resolution lowest-direct

# Run after changing a message or adding a verb.
asyncapi: setup
	$(BIN)/python -m bidproof_cli.asyncapi docs/reference/asyncapi.json

# Record this version's public surface, database dump and receipt. Refused once it is released.
fixtures: setup
	PYTHONPATH=tests $(BIN)/python -m compatibility

setup:
	@scripts/setup

setup-tests:
	@scripts/setup tests

setup-node: setup
	@scripts/setup node

setup-compose: setup
	@scripts/setup compose

setup-pgbouncer: setup
	@scripts/setup pgbouncer

# Time the log's appends and proofs at 100,000 and 1,000,000 entries.
bench-log: setup
	$(BIN)/python tests/bench/log.py

# Drive the rules through 10,000 seeded storms. Takes SEEDS=<count>, or SEED=<seed> for one's story.
simulate: setup
	@PYTHONPATH=tests $(BIN)/python -m simulation $${SEEDS:+--seeds "$$SEEDS"} $${SEED:+--seed "$$SEED"}
