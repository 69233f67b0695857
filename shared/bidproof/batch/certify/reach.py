"""Works toward a goal with whichever reviewer there is."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.reference import review_by_reference
from bidproof.batch.certify.sheet import list_questions, review_by_sheet, take_reviews
from bidproof.batch.certify.standing import Standing
from bidproof.batch.reporter import Reporter
from bidproof.batch.review_file import ReviewFile
from bidproof.certificates.records import Goal
from bidproof.errors import Invalid, Unavailable

# Is given what a person is asked to do, such as "settle 3 disputes".
Invite = Callable[[str], Awaitable[None]]
# Where it ends, and what else to tell.
Reached = tuple[Standing, list[str]]

_POLL_SECONDS = 1
_HOW_TO_REVIEW = (
    "To review them, run this command again with --review, which opens the console, or with "
    "--review-sheet review.csv. Or let an agent do it, with --reference AGENT"
)
_HOW_TO_STAND_IN = (
    "Run the command again to give it another try. Add --review-sheet review.csv to review those "
    "rows yourself"
)


def goal_of(options: Mapping[str, Any]) -> Goal | None:
    given = {name: options[name] for name in Goal.model_fields if options.get(name) is not None}
    if not given:
        return None
    if len(given.keys() & {"accuracy", "sample"}) != 1:
        raise Invalid("give either --accuracy, which certifies, or --sample, which only measures")
    for name, example in (("accuracy", 0.95), ("risk", 0.05)):
        if isinstance(given.get(name), int | float) and not 0 < given[name] <= 1:
            raise Invalid(f"--{name} is {given[name]:g}, but must be a share, such as {example}")
    try:
        return Goal.from_python(given)
    except Invalid as error:
        raise Invalid(f"--{error}") from None


async def reach(
    certifier: Certifier,
    goal: Goal,
    reporter: Reporter,
    sheet: ReviewFile | None = None,
    invite: Invite | None = None,
) -> Reached:
    """With `invite` it waits for the console."""
    await certifier.aim(goal)
    if goal.reference:
        return await _by_reference(certifier, goal.reference, reporter, sheet)
    if sheet:
        standing, lines = await review_by_sheet(certifier, sheet)
    else:
        standing, lines = await certifier.advance(), [_HOW_TO_REVIEW]
    if invite and standing.questions:
        await invite(f"review rows: {standing.outlook()}")
        return await _once_reviewed(certifier, standing), []
    return standing, lines if sheet or standing.questions else []


async def _by_reference(
    certifier: Certifier, reference: str, reporter: Reporter, sheet: ReviewFile | None
) -> Reached:
    """The sheet gets the rows that the reference fails on."""
    if sheet:
        reporter.say(*await take_reviews(certifier, sheet))
    standing = await review_by_reference(certifier, reference, reporter)
    if sheet:
        return standing, list_questions(sheet, standing.questions)
    return standing, [_HOW_TO_STAND_IN] * bool(standing.questions)


async def _once_reviewed(certifier: Certifier, standing: Standing) -> Standing:
    """The console takes each step, or two would freeze at once."""
    while not standing.is_done:
        await asyncio.sleep(_POLL_SECONDS)
        with suppress(Unavailable):
            if await certifier.has_changed():
                standing = await certifier.look()
    return standing
