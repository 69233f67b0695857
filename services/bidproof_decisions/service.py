"""The decisions service, as the runtime runs it."""

from dataclasses import replace

from bidproof.runtime.definition import Service
from bidproof_decisions.courier import deliver
from bidproof_decisions.preparing import PREPARATIONS
from bidproof_decisions.reading import QUERIES
from bidproof_decisions.rules import RULES
from bidproof_decisions.rules.docket import Docket
from bidproof_decisions.store import prefetch

_COMMANDS = {
    verb: replace(command, prepare=PREPARATIONS.get(verb))
    for verb, command in RULES.commands.items()
}

SERVICE = Service(
    name="decisions",
    peers=("ledger",),
    new_state=lambda config, deployment: Docket(config.tuning, deployment),
    rules=replace(RULES, commands=_COMMANDS),
    queries=QUERIES,
    prefetch=prefetch,
    background=deliver,
)
