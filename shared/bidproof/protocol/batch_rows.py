"""What a batch asks the ledger about its rows. A row gets a new task as things change."""

from typing import Any, NamedTuple

from pydantic import Field

from bidproof.protocol.base import Id, Message, StrictModel, Text
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.limits import MAX_ID_CHARS, MAX_PAGE_ITEMS
from bidproof.protocol.requests import Position
from bidproof.protocol.tasks import Reuse, Terms

TAG_CHARS = 12
# The failure class of a task that was cancelled because its row has changed or gone.
SUPERSEDED = "superseded"
# Begins the id of a task in which a reference agent reviews a row.
REFERENCE_TASK = "reference~"
# Of the pools that a local market makes up, each for one set of agents.
LOCAL_POOL = "run-"


def later_id_prefix(row: str) -> str:
    """A row's first task has the row's name as its id. A later one has this, and a tag."""
    return f"{row[: MAX_ID_CHARS - TAG_CHARS - 1]}~"


class Digests(NamedTuple):
    """Hashes of a task's terms, by what a change of them means for its result."""

    # What is asked, besides the input. Any change makes other work.
    work: str
    schema: str
    # Who may answer, and how that is checked. The same answers may then have another outcome.
    policy: str
    # How the work is run. It matters only to a task that has no result.
    handling: str

    @classmethod
    def of(cls, terms: Terms) -> "Digests":
        stated = terms.model_dump(mode="json", exclude={"input"}, exclude_defaults=True)
        stated.get("verify", {}).pop("wait", None)
        if (terms.pool or "").startswith(LOCAL_POOL):
            del stated["pool"]
        if terms.parent:  # whichever of its tasks stands for that row
            stated["parent"] = later_id_prefix(terms.parent.partition("~")[0])

        if terms.for_each is not None:
            stated["needs"] = [*terms.needs, {"for_each": terms.for_each}]

        def digest(*names: str) -> str:
            return sha256(canonical([stated.get(name) or None for name in names]))[:16]

        return cls(
            digest("capability", "needs", "files", "parent", "objective", "campaign"),
            digest("output_schema"),
            digest("verify", "agent", "pool", "min_score"),
            digest("timeout", "deadline", "max_rounds", "max_price", "priority"),
        )


class FindRowTasks(StrictModel):
    rows: list[Id] = Field(max_length=MAX_PAGE_ITEMS)
    contents: dict[Id, Text] = Field(
        default_factory=dict,
        description="By row, `capability/input hash/occurrence`, which finds the tasks of 0.1.0",
    )


class Answerer(NamedTuple):
    agent: str
    version: str
    build: str | None


class RowTask(Message):
    """A task that was made for a row, and what its outcome rests on."""

    id: str
    status: str
    basis: str | None = None
    failure_class: str | None = None
    pruned: bool = False
    submission: str | None = None
    input_hash: str
    digests: Digests
    pool: str | None = None
    expected: Any = None
    reuse: Reuse | None = None
    answerers: list[Answerer] = Field(default_factory=list, description="Since its last retry")
    superseded: bool = False
    approval: str | None = Field(None, description="Its question")
    is_approved: bool = False

    @property
    def was_cut_short(self) -> bool:
        return self.failure_class == SUPERSEDED


class RowTasks(Message):
    tasks: dict[str, list[RowTask]] = Field(description="By row, the latest few, newest first")
    has_older: bool = Field(False, description="`contents` could find some")


class Supersede(StrictModel):
    """Takes tasks out of their submission's counts, and cancels those that are not final."""

    ids: list[Id] = Field(max_length=MAX_PAGE_ITEMS)
    restore: list[Id] = Field(
        default_factory=list, max_length=MAX_PAGE_ITEMS, description="These are counted again"
    )


class AskRows(StrictModel):
    submission: Id
    page: Position = Field(0, le=10**6)


class Layout(Message):
    """What a list says of its file as a whole. Only that of the first page counts."""

    separator: str = Field(",", pattern=r"^[^\x00]$")
    columns: list[Id] = Field(default_factory=list, max_length=MAX_PAGE_ITEMS)
    is_awaited: bool = Field(False, description="A fresh run has yet to write its results")
    is_partial: bool = Field(False, description="The submission's other tasks count as rows too")
    file_rows: int = Field(0, ge=0, le=10**12, description="Listed or not, as in a trial")
    known_column: Id | None = Field(None, description="The one that held known answers")


class RowList(Message):
    """One page of the tasks that stand for a file's rows, in the file's order."""

    ids: list[str] = Field(description="Empty past the last page")
    layout: Layout = Field(default_factory=Layout)


class ListRows(AskRows):
    """Stores a page of a `RowList`, and drops all later ones."""

    ids: list[Id] = Field(max_length=MAX_PAGE_ITEMS)
    layout: Layout = Field(default_factory=Layout)
