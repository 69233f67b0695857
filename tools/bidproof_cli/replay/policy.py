"""The policy that a replay follows."""

import sys

from bidproof.errors import Invalid
from bidproof.protocol.tasks import Verify
from bidproof.sheets.json_rows import parse_json

_DEFAULT_CONFIDENCE = 0.99
_VOTING = {"min_verifiers", "threshold", "on_tie"}


def policy_of(text: str) -> Verify:
    """Parse `--verify`. Naming a field of the voting rule, and no confidence, selects that rule."""
    try:
        given = parse_json(text)
        if not isinstance(given, dict):
            raise Invalid('must be an object, such as {"confidence": 0.95}')
        if given.get("method", "recompute") != "recompute" or "compare" in given:
            raise Invalid("a replay compares recorded answers exactly; remove method and compare")
        default = {} if given.keys() & _VOTING else {"confidence": _DEFAULT_CONFIDENCE}
        verify = Verify.from_python(default | given)
    except Invalid as error:
        raise Invalid(f"--verify: {error}") from None
    if verify.confidence is None or "max_verifiers" in given:
        return verify
    return verify.model_copy(update={"max_verifiers": sys.maxsize})
