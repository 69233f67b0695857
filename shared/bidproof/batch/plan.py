"""What the options ask to be done with a batch, as against what they say of its tasks."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bidproof.batch.report import check_report_file
from bidproof.batch.result_files import check_folder
from bidproof.batch.review_file import ReviewFile
from bidproof.certificates.records import Goal
from bidproof.errors import Invalid
from bidproof.sheets.formats import is_folder
from bidproof.sheets.results import STDOUT, check_destination


@dataclass(frozen=True)
class Plan:
    # A path, `-` for standard output, or None to write no file.
    out: str | None = None
    out_files: Path | None = None
    review_sheet: str | None = None
    report: str | None = None
    goal: Goal | None = None
    attach_from: tuple[Path, ...] = ()
    submission: str | None = None
    # Only those that were given. None lifts a limit.
    limits: dict[str, Any] = field(default_factory=dict)
    trial_rows: int | None = None
    retry_failed: bool = False
    resume: bool = False
    fresh: bool = False
    forget_decisions: bool = False

    def check(self, file: str | None) -> None:
        """Refuse now what would otherwise fail after the work is done."""
        if self.out:
            check_destination(self.out, file or "")
        if self.out_files:
            check_folder(str(self.out_files))
        if self.review_sheet:
            ReviewFile(self.review_sheet).check(file, self.out)
        if self.trial_rows and self.goal and self.goal.accuracy:
            raise Invalid(
                "certifying a trial would use up the risk that the whole file needs. "
                "Leave out --limit, or measure the trial with --sample"
            )
        if self.report:
            check_report_file(self.report, file, self.out)
        if file and is_folder(file):
            _check_outside(file, "--report", self.report)
            _check_outside(file, "--review-sheet", self.review_sheet)
            _check_outside(file, "--out", None if self.out == STDOUT else self.out)
            _check_outside(file, "--out-files", self.out_files)


def _check_outside(folder: str, option: str, destination: str | Path | None) -> None:
    if destination and Path(destination).resolve().is_relative_to(Path(folder).resolve()):
        raise Invalid(
            f"{option} {destination} is inside {folder}, so the next run would take the results "
            "for tasks. Choose a place outside it"
        )
