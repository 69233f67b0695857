"""A certificate, and its check with no server."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal

from pydantic import ConfigDict, Field

from bidproof.certificates import rule
from bidproof.certificates.progress import progress_of
from bidproof.certificates.records import (
    Attempt,
    Closing,
    Frozen,
    RowReview,
    digest_of,
    with_review,
)
from bidproof.certificates.requests import Proofs, Proven
from bidproof.common.text import counted, printable
from bidproof.errors import BidproofError, Invalid
from bidproof.proofs import merkle
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, from_base64
from bidproof.protocol.base import Message
from bidproof.protocol.files import FileRef, content_hash
from bidproof.protocol.json_values import canonical
from bidproof.sheets.json_rows import parse_json

FORMAT = "bidproof-certificate/1"
NOT_PROVEN = (
    "that the reviewer, and the answers taken as known, are right",
    "that the operator of the market, who holds the key, drew fairly",
    "that the same rows were not also tried as another batch, or attempted or reviewed since",
)


class Delivered(Message):
    model_config = ConfigDict(extra="forbid")

    id: str
    input: Any
    files: dict[str, FileRef] = Field(default_factory=dict)
    output: Any


class Certificate(Proofs):
    """The proof of how accurate a file of results is. It holds every input and output."""

    model_config = ConfigDict(extra="forbid")

    format: Literal["bidproof-certificate/1"]
    salt: str
    frozen: list[Frozen] = Field(description="The rows of the last attempt that certifies")
    reviews: list[RowReview] = Field(description="All of the batch's, in order")
    rows: list[Delivered] = Field(description="In the file's order")


class Claim(Message):
    """What a certificate says."""

    submission: str
    accuracy: float
    risk: float
    rows: int
    allowed_errors: int
    attempts: int = Field(description="Measurements among them")
    sample: int
    sample_errors: int
    reviewed: dict[str, int] = Field(
        description="By reviewer, the rows that it had the last word on"
    )
    known: int = Field(description="Rows that were taken as right with no review in this batch")
    unreviewed: int
    loosely_compared: int = Field(0, description="Rows whose outputs need not match exactly")
    compare: dict[str, Any] | None = Field(None, description="Their setting, if they share one")

    def lines(self) -> list[str]:
        reviewers = ", ".join(f"{count:,} by {name}" for name, count in self.reviewed.items())
        known = f"; {self.known:,} known, or reviewed in another batch" * bool(self.known)
        draw = (
            f"drew {counted(self.sample, 'row')} at random, and found {self.sample_errors:,} wrong"
        )
        if self.sample_errors:
            draw += ". Those were corrected, and only rows that are safe enough stand"
        if not self.sample:
            draw = "needed no sample, since even all the unreviewed rows may be wrong"
        setting = canonical(self.compare).decode() if self.compare else "settings of their own"
        loosely = f"  On {self.loosely_compared:,} rows, right means alike under {setting}"
        return [
            f"at least {percent(self.accuracy)} of the {counted(self.rows, 'row')} of "
            f"{self.submission} are right, at a risk of {percent(self.risk)}",
            f"  Reviewed: {reviewers or 'none'}{known}; {self.unreviewed:,} stand unreviewed",
            f"  Attempt {self.attempts} {draw}",
            *[printable(loosely)] * bool(self.loosely_compared),
        ]


@dataclass
class CheckedCertificate:
    """What `check_certificate` found. It is true if the certificate holds."""

    failures: list[str] = field(default_factory=list)
    claim: Claim | None = None
    certificate: Certificate | None = None

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def claim_of(entry: str, rows: list[Frozen], reviews: list[RowReview]) -> Claim:
    """Of an attempt that is complete."""
    attempt, progress = Attempt.from_json(entry), progress_of(entry, rows, reviews)
    assert attempt.goal.accuracy is not None
    last = {review.id: review for review in reviews}
    reviewed: dict[str, int] = {}
    known = 0
    for place, row in enumerate(rows):
        review = last.get(row.id)
        is_earlier = review and place >= attempt.frozen and review.result_hash == row.result_hash
        if review and (is_earlier or row.id in progress.reviewed):
            reviewed[review.by] = reviewed.get(review.by, 0) + 1
        else:
            known += place >= attempt.frozen
    return Claim(
        submission=attempt.submission,
        accuracy=attempt.goal.accuracy,
        risk=attempt.goal.risk,
        rows=attempt.rows,
        allowed_errors=rule.allowed_errors(attempt.rows, attempt.goal.accuracy),
        attempts=attempt.number,
        sample=attempt.sample,
        sample_errors=len(progress.errors),
        reviewed=reviewed,
        known=known,
        unreviewed=attempt.rows - known - sum(reviewed.values()),
        loosely_compared=attempt.loosely_compared,
        compare=attempt.compare,
    )


def examine(given: Certificate | str | bytes, key: str) -> CheckedCertificate:
    """Check all but the file of results."""
    verifier = VerifierKey.parse(key)
    try:
        certificate = given if isinstance(given, Certificate) else _parse(given)
        attempts = [(each, Attempt.from_json(each.entry)) for each in certificate.attempts]
        closing = Closing.from_json(certificate.closing.entry)
    except (BidproofError, UnicodeError) as error:
        return CheckedCertificate([f"this is not a whole certificate: {error}"])
    failures = [*_of_the_log(certificate, verifier), *_of_counts(certificate, closing, attempts)]
    certifying = [pair for pair in attempts if not pair[1].goal.only_measures]
    if failures or not certifying:
        return CheckedCertificate(failures or ["no attempt certifies an accuracy"])
    proven, last = certifying[-1]
    # Without a draw it rests on no chance.
    if last.sample and sum(attempt.risk for _, attempt in certifying) > last.goal.risk + 1e-12:
        failures.append("its attempts together have taken more risk than it states")
    failures += _of_rows(certificate, proven, last)
    claim = None if failures else claim_of(proven.entry, certificate.frozen, certificate.reviews)
    return CheckedCertificate(failures, claim, certificate)


def _parse(content: str | bytes) -> Certificate:
    text = content if isinstance(content, str) else content.decode("utf-8-sig")
    # This refuses a key given twice, where a person could read one value and the other be checked.
    return Certificate.from_python(parse_json(text))


def _of_the_log(certificate: Certificate, key: VerifierKey) -> Iterator[str]:
    try:
        checkpoint = Checkpoint.open(certificate.checkpoint, key)
        for each in (*certificate.attempts, certificate.closing):
            leaf, proof = merkle.leaf_hash(each.entry.encode()), list(map(from_base64, each.proof))
            if not merkle.includes(checkpoint.root, checkpoint.size, each.index, leaf, proof):
                yield f"the proof does not place an entry at {each.index} in the log"
    except BidproofError as error:
        yield str(error)
    except ValueError:
        yield "an inclusion proof is not base64"


def _of_counts(
    certificate: Certificate, closing: Closing, attempts: list[tuple[Proven, Attempt]]
) -> Iterator[str]:
    shown = [(a.kind, a.requester, a.submission, a.number) for _, a in attempts]
    whose = ("attempt", closing.requester, closing.submission)
    if closing.kind != "closing" or shown != [(*whose, n + 1) for n in range(closing.attempts)]:
        yield f"the log counts {counted(closing.attempts, 'attempt')}, but it shows others"
    reviews, salt = certificate.reviews, certificate.salt
    if reduce(lambda h, review: with_review(salt, h, review), reviews, "") != closing.reviews_hash:
        yield f"its {len(reviews):,} reviews are not the {closing.reviews:,} that the log has"


def _of_rows(certificate: Certificate, proven: Proven, attempt: Attempt) -> Iterator[str]:
    frozen = certificate.frozen
    if digest_of(certificate.salt, frozen) != attempt.digest:
        yield "its answers and their order are not those that were logged before the draw"
        return
    ids = sorted(row.id for row in frozen)
    is_each_once = len(set(ids)) == len(ids) == attempt.rows
    if not is_each_once or ids != sorted(row.id for row in certificate.rows):
        yield f"it does not deliver exactly the {attempt.rows:,} rows that were frozen"
        return
    inputs = {row.id: row.input_hash for row in frozen}
    if any(inputs.get(each.id, each.input_hash) != each.input_hash for each in certificate.reviews):
        yield "a row was reviewed with another input than the one that was frozen"
    progress = progress_of(proven.entry, frozen, certificate.reviews)
    if missing := progress.to_review:
        yield f"the draw calls for {len(missing):,} more reviews, such as of {missing[0].id}"
    due = {r.id: (r.input_hash, progress.reviewed.get(r.id, r.result_hash)) for r in frozen}
    try:
        changed = [row.id for row in certificate.rows if _hashes(row) != due[row.id]]
    except Invalid as error:
        yield f"a row is malformed: {error}"
        return
    if changed:
        yield f"{len(changed):,} of its rows are not as frozen or reviewed, such as {changed[0]}"


def _hashes(row: Delivered) -> tuple[str, str]:
    return content_hash(canonical(row.input), row.files), content_hash(canonical(row.output), {})
