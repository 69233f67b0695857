"""Work and answers, several to a message. Optional: it pays only where jobs are quick."""

from pydantic import Field

from bidproof.protocol.base import Message
from bidproof.protocol.replies import Problem
from bidproof.protocol.work import Award, Verification

MAX_PACKED_ANSWERS = 256


class Awards(Message):
    """Told in place of `award` to an agent that offers with `packs`."""

    work: list[Award]


class Verifications(Message):
    """Told in place of `verification` to an agent that offers with `packs`."""

    work: list[Verification]


class PackedAnswer(Message):
    body: str = Field(description="The `Result` or `Verdict`, exactly as it was signed")
    signature: str


class Answers(Message):
    """Results, or verdicts. Each is taken or refused as if it had come alone."""

    answers: list[PackedAnswer] = Field(max_length=MAX_PACKED_ANSWERS)


class AnswersTaken(Message):
    refused: dict[int, Problem] = Field(description="By place, from 0. The rest are stored")


def work_pack(bodies: list[bytes]) -> bytes:
    """The JSON of `Awards` or `Verifications`, from that of each piece of work."""
    return b'{"work":[%b]}' % b",".join(bodies)
