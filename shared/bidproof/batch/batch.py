"""All the tasks of one file, checked before any is submitted."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pydantic_core import to_json

from bidproof.batch.allowed_files import Confinement
from bidproof.batch.attachments import Attachments
from bidproof.batch.ids import (
    blind_fingerprint,
    name_by_content,
    submission_name,
    without_empty_fields,
)
from bidproof.batch.plan import Plan
from bidproof.batch.row_fields import Drafter
from bidproof.batch.spool import Entry, Spool
from bidproof.certificates.records import MAX_ROWS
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
_DEMAND_FIELDS = ("capability", "min_score", "max_price", "agent", "pool", "verify", "reference")
# With its input and capability, these tell a row that has no id from the others.
_NAMING_FIELDS = ("files", "needs", "objective", "agent", "campaign")


class _Named(StrictModel):
    id: Id


class Batch:
    """Use it as a context manager: it holds a temporary file."""

    def __init__(self, source: Path | None, label: str, drafter: Drafter, plan: Plan) -> None:
        self.plan = plan
        self.is_folder = source is not None and source.is_dir()
        self.label = source.resolve().stem if source and source.exists() else label
        self.submission = ""
        # The submissions that rows name for themselves.
        self.named: set[str] = set()
        self.separator = ","
        # The rows of the file, and how many of them are to be done: fewer in a trial.
        self.rows = 0
        self.count = 0
        self.repeats = 0
        # Those that the market has, of the rows to be done.
        self.sent = 0
        self.has_given_ids = False
        self.has_for_each = False
        self._has_approval = "approval" in drafter.terms
        # By capability, the columns of a table's inputs.
        self.columns: dict[str, list[str]] = {}
        self.spool = Spool()
        # The tasks outside the file that it needs, each with the first line that does.
        self.outside_needs: dict[str, int] = {}
        self.parents: set[str] = set()
        self.turns: set[TurnOf] = set()
        # A pipe has no lasting name, and no folder.
        self._source = source if source and (self.is_folder or source.is_file()) else None
        confinement = Confinement(_folder_of(self._source), plan.attach_from)
        self.attachments = Attachments(confinement, self.spool)
        self.drafter = drafter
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
    def has_own_path(self) -> bool:
        """Whether its submission is named by where the file is, so that edits stay in it."""
        return self._source is not None

    @property
    def origin(self) -> str:
        if self._source is None:
            return self.content_digest
        return f"{self._source.resolve()}\0{self.drafter.terms.get('capability')}"

    @property
    def content_digest(self) -> str:
        return self._digest.hexdigest()

    def fill(self, contents: Contents) -> None:
        if self.is_folder and "capability" not in self.drafter.terms:
            raise Invalid("this is a folder; pass --capability to say what to do with each file")
        self.separator = contents.separator
        dependants: dict[str, int] = {}
        for line, row in contents.rows:
            try:
                fields = self.drafter.draft(row, from_table=contents.is_table)
                if self.is_folder:
                    fields["files"] = {PurePosixPath(row["name"]).name: row["name"]}
                has_input = isinstance(fields.get("input"), dict) and "for_each" not in fields
                if contents.columns and has_input:
                    capability = fields.get("capability", self.drafter.terms.get("capability"))
                    if isinstance(capability, str) and capability not in self.columns:
                        self.columns[capability] = list(fields["input"])
                is_cut = self.drafter.known.column and "capability" in self.drafter.terms
                self._add(line, fields, json.dumps(row) if is_cut else None, dependants)
            except BidproofError as error:
                if self.is_folder:
                    raise Invalid(f"{row['name']}: {error}") from None
                raise BadLine(line, error) from None
        if not self.count:
            raise Invalid("there are no rows")
        self.rows = self.count
        if self.plan.goal and min(self.plan.trial_rows or self.rows, self.rows) > MAX_ROWS:
            raise Invalid(f"accuracy is measured on at most {MAX_ROWS:,} rows; split the file")
        if self.plan.goal and self.has_for_each:
            raise Invalid(
                "a row with for_each has no answer of its own, so accuracy cannot cover it"
            )
        if self.plan.goal and self._has_approval:
            raise Invalid(
                "a row that is refused has no answer, so accuracy cannot go with approval"
            )
        if self.plan.goal and self.repeats:
            raise Invalid(
                "some rows repeat the id of an earlier one, which would skew the accuracy. "
                "Remove them, or give each its own id"
            )
        self.submission = self.plan.submission or submission_name(self.label, self.origin)
        self._order(dependants)
        if self.plan.trial_rows and self.plan.trial_rows < self.rows:
            self._shorten(self.plan.trial_rows)

    def place(self, entry: Entry) -> str:
        """Where the user finds a row."""
        return entry.fields["input"]["name"] if self.is_folder else f"line {entry.line}"

    def terms_of(self, entry: Entry) -> Mapping[str, Any]:
        """The row's own, over those of the options."""
        return self.drafter.terms if entry.is_plain else self.drafter.terms | entry.fields

    @property
    def is_sent_in_order(self) -> bool:
        """Whether `entries` has the order of the file."""
        return not self._dependants

    def contradicts_known_answer(self, entry: Entry, output: Any) -> bool:
        fields = self.terms_of(entry)
        if fields.get("expected") is None:
            return False
        compare = Verify.from_python(fields.get("verify", {})).compare
        return not compare.agree(fields["expected"], output)

    def entries(self) -> Iterator[list[Entry]]:
        """Pages of rows: each once, after all that it needs."""
        page: list[Entry] = []
        size = 0
        for entry in chain(self.spool.without_needs(), map(self.spool.at, self._dependants)):
            if page and (len(page) == _PAGE_TASKS or size + len(entry.fields_json) > MIB):
                yield page
                page, size = [], 0
            page.append(entry)
            size += len(entry.fields_json)
        if page:
            yield page

    def task(self, entry: Entry) -> Task:
        """The task that a row is to get, which needs the tasks that other rows are matched with."""
        fields = {
            "submission": self.submission,
            **self.drafter.terms,
            **entry.fields,
            **json.loads(entry.more_json or "{}"),
            "id": entry.id or entry.name,
        }
        if fields.get("needs"):
            fields["needs"] = list(map(self.spool.id_of, fields["needs"]))
        if fields.get("parent"):
            fields["parent"] = self.spool.id_of(fields["parent"])
        return Task.from_python(fields)

    def written(self, entries: list[Entry]) -> list[bytes] | None:
        """Their tasks in JSON, if they differ only in id and input and fit in one request.

        The inputs were checked as they were read, so only the terms are checked here, and once.
        """
        if not all(each.is_plain and each.more_json == entries[0].more_json for each in entries):
            return None
        shared = self.task(entries[0]).model_dump_json(
            exclude={"id", "input"}, exclude_defaults=True
        )
        if len(shared) * len(entries) > MIB:
            return None
        # Joins the members of three objects.
        start = shared[:-1].encode()
        return [
            b'%b,"id":%b,%b' % (start, to_json(each.id), each.fields_json[1:].encode())
            for each in entries
        ]

    def _add(
        self, line: int, fields: dict[str, Any], row_json: str | None, dependants: dict[str, int]
    ) -> None:
        if isinstance(fields.get("files"), dict):
            fields["files"] = self.attachments.by_content(fields["files"])
        is_plain = fields.keys() - {"id"} == {"input"}
        fingerprint, content = self._check_plain(fields) if is_plain else self._check(fields)
        given_id = fields.pop("id", None)
        first = None if given_id is None else self.spool.named(given_id)
        name = given_id or name_by_content(content, self.spool.count_occurrence(content))
        if first and (
            first.fingerprint != fingerprint
            or first.fields.get("expected") != fields.get("expected")
        ):
            raise Conflict(f"the id {given_id!r} is also on line {first.line}, with other content")
        fields_json = to_json(fields).decode() if is_plain else json.dumps(fields)
        entry = Entry(line, name, given_id, fingerprint, fields_json, row_json, is_plain)
        has_needs = bool(fields.get("needs"))
        position = self.spool.add(entry, has_needs=has_needs, is_repeat=bool(first))
        if has_needs and not first:
            dependants[name] = position
        self.count += 1
        self.repeats += bool(first)
        self.has_for_each |= fields.get("for_each") is not None
        self._has_approval |= fields.get("approval") is not None
        self.has_given_ids |= given_id is not None
        if parent := fields.get("parent", self.drafter.terms.get("parent")):
            self.parents.add(parent)
        self._digest.update(f"{name}\0{content}".encode())

    def _check(self, fields: dict[str, Any]) -> tuple[str, str]:
        """Refuse a row that makes no task. Returns its fingerprint, and the hash that names it."""
        if "reuse" in fields:
            raise Invalid("reuse is set by the batch itself; leave it out")
        task = self._checked_task(fields)
        content = self._naming_terms(fields) + _naming_input(task.input, task.canonical_input)
        return blind_fingerprint(task), sha256(content)

    def _check_plain(self, fields: dict[str, Any]) -> tuple[str, str]:
        """The same for the usual row, which has no terms of its own to check."""
        if "id" in fields:
            _Named.from_python({"id": fields["id"]})
        terms, naming_terms = self._shared_terms
        spelled = checked(fields["input"], "input")
        content = naming_terms + _naming_input(fields["input"], spelled)
        return sha256(terms + spelled), sha256(content)

    def _naming_terms(self, fields: dict[str, Any]) -> bytes:
        capability = fields.get("capability", self.drafter.terms.get("capability"))
        own = {name: fields[name] for name in _NAMING_FIELDS if fields.get(name)}
        if fields.get("for_each") is not None:
            own["for_each"] = fields["for_each"]
        return canonical([capability, own or 0])

    @cached_property
    def _shared_terms(self) -> tuple[bytes, bytes]:
        return canonical(self._checked_task({}).stated_terms), self._naming_terms({})

    def _checked_task(self, fields: dict[str, Any]) -> Task:
        task = Task.from_python({"id": "unnamed", **self.drafter.terms, **fields})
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
                    self.outside_needs.setdefault(need, entry.line)
        self._dependants = [dependants[id] for id in needed_first(needs) if id in dependants]


def _naming_input(input: Any, spelled: bytes) -> bytes:
    filled = without_empty_fields(input)
    return canonical(filled) if isinstance(input, dict) and len(filled) < len(input) else spelled


def _folder_of(source: Path | None) -> Path:
    """Where the relative paths of rows start."""
    if source is None or names_a_descriptor(source):
        return Path()
    return source if source.is_dir() else source.parent
