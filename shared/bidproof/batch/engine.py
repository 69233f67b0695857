"""Starts a batch, and sees it to its end."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from bidproof.batch import remarks
from bidproof.batch.batch import Batch
from bidproof.batch.bill import bill, projection
from bidproof.batch.certify.certificate_file import outdated_certificate, save_certificate
from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.reach import Invite, Reached, reach
from bidproof.batch.certify.reference import offers_of
from bidproof.batch.certify.sheet import take_reviews
from bidproof.batch.certify.standing import Standing
from bidproof.batch.children import retry_children
from bidproof.batch.collect import Collector
from bidproof.batch.columns import check_columns
from bidproof.batch.matching import Matcher, Matches
from bidproof.batch.offers import Local, Offers
from bidproof.batch.report import report_from, save_report
from bidproof.batch.reporter import Reporter
from bidproof.batch.review_file import ReviewFile
from bidproof.batch.review_sheet import ReviewSheet
from bidproof.batch.send import OnPage, precheck, send, set_limits
from bidproof.batch.submission import (
    is_whole_submission,
    list_rows,
    retire_old_tasks,
    settle_submission,
)
from bidproof.batch.tally import Tally
from bidproof.certificates.records import Goal
from bidproof.client.client import Client
from bidproof.errors import Invalid
from bidproof.protocol.submissions import SubmissionView
from bidproof.sheets.results import Write


@dataclass(frozen=True)
class Ending:
    tally: Tally
    submission: SubmissionView
    standing: Standing
    # What became of the rows, what that cost, and what is needed to go on.
    lines: Sequence[str]
    goal: Goal | None

    @property
    def is_complete(self) -> bool:
        if self.goal and not self.standing.meets(self.goal):
            return False
        return not (self.tally.not_accepted or self.tally.auditing)


class Engine:
    """Call `prepare`, which spends nothing, then `send`, and `finish` for the results."""

    def __init__(self, client: Client, batch: Batch, reporter: Reporter) -> None:
        self.client = client
        self.batch = batch
        self._reporter = reporter
        sheet = batch.plan.review_sheet
        self._review_sheet = ReviewSheet(client, batch, sheet) if sheet else None
        self._review_file = ReviewFile(sheet, batch.separator) if sheet else None
        self.matches = Matches()

    async def prepare(self, local: Local | None = None, *, within: str | None = None) -> None:
        """Match the rows, say what will be done, and stop the tasks that no row needs any more.

        `within` is the submission that a preview has found for it.
        """
        client, batch, say = self.client, self.batch, self._reporter.say
        offers = await Offers.ask(client, {terms.capability for terms in batch.demands}, local)
        for terms in batch.demands:
            if columns := batch.columns.get(terms.capability):
                check_columns(columns, offers.input_fields(terms))
        if batch.plan.goal and batch.plan.goal.reference:
            await offers_of(client, batch.plan.goal.reference)  # which refuses an unknown name
        if self._review_sheet:  # first, so that its decisions outlive whatever else has changed
            say(*await self._review_sheet.carry_out())
        if self._review_file and not batch.plan.forget_decisions:
            say(*await take_reviews(Certifier(client, batch.submission), self._review_file))
        with self._reporter.meter("compared", batch.count - batch.repeats) as meter:
            self.matches = await Matcher(client, batch, offers).match(meter)
        await precheck(client, batch)
        if within:
            batch.submission = within
        else:
            await settle_submission(client, batch, self.matches)
        say(*remarks.what_will_be_done(batch, self.matches))
        await retire_old_tasks(client, batch)
        say(*await set_limits(client, batch))

    async def send(self, on_page: OnPage | None = None, *, waits: bool = False) -> None:
        client, batch = self.client, self.batch
        # First, so that an edit finds all that was sent.
        await list_rows(client, batch, is_awaited=waits and batch.plan.fresh)
        with self._reporter.meter("submitted", batch.count - batch.repeats) as meter:
            await send(client, batch, meter, on_page)
        if batch.plan.retry_failed and batch.has_for_each:
            await retry_children(client, batch.spool.ids())

    async def finish(
        self,
        settling_steps: Sequence[str],
        *,
        also: Write | None = None,
        review: Invite | None = None,
    ) -> Ending:
        """Send, wait until nothing more will happen by itself, and write every row as it stands.

        If it is cancelled, it still writes. `also` is given each result. With `review` it waits for
        people too, and calls that once with what they are to do. Otherwise `settling_steps` say
        what to do about those.
        """
        batch = self.batch
        submissions = {batch.submission, *batch.named, *self.matches.unfinished}
        collector = Collector(self.client, batch, submissions, self._reporter)
        goal = batch.plan.goal
        certify = partial(self._certify, goal, review) if goal else None
        send = partial(self.send, waits=True)
        tally, reached = await collector.collect(send, also, review, certify)
        standing, review_steps = reached or (await self._standing_of_earlier_goal(), [])
        if batch.plan.fresh and not tally.unfinished:
            await list_rows(self.client, batch, is_awaited=False)
        view = await self.client.submission(batch.submission).get()
        lines = [*tally.summary(), *bill(view)]
        lines += [] if batch.has_for_each else standing.lines()  # it cannot be certified
        lines += [*remarks.where_results_are(batch, tally), *review_steps]
        if batch.plan.report:
            lines.append(save_report(report_from(tally, standing, view), batch.plan.report))
        if standing.claim or standing.earlier_claim:
            lines += await save_certificate(self._certifier(), batch.plan.out)
        else:
            lines += outdated_certificate(batch.plan.out)
        if tally.unfinished or tally.auditing:
            for stopped in collector.stopped:
                lines += remarks.how_to_go_on(stopped, batch)
            lines += remarks.what_is_lacking(collector.lacking, tally)
            lines += remarks.how_to_approve(tally)
        elif batch.count < batch.rows:
            lines += projection(view, batch.rows)
            lines.append(remarks.after_a_trial(batch))
        if tally.disputed and (standing.is_done or not certify):
            if self._review_sheet:
                settling_steps = [await self._review_sheet.write()]
            lines += remarks.how_to_settle(tally.disputed, settling_steps, batch)
        return Ending(tally, view, standing, lines, goal)

    def _certifier(self) -> Certifier:
        return Certifier(self.client, self.batch.submission, list(self.batch.spool.ids()))

    async def _certify(self, goal: Goal, invite: Invite | None) -> Reached:
        return await reach(self._certifier(), goal, self._reporter, self._review_file, invite)

    async def _standing_of_earlier_goal(self) -> Standing:
        """A certificate still holds if nothing has changed."""
        with suppress(Invalid):
            if (await self.client.rows.certification(self.batch.submission).get()).goal:
                standing = await self._certifier().look()
                if standing.is_done or (standing.is_void and is_whole_submission(self.batch)):
                    return standing
        return Standing()
