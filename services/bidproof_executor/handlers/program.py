"""Runs a program for a job. No task can choose it, its arguments or its variables."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from io import FileIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any

from pydantic import AfterValidator
from pydantic_core import to_json

from bidproof.agent.job import Failure, Job
from bidproof.errors import Invalid
from bidproof.protocol.base import without_nul
from bidproof_executor.handlers.processes.capture import Capture
from bidproof_executor.handlers.processes.groups import ProcessGroup, how_it_ended

_INHERITED = re.compile(r"PATH|LANG|LANGUAGE|LC_\w+")
_IN_THE_JOB_FOLDER = {"files", "out", "needs", "result", "result.json", "job.json"}
_DESCRIBED = ("id", "requester", "capability", "round", "parent", "objective", "timeout")
_QUOTED_CHARS = 1500


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("is not the name of an environment variable")
    if name.startswith("BIDPROOF_"):
        raise ValueError("BIDPROOF_ variables are the agent's own, and no command may have them")
    return name


Argument = Annotated[str, AfterValidator(without_nul)]
Variable = Annotated[str, AfterValidator(_check_variable)]


def named_paths(argv: Sequence[str], folder: Path) -> Iterator[Path]:
    """The files that a command names, and the folders that it names inside `folder`."""
    for place, argument in enumerate(argv):
        path = _path_of(argument, folder, is_program=place == 0)
        if path and (path.is_file() or folder.resolve() in path.resolve().parents):
            yield path


def _path_of(argument: str, folder: Path, *, is_program: bool) -> Path | None:
    """What an argument names as seen from the TOML file, as the command itself runs elsewhere."""
    if is_program and "/" not in argument:
        return None
    if not is_program and (argument in ("", ".") or argument.split("/")[0] in _IN_THE_JOB_FOLDER):
        return None
    # Unlike Path.exists, this does not raise for an argument that is too long to be a name.
    return folder / argument if os.path.exists(folder / argument) else None  # noqa: PTH110


def _anchored(argument: str, folder: Path) -> str:
    path = _path_of(argument, folder, is_program=False)
    return f"{path}{'/' * argument.endswith('/')}" if path else argument


class Program:
    def __init__(
        self, argv: Sequence[str], folder: Path, env: Mapping[str, str], pass_env: Sequence[str]
    ) -> None:
        if unset := [name for name in pass_env if name not in os.environ]:
            raise Invalid(f"pass_env names {unset[0]}, which is not set")
        passed = [name for name in os.environ if name in pass_env or _INHERITED.fullmatch(name)]
        self.name = argv[0]
        self._environment = {name: os.environ[name] for name in passed} | dict(env)
        wanted = folder / self.name if "/" in self.name else self.name
        found = shutil.which(wanted, path=self._environment.get("PATH"))
        if not found:
            problem = "is not an executable file" if "/" in self.name else "is not on the PATH"
            raise Invalid(f"{self.name!r} {problem}")
        self._argv = [str(Path(found).absolute()), *(_anchored(each, folder) for each in argv[1:])]

    async def run(self, job: Job, stdout: Capture, stderr: Capture, **paths: Path) -> int:
        """Return the exit status, with no process left."""
        (out, its_out), (err, its_err) = _pipe(), _pipe()
        with out, err:
            with its_out, its_err:
                group = self._start(job, its_out.fileno(), its_err.fileno(), paths)
            try:
                with stdout.reading(out, group.kill), stderr.reading(err, group.kill):
                    return await group.ended()
            finally:
                group.kill()

    def _start(self, job: Job, stdout: int, stderr: int, paths: Mapping[str, Path]) -> ProcessGroup:
        home = made(job.folder / "tmp")
        described = (*_DESCRIBED, "output_schema", "feedback", "needs")
        variables: dict[str, str | Path] = {
            "HOME": home,
            "TMPDIR": home,
            "BIDPROOF_FILES": made(job.folder / "files"),
            "BIDPROOF_OUT": job.out,
            "BIDPROOF_JOB": written(
                job.folder / "job.json", {key: getattr(job, key) for key in described}
            ),
            **paths,
            **self._environment,
        }
        # A file, not a pipe, so that a program which never reads its input blocks nothing.
        with TemporaryFile() as stdin:
            stdin.write(to_json(job.input) + b"\n")
            stdin.seek(0)
            streams = (stdin.fileno(), stdout, stderr)
            return ProcessGroup(
                self._argv, streams, env=variables, cwd=job.folder, scratch=job.folder
            )

    def failure(self, status: int, said: Capture) -> Failure:
        last_words = said.tail(_QUOTED_CHARS)
        return Failure(f"{self.name} {how_it_ended(status)}{last_words and ': '}{last_words}")


def _pipe() -> tuple[FileIO, FileIO]:
    reading, writing = os.pipe()
    return FileIO(reading), FileIO(writing, "w")


def made(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    return folder


def written(file: Path, value: Any) -> Path:
    file.write_bytes(to_json(value))
    return file
