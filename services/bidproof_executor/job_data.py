"""Brings in what a job works on, and sends back the files that it made."""

import asyncio
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bidproof.agent.job import Failure, Job, NeededResult
from bidproof.errors import BidproofError, Invalid, TooLarge
from bidproof.protocol.files import FileRef, check_name
from bidproof.protocol.limits import MAX_FILES
from bidproof.protocol.tasks import FailureClass
from bidproof.protocol.work import Award, Fetch, Fetched, Need, Verification
from bidproof.transport import transfer
from bidproof.transport.bus import Bus
from bidproof_executor import rules


def new_job(award: Award) -> Job:
    brief = award.announcement
    return Job(
        input=brief.input,
        output_schema=brief.output_schema,
        feedback=award.feedback,
        id=brief.task,
        requester=brief.requester,
        capability=brief.capability,
        round=brief.round,
        agent=award.agent,
        parent=brief.parent,
        objective=brief.objective,
        may_call_again=not award.one_call,
        timeout=brief.timeout,
    )


class JobData:
    def __init__(self, bus: Bus, award: Award, work: str, job: Job) -> None:
        self._bus = bus
        self._award = award
        self._work = work
        self._job = job
        self._lacks_input = award.announcement.input_omitted
        self.moved_bytes = 0

    @property
    def must_be_fetched(self) -> bool:
        award, brief = self._award, self._award.announcement
        return bool(brief.input_omitted or brief.files or award.needs or rules.is_review(award))

    async def bring_in(self) -> None:
        """Fill the job with all that travels by reference."""
        with _failing_as("cannot fetch its inputs", "dependency_failure"):
            await self._bring_in()

    async def bring_in_input(self) -> None:
        """Only the input itself, which is enough to find a held answer."""
        with _failing_as("cannot fetch its inputs", "dependency_failure"):
            await self._bring_in_input()

    async def files_made(self) -> dict[str, FileRef]:
        """What the handler left in `job.out`."""
        if self._job.scratch is None or rules.is_review(self._award):
            return {}
        with _failing_as("cannot send its files", "invalid_output"):
            return await asyncio.to_thread(_listing, self._job.out)

    async def send_files(self, files: Mapping[str, FileRef]) -> None:
        with _failing_as("cannot send its files", "invalid_output"):
            for name, file in files.items():
                await transfer.upload(self._bus, self._job.out / name, file, math.inf, self._work)
                self.moved_bytes += file.size

    async def _bring_in_input(self) -> None:
        if self._lacks_input:
            self._job.input, self._lacks_input = (await self._fetch(part="input")).input, False
            rules.check_input(self._award, self._job.input)

    async def _bring_in(self) -> None:
        award, job = self._award, self._job
        await self._bring_in_input()
        needs: list[Need] = []
        while len(needs) < len(award.needs):
            if not (page := (await self._fetch(part="needs", offset=len(needs))).needs):
                break
            needs += page
        rules.check_needs(award, needs)
        job.files = await self._download(award.announcement.files, "files")
        for place, need in enumerate(needs):
            paths = await self._download(need.files, f"needs/{place}")
            job.needs.append(NeededResult(**vars(need), paths=paths))
        if isinstance(award, Verification) and rules.is_review(award):
            result = await self._fetch(part="result")
            rules.check_reviewed(award, result.output, result.files)
            job.result = result.output
            job.result_files = await self._download(result.files, "result")

    async def _download(self, files: Mapping[str, FileRef], subfolder: str) -> dict[str, Path]:
        paths = {name: self._job.folder / subfolder / check_name(name) for name in files}
        for name, file in files.items():

            async def chunk_at(offset: int, sha256: str = file.sha256) -> Fetched:
                return await self._fetch(part="file", sha256=sha256, offset=offset)

            paths[name].parent.mkdir(parents=True, exist_ok=True)
            await transfer.download(chunk_at, file, paths[name])
        return paths

    async def _fetch(self, **what: Any) -> Fetched:
        request = Fetch(work=self._work, **what).to_json()
        fetched = await self._bus.request("fetch", request, Fetched, patience=math.inf)
        self.moved_bytes += len(fetched.data or fetched.to_json())
        return fetched


@contextmanager
def _failing_as(what: str, failure_class: FailureClass) -> Iterator[None]:
    try:
        yield
    except Failure:
        raise
    except (BidproofError, OSError, ValueError) as error:
        raise Failure(f"{what}: {error}", failure_class) from None


def _listing(folder: Path) -> dict[str, FileRef]:
    paths = sorted(folder.iterdir())
    if len(paths) > MAX_FILES:
        raise TooLarge(f"it made {len(paths):,} files; the limit is {MAX_FILES}")
    for path in paths:
        # A link could name any file that the agent may read, its credentials among them.
        if folder.is_symlink() or path.is_symlink() or not path.is_file():
            raise Invalid(f"{path.name!r} is not a plain file")
    return {check_name(path.name): FileRef.of(path) for path in paths}
