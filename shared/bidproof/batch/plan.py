"""What the options ask to be done with a batch, as against what they say of its tasks."""

from dataclasses import dataclass, field
from pathlib import Path

from bidproof.sheets.results import STDOUT


@dataclass(frozen=True)
class Plan:
    out: str = STDOUT
    out_files: Path | None = None
    attach_from: tuple[Path, ...] = ()
    submission: str | None = None
    # Only those that were given. None lifts a limit.
    limits: dict[str, int | bool | None] = field(default_factory=dict)
    trial_rows: int | None = None
    retry_failed: bool = False
    resume: bool = False
