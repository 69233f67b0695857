"""The options of `bidproof run` as keywords, for `Client.run` and `bidproof_local.run`."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, Field

from bidproof.protocol.tasks import Verify

Count = Annotated[int, Field(ge=1, le=10**15)]
Lifted = Literal["none"]


class RunOptions(TypedDict, total=False):
    """None counts as left out."""

    out: str | Path | None
    """Also write the results here: .csv, .tsv, .parquet, or JSON Lines."""
    out_files: str | Path | None
    """Save the files of results in this folder."""
    report: str | Path | None
    """Write a report to hand on: a .html page, or .json."""
    attach_from: str | Path | Sequence[str | Path] | None
    """Let tasks attach these files, or those of these folders."""
    limit: Count | None
    """Try this many rows, and project the cost of all."""
    budget: int | Lifted | None
    """The most credits to pay in all. A limit stays for later calls, until "none" lifts it."""
    max_runs: int | Lifted | None
    """The most runs and checks, paid or not."""
    max_tokens: int | Lifted | None
    """The most model tokens, paid or not."""
    max_spend: float | Lifted | None
    """The most money, at the prices that the agents give."""
    stop_early: bool | None
    """Pause if most of any 50 tasks in a row fail. On by default."""
    resume: bool | None
    """Go on with a submission that is paused."""
    retry_failed: bool | None
    """Do the rows that failed again, and resume."""
    output_schema: dict[str, Any] | type[BaseModel] | str | Path | None
    """A JSON Schema for each output, its file, or a class. Unlike `output`, it types nothing."""
    verify: Verify | dict[str, Any] | None
    """How results are checked, as in `{"on_tie": "majority"}`."""
    id_column: str | None
    """Take each task's id from this column."""
    expected_column: str | None
    """This column holds known answers, which agents never see."""
    expected_as: Literal["text", "json"] | None
    """How to read known answers that are text. By default, as they look."""
    fresh: bool | None
    """Have the agents do all the work anew."""
    forget_decisions: bool | None
    """Do again the rows that people decided."""
    accuracy: float | None
    """Certify that at least this share of the rows is right, such as 0.95."""
    sample: Count | None
    """Only measure the accuracy, by reviewing this many rows."""
    risk: float | None
    """The chance that the certificate or the measurement is untrue. 0.05 by default."""
    reference: str | None
    """The agent that reviews for those, in place of a person. It does no other work."""
    review: bool | None
    """Wait while you settle disputes in the console."""
    review_sheet: str | Path | None
    """Write disputes to this CSV file, and read back what a person has filled in."""
    submission: str | None
    """The name that owns the limits. By default it comes from the rows."""
    priority: int | None
    """Among your own tasks, higher goes first."""
    timeout: float | None
    """The seconds that one run may take."""
    deadline: datetime | str | None
    """When to give up: a time with its zone, or text such as `2030-01-31T17:00:00Z`."""
    max_rounds: int | None
    """How many auctions to hold for a row before giving up."""
    max_price: int | None
    """The most credits that one run may cost."""
    min_score: float | None
    """The lowest score, from 0 to 1, that an agent may have."""
    agent: str | None
    """The name of the only agent that may win."""
    pool: str | None
    """Only agents of this pool see the tasks."""
    approval: str | None
    """A question for a person. Each task stays blocked until they approve it."""
    parent: str | None
    """The id of the task that these contribute to."""
    objective: str | None
    """The goal that these contribute to."""
    format: Literal["csv", "jsonl", "json", "xlsx", "parquet"] | None
    """Of a file whose name does not tell."""
    encoding: str | None
    """Of a file, such as cp1252. By default UTF-8."""
    separator: str | None
    """The character between the cells of a CSV file."""
    header_line: Count | None
    """The line of a file that has the column names."""
    sheet: str | None
    """The sheet of a workbook to read."""
    quotes: Literal["csv", "text"] | None
    """Whether the quotes in a file enclose cells, or are text."""
    progress: bool | None
    """Show what will be done, how far it has come, and the summary. On by default."""
