"""The verifier, as the runtime runs it."""

from bidproof.runtime.definition import Service
from bidproof_verifier.rules import RULES
from bidproof_verifier.rules.court import Court

SERVICE = Service(
    name="verifier",
    peers=("ledger",),
    new_state=lambda config, deployment: Court(config.tuning, deployment),
    rules=RULES,
)
