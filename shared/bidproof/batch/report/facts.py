"""What a report says."""

from pydantic import Field

from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.standing import Standing
from bidproof.batch.current_results import as_they_stand
from bidproof.batch.field_tally import FieldFacts
from bidproof.batch.tally import Tally
from bidproof.certificates.certificate import Claim
from bidproof.certificates.measurement import Measurement
from bidproof.client.client import Client
from bidproof.protocol.base import Message
from bidproof.protocol.submissions import SubmissionView


class BatchReport(Message):
    submission: str
    rows: int
    by_basis: dict[str, int] = Field(description="A row with no result counts under its status")
    fields: FieldFacts
    accuracy: list[str] = Field(description="In words")
    certified: Claim | None
    measured: Measurement | None
    cost: SubmissionView


def report_from(tally: Tally, standing: Standing, cost: SubmissionView) -> BatchReport:
    by_basis = tally.by_basis
    return BatchReport(
        submission=cost.name,
        rows=by_basis.total(),
        by_basis=dict(by_basis.most_common()),
        fields=tally.fields.facts(),
        accuracy=standing.lines(),
        certified=standing.claim or standing.earlier_claim,
        measured=standing.measurement,
        cost=cost,
    )


async def report_of(client: Client, submission: str) -> BatchReport:
    cost, ids = await client.submission(submission).get(), await client.rows.ids_of(submission)
    tally = Tally()
    async for view in as_they_stand(client, iter(ids)):
        tally.add(view, view.id)
    if unsubmitted := len(ids) - tally.count:
        tally.by_basis["unsubmitted"] = unsubmitted
    return report_from(tally, await Certifier(client, submission, ids).look(), cost)
