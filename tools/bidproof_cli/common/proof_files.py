"""Verifier keys and checkpoints, as they are given on the command line."""

from contextlib import suppress

from bidproof.errors import Invalid
from bidproof.proofs.checkpoints import VerifierKey
from bidproof_cli.common.documents import read_text

_SIGNATURE_START = "\n\n\N{EM DASH} "


def read_key(given: str) -> str:
    """The key itself, or the one in the file that it names."""
    with suppress(Invalid):
        return str(VerifierKey.parse(given))
    try:
        return str(VerifierKey.parse(read_text(given)))
    except Invalid:
        # What was given may be a private key, so it is not repeated.
        raise Invalid(
            "--key is neither a verifier key nor a readable file that holds one; "
            "`bidproof key` prints it"
        ) from None


def read_checkpoint(given: str) -> str:
    """The signed note itself, or the one in the file that it names."""
    text = given if "\n" in given else read_text(given)
    # A shell drops the last line end, and mail changes the others.
    note = text.replace("\r\n", "\n").strip() + "\n"
    if _SIGNATURE_START not in note:
        raise Invalid("--since is not a signed checkpoint; `bidproof checkpoint` prints one")
    return note
