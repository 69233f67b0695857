"""Who is believed, how much, and whom to ask next. docs/guides/verification.md has the rules."""

from bidproof_verifier.trust.model import RECHECK_HORIZON, Trust
from bidproof_verifier.trust.values import (
    Accept,
    Ask,
    Decision,
    OutOfReach,
    Reliability,
    Said,
    Witness,
)

__all__ = [
    "RECHECK_HORIZON",
    "Accept",
    "Ask",
    "Decision",
    "OutOfReach",
    "Reliability",
    "Said",
    "Trust",
    "Witness",
]
