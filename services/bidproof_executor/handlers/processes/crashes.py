"""Tells a program that crashed from one that chose to exit with 1, as Python and Node do for both.

A failed assertion or test is no crash, and neither is the crash of the code under review.
"""

import re
from pathlib import Path

_COLOUR = re.compile(r"\x1b\[[\d;]*m")

_UNITTEST_DID_NOT_LOAD = "(unittest.loader._FailedTest"
_UNITTEST_FAILED = re.compile(r"^FAILED \((?:failures|errors)=\d", re.MULTILINE)
_PYTEST_FAILED = re.compile(r"^=* ?\d+ failed\b.* in [\d.]+s", re.MULTILINE)

_PYTHON_DID_NOT_START = re.compile(
    r"^(?:.*/)?python[\d.]*: (?:No module named|Error while finding module).*"
    r"|^Fatal Python error: .*"
    r"|\ASyntaxError: (?:Non-UTF-8|source code|encoding problem).*",
    re.MULTILINE,
)
# Only from the top of a program: the traceback of what a function has caught starts there instead.
_PYTHON_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\):\n"
    r'(?:  \| )?  File "(?P<file>.*)", line \d+, in (?:<module>|_run_module_as_main)\n'
    r"(?:(?:  \| )?(?:    |  File |  \[Previous ).*\n)*(?:  \| )?(?P<error>.*)"
)
_PYTHON_SYNTAX = re.compile(
    r'^  File "(?P<file>.*)", line \d+\n(?:    .*\n)*(?P<error>(?:Syntax|Indentation|Tab)Error.*)',
    re.MULTILINE,
)

_NODE_ENDING = re.compile(r"^Node\.js v[\d.]+$", re.MULTILINE)
_NODE_ERROR = re.compile(r"^\w*Error\b.*", re.MULTILINE)
_NODE_FILE = re.compile(r"^(?: +at (?:[^(\n]*\()?)?(?:file://)?(/[^:\n]*):\d", re.MULTILINE)


def cause_of_crash(stdout: str, stderr: str, job_folder: Path) -> str | None:
    stdout, stderr = _COLOUR.sub("", stdout), _COLOUR.sub("", stderr)
    if _UNITTEST_DID_NOT_LOAD in stderr:
        return "its tests cannot be imported"
    if _UNITTEST_FAILED.search(stderr) or _PYTEST_FAILED.search(stdout):
        return None
    if refusal := _PYTHON_DID_NOT_START.search(stderr):
        return refusal[0]
    if not (report := _node_report(stderr) or _python_report(stderr)):
        return None
    file, error = report
    return None if error.startswith("AssertionError") or _is_in(job_folder, file) else error


def _python_report(stderr: str) -> tuple[str, str] | None:
    """The program that an exception ended, and that exception."""
    form = _PYTHON_TRACEBACK if "Traceback (most recent" in stderr else _PYTHON_SYNTAX
    reports: list[tuple[str, str]] = form.findall(stderr)
    return reports[-1] if reports else None


def _node_report(stderr: str) -> tuple[str, str] | None:
    if not _NODE_ENDING.search(stderr):
        return None
    files, error = _NODE_FILE.findall(stderr), _NODE_ERROR.search(stderr)
    return files[-1] if files else "<unknown>", error[0] if error else "an uncaught exception"


def _is_in(job_folder: Path, file: str) -> bool:
    """A relative path is, since a command runs there. `<string>` and the like name no file."""
    path = (job_folder / file).resolve()
    return not file.startswith("<") and path.is_relative_to(job_folder.resolve())
