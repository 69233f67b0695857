"""The verifier, as the runtime runs it."""

from dataclasses import replace

from bidproof.runtime.definition import Service
from bidproof_verifier.rules.routes import RULES
from bidproof_verifier.state import VerifierState
from bidproof_verifier.uploads import names_files, uploaded

_VERDICTS = {
    verb: replace(RULES.commands[verb], prepare=uploaded, needs_preparing=names_files)
    for verb in ("verdict", "verdicts")
}

SERVICE = Service(
    name="verifier",
    peers=("ledger",),
    new_state=lambda config, deployment: VerifierState(config.tuning, deployment),
    rules=replace(RULES, commands={**RULES.commands, **_VERDICTS}),
)
