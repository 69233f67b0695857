"""All the tasks of one file, checked before any is submitted."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, Self

from bidproof.batch.allowed_files import Confinement
from bidproof.batch.attachments import Attachments
from bidproof.batch.ids import Naming, blind_fingerprint
from bidproof.batch.plan import Plan
from bidproof.batch.row_fields import Drafter
from bidproof.batch.spool import Entry, Spool
from bidproof.common.disk import names_a_descriptor
from bidproof.errors import BidproofError, Conflict, Invalid
from bidproof.protocol.base import Id, StrictModel
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.json_values import canonical, checked, sha256
from bidproof.protocol.limits import MIB
from bidproof.protocol.tasks import Task, Terms, Verify, needed_first
from bidproof.sheets.rows import BadLine, Contents

_PAGE_TASKS = 500
# The terms that decide whether a set of agents can do a task at all.
_DEMAND_FIELDS = ("capability", "min_score", "max_price", "agent", "pool", "verify")


class _Named(StrictModel):
    id: Id


class Batch:
    """Use it as a context manager: it holds a temporary file."""

    def __init__(self, source: Path | None, drafter: Drafter, naming: Naming, plan: Plan) -> None:
        self.plan = plan
        self.is_folder = source is not None and source.is_dir()
        self.is_fresh = bool(naming.nonce)
        self.submission = ""
        # The submissions that rows name for themselves.
        self.named: set[str] = set()
        self.separator = ","
        # The rows of the file, and how many of them are to be done: fewer in a trial.
        self.rows = 0
        self.count = 0
        self.repeats = 0
        self.spool = Spool()
        # The tasks outside the file that it needs, each with the first line that does.
        self.outside_needs: dict[str, int] = {}
        self.turns: set[TurnOf] = set()
        # A pipe has no lasting name, and no folder.
        self._source = source if source and (self.is_folder or source.is_file()) else None
        confinement = Confinement(_folder_of(self._source), plan.attach_from)
        self.attachments = Attachments(confinement, self.spool)
        self._drafter = drafter
        self._naming = naming
        self._digest = hashlib.sha256()
        self._demands: dict[str, Terms] = {}
        self._dependants: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.spool.close()

    @property
    def demands(self) -> list[Terms]:
        """What the tasks ask of agents, without repeats."""
        return list(self._demands.values())

    @property
    def can_be_corrected(self) -> bool:
        """Whether an audit may yet replace a result that is accepted."""
        return any(terms.verify.confidence for terms in self._demands.values())

    @property
    def renames(self) -> bool:
        """Whether an id that the user gave differs from the ledger's."""
        return not self._naming.keeps_ids and any(self.spool.with_given_ids())

    def fill(self, contents: Contents) -> None:
        if self.is_folder and "capability" not in self._drafter.terms:
            raise Invalid("this is a folder; pass --capability to say what to do with each file")
        self.separator = contents.separator
        dependants: dict[str, int] = {}
        for line, row in contents.rows:
            try:
                fields = self._drafter.draft(row, from_table=contents.is_table)
                if self.is_folder:
                    fields["files"] = {PurePosixPath(row["name"]).name: row["name"]}
                is_cut = self._drafter.known.column and "capability" in self._drafter.terms
                self._add(line, fields, json.dumps(row) if is_cut else None, dependants)
            except BidproofError as error:
                if self.is_folder:
                    raise Invalid(f"{row['name']}: {error}") from None
                raise BadLine(line, error) from None
        if not self.count:
            raise Invalid("there are no rows")
        self.rows = self.count
        self.submission = self.plan.submission or self._default_submission()
        self._order(dependants)
        if self.plan.trial_rows and self.plan.trial_rows < self.rows:
            self._shorten(self.plan.trial_rows)

    def place(self, entry: Entry) -> str:
        """Where the user finds a row."""
        return entry.fields["input"]["name"] if self.is_folder else f"line {entry.line}"

    def contradicts_known_answer(self, entry: Entry, output: Any) -> bool:
        fields = self._drafter.terms | entry.fields
        if fields.get("expected") is None:
            return False
        compare = Verify.from_python(fields.get("verify", {})).compare
        return not compare.agree(fields["expected"], output)

    def pages(self) -> Iterator[list[Task]]:
        """Each task once, after all that it needs."""
        return self._paged(chain(self.spool.without_needs(), map(self.spool.at, self._dependants)))

    def named_pages(self) -> Iterator[list[Task]]:
        """The tasks whose ids the user chose. Only these can clash with what the ledger holds."""
        return self._paged(self.spool.with_given_ids())

    def _add(
        self, line: int, fields: dict[str, Any], row_json: str | None, dependants: dict[str, int]
    ) -> None:
        if isinstance(fields.get("files"), dict):
            fields["files"] = self.attachments.by_content(fields["files"])
        fingerprint = self._check(fields)
        given_id = fields.pop("id", None)
        first = None
        if given_id is None:
            id = self._naming.by_content(fingerprint, self.spool.count_occurrence(fingerprint))
        else:
            id = self._naming.of_row(given_id)
            first = self.spool.named(given_id)
        if first and (
            first.fingerprint != fingerprint
            or first.fields.get("expected") != fields.get("expected")
        ):
            raise Conflict(f"the id {given_id!r} is also on line {first.line}, with other content")
        entry = Entry(line, id, given_id, fingerprint, json.dumps(fields), row_json)
        has_needs = bool(fields.get("needs"))
        position = self.spool.add(entry, has_needs=has_needs, is_repeat=bool(first))
        if has_needs and not first:
            dependants[given_id or id] = position
        self.count += 1
        self.repeats += bool(first)
        self._digest.update(f"{id}\0".encode())

    def _check(self, fields: dict[str, Any]) -> str:
        """Refuse a row that makes no task, and return the fingerprint that its id may show."""
        if not fields.keys() <= {"id", "input"}:
            return blind_fingerprint(self._checked_task(fields))
        # The usual row has no terms of its own, and checking the same ones again doubles its cost.
        if "id" in fields:
            _Named.from_python({"id": fields["id"]})
        return sha256(self._shared_terms + checked(fields["input"], "input"))

    @cached_property
    def _shared_terms(self) -> bytes:
        return canonical(self._checked_task({}).stated_terms)

    def _checked_task(self, fields: dict[str, Any]) -> Task:
        task = Task.from_python({"id": "unnamed", **self._drafter.terms, **fields})
        if "submission" in fields and task.submission != self.plan.submission:
            if self.plan.limits:
                raise Invalid(
                    "this row sets its own submission, so the limits given would not cover it. "
                    "Remove the field, or name the same one with --submission"
                )
            self.named.update(filter(None, [task.submission]))
        self.turns.update(filter(None, [task.campaign]))
        demand = {key: task.stated_terms[key] for key in _DEMAND_FIELDS if key in task.stated_terms}
        if (key := repr(demand)) not in self._demands:
            self._demands[key] = Terms.from_python(demand)
        return task

    def _default_submission(self) -> str:
        """Named by where the file is, so that rows edited or added stay under the same limits.

        Other terms make every task a new one. Those get a submission of their own, or raising a
        limit for them would revive the tasks that they replace.
        """
        if self._source is None:
            return self._naming.of_submission("batch", self._digest.hexdigest())
        path = self._source.resolve()
        terms = json.dumps(self._drafter.terms, sort_keys=True)
        return self._naming.of_submission(path.stem, f"{path}\0{terms}")

    def _shorten(self, rows: int) -> None:
        """Keep the first rows, and the later ones that they need."""
        needed: set[str] = set()
        kept = []
        for position in reversed(self._dependants):
            entry = self.spool.at(position)
            if position <= rows or entry.given_id in needed:
                needed.update(entry.fields["needs"])
                kept.append(position)
        self._dependants = kept[::-1]
        self.count, self.repeats = self.spool.keep_first(rows, also=needed)

    def _order(self, dependants: dict[str, int]) -> None:
        needs: dict[str, list[str]] = {}
        for id, position in dependants.items():
            entry = self.spool.at(position)
            needs[id] = entry.fields["needs"]
            for need in needs[id]:
                if not self.spool.named(need):
                    self.outside_needs.setdefault(self._naming.of_earlier_task(need), entry.line)
        self._dependants = [dependants[id] for id in needed_first(needs) if id in dependants]

    def _paged(self, entries: Iterable[Entry]) -> Iterator[list[Task]]:
        page: list[Task] = []
        size = 0
        for entry in entries:
            if page and (len(page) == _PAGE_TASKS or size + len(entry.fields_json) > MIB):
                yield page
                page, size = [], 0
            page.append(self._task(entry))
            size += len(entry.fields_json)
        if page:
            yield page

    def _task(self, entry: Entry) -> Task:
        fields = {
            "submission": self.submission,
            **self._drafter.terms,
            **entry.fields,
            "id": entry.id,
        }
        if fields.get("needs"):
            fields["needs"] = [self._id_of(need) for need in fields["needs"]]
        if fields.get("parent"):
            fields["parent"] = self._id_of(fields["parent"])
        return Task.from_python(fields)

    def _id_of(self, given_id: str) -> str:
        entry = self.spool.named(given_id)
        return entry.id if entry else self._naming.of_earlier_task(given_id)


def _folder_of(source: Path | None) -> Path:
    """Where the relative paths of rows start."""
    if source is None or names_a_descriptor(source):
        return Path()
    return source if source.is_dir() else source.parent
