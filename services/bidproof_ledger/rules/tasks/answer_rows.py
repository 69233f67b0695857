"""The short form in which an answer is stored. The view `answers` gives it back exactly."""

import re
from binascii import a2b_base64

from bidproof.market.messages import SignedAnswer
from bidproof_ledger.rows import AnswerRow, Signer
from bidproof_ledger.rows.tasks import TaskRecord

_AUCTION = re.compile(r"(?:[0-9a-f]{2})+")
# Base64 has other spellings of the same 64 bytes, and the log's hash covers the text.
_PLAIN_SIGNATURE = re.compile(r"[A-Za-z0-9+/]{85}[AQgw]==")


def row_of(task: TaskRecord, signer: Signer, answer: SignedAnswer) -> AnswerRow:
    auction, rest = _without_known_fields(task, signer, answer)
    is_plain = _PLAIN_SIGNATURE.fullmatch(signature := answer.signature)
    return AnswerRow(
        task=task.number,
        price=answer.price,
        place=task.answers_count,
        revision=task.revision,
        round=answer.round,
        signer=signer.number,
        work=answer.work,
        kind=answer.kind,
        version="" if answer.version == answer.build else answer.version,
        build=answer.build,
        result_hash=bytes.fromhex(answer.result_hash),
        files=answer.files,
        auction=auction,
        rest=rest.encode(),
        signature=a2b_base64(signature) if is_plain else signature.encode(),
    )


def _without_known_fields(
    task: TaskRecord, signer: Signer, answer: SignedAnswer
) -> tuple[bytes | None, str]:
    """Its auction and the rest of its body, or no auction and the whole body."""
    before = (
        f'{{"kind":"{answer.kind}","deployment":"{signer.deployment}",'
        f'"requester":"{task.requester}","task":"{task.id}","round":{answer.round},'
        f'"agent":"{signer.agent}","auction":"'
    )
    after = f'","work":"{answer.work}","input_hash":"{task.input_hash}",'
    if answer.body.startswith(before):
        auction, is_found, rest = answer.body[len(before) :].partition(after)
        if is_found and _AUCTION.fullmatch(auction):
            return bytes.fromhex(auction), rest
    return None, answer.body
