"""A submission's accuracy: its goal, the reviews that this takes, its certificate and report."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request, Response
from pydantic import Field

from bidproof.batch.certify.standing import Standing
from bidproof.batch.report import BatchReport
from bidproof.certificates.certificate import Certificate, Claim
from bidproof.certificates.measurement import Measurement
from bidproof.certificates.records import Goal
from bidproof.certificates.requests import MAX_RULINGS
from bidproof.errors import Invalid
from bidproof.protocol.base import Id, Message, StrictModel
from bidproof.protocol.files import FileRef
from bidproof_gateway.api.router import Parameters, Segment, api_router
from bidproof_gateway.auth import Caller
from bidproof_gateway.certifying import documents
from bidproof_gateway.certifying.desk import Desk
from bidproof_gateway.certifying.desks import desk_of, desks_of
from bidproof_gateway.certifying.words import lines_of

router = api_router("certification")


class RowToReview(Message):
    id: str
    input: Any
    files: dict[str, FileRef]
    options: list[Any] = Field(description="Whole outputs, in an order that favours none")


class LowerTarget(Message):
    accuracy: float
    likely_reviews: int


class AccuracyView(Message):
    goal: Goal | None
    summary: list[str] = Field(description="In words")
    certified: Claim | None
    measured: Measurement | None
    void: bool = Field(description="It was certified, and results have changed since")
    working: bool = Field(description="This gateway is having the reference agent review")
    obstacle: str | None = Field(description="What is in the way, other than a lack of reviews")
    likely_reviews: int
    lower: list[LowerTarget]
    questions: list[RowToReview] = Field(description="The next rows to review. More may follow")


class RightOutput(StrictModel):
    id: Id
    output: Any


class RightOutputs(StrictModel):
    reviews: list[RightOutput] = Field(min_length=1, max_length=MAX_RULINGS)


class ReportFormat(Parameters):
    format: Literal["json", "html"] = "json"


async def _desk(request: Request, caller: Caller, name: Segment) -> Desk:
    return await desk_of(request, caller, name)


OwnDesk = Annotated[Desk, Depends(_desk)]


@router.get("/submissions/{name}/certification")
async def get_certification(caller: Caller, desk: OwnDesk) -> AccuracyView:
    """Where its accuracy stands. This changes nothing."""
    return _view(desk, await desk.look(caller))


@router.put("/submissions/{name}/certification")
async def set_goal(caller: Caller, desk: OwnDesk, goal: Goal) -> AccuracyView:
    """Set the goal, and tell what it would take. Nothing is drawn or spent before `advance`."""
    await desk.aim(caller, goal)
    return _view(desk, await desk.look(caller))


@router.post("/submissions/{name}/certification/advance")
async def advance_certification(request: Request, caller: Caller, desk: OwnDesk) -> AccuracyView:
    """Go on toward the goal. A reference agent reviews in the background, while `working`."""
    goal = (await caller.rows.certification(desk.submission).get()).goal
    if not (goal and goal.reference):
        return _view(desk, await desk.advance(caller))
    desks_of(request).check_room_to_work(caller.name, desk)
    desk.hand_to_reference(caller, goal.reference)
    return _view(desk, await desk.look(caller))


@router.post("/submissions/{name}/certification/reviews")
async def review_rows(caller: Caller, desk: OwnDesk, given: RightOutputs) -> AccuracyView:
    """Give the right output of rows that are asked about. After the last of them it goes on."""
    outputs = {review.id: review.output for review in given.reviews}
    if len(outputs) < len(given.reviews):
        raise Invalid("reviews: a row is named twice")
    return _view(desk, await desk.review(caller, outputs))


@router.get("/submissions/{name}/certificate", response_model=Certificate)
async def get_certificate(caller: Caller, name: Segment) -> Response:
    """The proof that `bidproof check` checks. It is refused unless the results are certified."""
    return await documents.certificate(caller, name)


@router.get(
    "/submissions/{name}/report",
    response_model=BatchReport,
    responses={200: {"content": {"text/html": {}}}},
)
async def get_submission_report(
    caller: Caller, name: Segment, asked: Annotated[ReportFormat, Query()]
) -> Response:
    """Its rows by basis, its accuracy and its cost."""
    return await documents.report(caller, name, asked.format)


def _view(desk: Desk, standing: Standing) -> AccuracyView:
    return AccuracyView(
        goal=standing.goal,
        summary=[line.strip() for line in lines_of(standing)],
        certified=standing.claim,
        measured=standing.measurement,
        void=standing.is_void,
        working=desk.is_working,
        obstacle=standing.obstacle,
        likely_reviews=standing.likely_reviews,
        lower=[LowerTarget(accuracy=a, likely_reviews=n) for a, n in standing.lower.items()],
        questions=[
            RowToReview(id=each.id, input=each.input, files=each.files, options=each.options)
            for each in standing.questions[:MAX_RULINGS]
        ],
    )
