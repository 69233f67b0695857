"""The decisions service, as the runtime runs it."""

from dataclasses import replace

from bidproof.runtime.definition import Service
from bidproof_decisions.ledger_lookup import PREPARATIONS
from bidproof_decisions.prefetch import prefetch
from bidproof_decisions.queries import QUERIES
from bidproof_decisions.rules.routes import RULES
from bidproof_decisions.state import DecisionsState
from bidproof_decisions.webhook_sender import deliver

_COMMANDS = {
    verb: replace(command, prepare=PREPARATIONS.get(verb))
    for verb, command in RULES.commands.items()
}

SERVICE = Service(
    name="decisions",
    peers=("ledger",),
    new_state=lambda config, deployment: DecisionsState(config.tuning, deployment),
    rules=replace(RULES, commands=_COMMANDS),
    queries=QUERIES,
    prefetch=prefetch,
    background=deliver,
)
