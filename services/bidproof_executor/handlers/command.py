"""A program as a handler or a reviewer."""

import json
from typing import Any

from bidproof.agent.job import Failure, Job
from bidproof.protocol.limits import KIB, MAX_TEXT_CHARS, MAX_VALUE_BYTES, MIB
from bidproof.protocol.work import Review
from bidproof_executor.handlers.processes.capture import Capture
from bidproof_executor.handlers.processes.crashes import cause_of_crash
from bidproof_executor.handlers.program import Program, made, written

_TAIL_BYTES = 16 * KIB
# The message of an exception may quote a whole result.
_CRASH_REPORT_BYTES = 2 * MAX_VALUE_BYTES
_CAUSE_CHARS = 200
_REPORT_CHARS = 1200


class CommandHandler:
    """The input is JSON on standard input, and the output is JSON on standard output."""

    def __init__(self, program: Program) -> None:
        self._program = program

    async def __call__(self, job: Job) -> Any:
        stdout, stderr = Capture(MAX_VALUE_BYTES, fatal=True), Capture(_TAIL_BYTES)
        status = await self._program.run(job, stdout, stderr)
        if stdout.overflowed:
            raise Failure(
                f"{self._program.name} printed more than {MAX_VALUE_BYTES // MIB} MiB. "
                "Write a large result to a file in $BIDPROOF_OUT",
                "invalid_output",
            )
        if status != 0:
            raise self._program.failure(status, stderr)
        if not stdout.data.strip() and any(job.out.iterdir()):
            return None
        try:
            return json.loads(stdout.data)
        except (ValueError, RecursionError) as error:
            raise Failure(
                f"{self._program.name} did not print one JSON value: {error}", "invalid_output"
            ) from None


class CommandReviewer:
    """Exit status 0 approves, and 1 rejects unless it crashed. Its output is the evidence."""

    def __init__(self, program: Program) -> None:
        self._program = program

    async def __call__(self, job: Job) -> Review:
        said = Capture(_TAIL_BYTES)
        stdout, stderr = Capture(_TAIL_BYTES, copy=said), Capture(_CRASH_REPORT_BYTES, copy=said)
        status = await self._program.run(
            job,
            stdout,
            stderr,
            BIDPROOF_RESULT=written(job.folder / "result.json", job.result),
            BIDPROOF_RESULT_FILES=made(job.folder / "result"),
        )
        if status not in (0, 1):
            raise self._program.failure(status, said)
        if status == 1 and (cause := cause_of_crash(stdout.text, stderr.text, job.folder)):
            # The cause comes first, as a task that waits quotes only the start.
            name, report = self._program.name, stderr.tail(_REPORT_CHARS)
            raise Failure(f"{name} crashed ({cause[:_CAUSE_CHARS]}): {report}")
        return Review(approved=status == 0, evidence=said.tail(MAX_TEXT_CHARS))
