"""All the tasks of one file, checked before any is submitted."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Self

from bidproof.errors import BidproofError, Conflict, Invalid
from bidproof.limits import MIB
from bidproof.tasks import Task, Terms, needed_first
from bidproof_cli.batches.drafting import Drafter
from bidproof_cli.batches.naming import Naming
from bidproof_cli.batches.spool import Entry, Spool
from bidproof_cli.files.rows import BadLine, Contents

_PAGE_TASKS = 500
# The terms that decide whether a set of agents can do a task at all.
_DEMAND_FIELDS = ("capability", "min_score", "max_price", "agent", "pool", "verify")


class Batch:
    """Use it as a context manager: it holds a temporary file."""

    def __init__(self, naming: Naming, out: str, submission: str | None = None) -> None:
        self.out = out
        self.separator = ","
        self.count = 0
        self.repeats = 0
        self.spool = Spool()
        # The tasks outside the file that it needs, each with the first line that does.
        self.outside_needs: dict[str, int] = {}
        self._naming = naming
        self._submission = submission
        self._digest = hashlib.sha256()
        self._demands: dict[str, Terms] = {}
        self._dependants: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.spool.close()

    @property
    def submission(self) -> str:
        """The same for the same tasks, whatever the file is called."""
        return self._submission or f"batch-{self._digest.hexdigest()[:12]}"

    @property
    def demands(self) -> list[Terms]:
        """What the tasks ask of agents, without repeats."""
        return list(self._demands.values())

    @property
    def renames(self) -> bool:
        """Whether an id that the user gave differs from the ledger's."""
        return not self._naming.keeps_ids and any(self.spool.with_given_ids())

    def fill(self, contents: Contents, drafter: Drafter) -> None:
        self.separator = contents.separator
        dependants: dict[str, int] = {}
        for line, row in contents.rows:
            try:
                self._add(line, drafter.draft(row, from_table=contents.is_table), dependants)
            except BidproofError as error:
                raise BadLine(line, error) from None
        if not self.count:
            raise Invalid("there are no rows")
        self._order(dependants)

    def pages(self) -> Iterator[list[Task]]:
        """Each task once, after all that it needs."""
        return self._paged(chain(self.spool.without_needs(), map(self.spool.at, self._dependants)))

    def named_pages(self) -> Iterator[list[Task]]:
        """The tasks whose ids the user chose. Only these can clash with what the ledger holds."""
        return self._paged(self.spool.with_given_ids())

    def _add(self, line: int, fields: dict[str, Any], dependants: dict[str, int]) -> None:
        task = Task.from_python({"id": "unnamed", **fields})
        given_id = fields.pop("id", None)
        first = None
        if given_id is None:
            occurrence = self.spool.count_occurrence(task.fingerprint)
            id = self._naming.by_content(task.fingerprint, occurrence)
        else:
            id = self._naming.of_row(given_id)
            first = self.spool.named(given_id)
        if first and first.fingerprint != task.fingerprint:
            raise Conflict(f"the id {given_id!r} is also on line {first.line}, with other content")
        entry = Entry(line, id, given_id, task.fingerprint, json.dumps(fields))
        position = self.spool.add(entry, has_needs=bool(task.needs), is_repeat=bool(first))
        if task.needs and not first:
            dependants[given_id or id] = position
        self.count += 1
        self.repeats += bool(first)
        self._digest.update(f"{id}\0".encode())
        demand = {key: task.stated_terms[key] for key in _DEMAND_FIELDS if key in task.stated_terms}
        if (key := repr(demand)) not in self._demands:
            self._demands[key] = Terms.from_python(demand)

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
        fields = {"submission": self.submission, **entry.fields, "id": entry.id}
        if fields.get("needs"):
            fields["needs"] = [self._id_of(need) for need in fields["needs"]]
        if fields.get("parent"):
            fields["parent"] = self._id_of(fields["parent"])
        return Task.from_python(fields)

    def _id_of(self, given_id: str) -> str:
        entry = self.spool.named(given_id)
        return entry.id if entry else self._naming.of_earlier_task(given_id)
