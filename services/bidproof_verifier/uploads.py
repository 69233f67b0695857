"""Asks the ledger which of a verdict's files its author has uploaded. A hash alone is no file."""

from contextlib import suppress

from bidproof.errors import BidproofError
from bidproof.market.messages import Uploads, WhichWereUploaded
from bidproof.protocol.packs import Answers
from bidproof.protocol.work import Verdict
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader
from bidproof_verifier.state import VerifierState


def names_files(body: Verdict | Answers) -> bool:
    """A packed verdict that hides the word gets no lookup, and so none of its files counts."""
    if isinstance(body, Verdict):
        return bool(body.files)
    return any('"files"' in packed.body for packed in body.answers)


async def uploaded(
    reader: Reader[VerifierState], request: Request[Verdict] | Request[Answers]
) -> Uploads:
    body = request.body
    hashes = _hashes(body) if isinstance(body, Verdict) else _packed_hashes(body)
    question = WhichWereUploaded(agent=request.sender.name, hashes=hashes)
    return await reader.ask("ledger", question, Uploads)


def _hashes(verdict: Verdict) -> list[str]:
    return [file.sha256 for file in verdict.files.values()]


def _packed_hashes(pack: Answers) -> list[str]:
    hashes = []
    for packed in pack.answers:
        with suppress(BidproofError):  # the rule refuses it, in its own place
            hashes += _hashes(Verdict.from_json(packed.body))
    return hashes
