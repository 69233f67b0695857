"""Holds the output of a task with `for_each` against its children's, and those against its list."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from pydantic import Field

from bidproof.errors import BidproofError
from bidproof.protocol.base import Message
from bidproof.protocol.files import FileRef, content_hash
from bidproof.protocol.for_each import JOINED, OWN_TERMS, JoinedChild, items_of
from bidproof.protocol.json_values import canonical
from bidproof.protocol.work import Lineage


class Join(Message):
    """The answer in which the ledger has joined the children's outputs."""

    output: list[Any]
    needs: list[Lineage] = Field(min_length=1, max_length=1)
    need_revision: int
    children: list[JoinedChild]

    @property
    def sources(self) -> list[tuple[str, int, str]]:
        """The id, revision and result hash of its need, and then of each child."""
        need = (self.needs[0].id, self.need_revision, self.needs[0].result_hash)
        return [need, *((child.id, child.revision, child.result_hash) for child in self.children)]


class Proven(Protocol):
    """A task as a receipt shows it."""

    @property
    def id(self) -> str: ...
    @property
    def requester(self) -> str: ...
    @property
    def revision(self) -> int: ...
    @property
    def basis(self) -> str | None: ...
    @property
    def terms(self) -> dict[str, Any]: ...
    @property
    def input(self) -> Any: ...
    @property
    def output(self) -> Any: ...
    @property
    def output_files(self) -> dict[str, FileRef]: ...


def faults_of_join(task: Proven, join: Join) -> Iterator[str]:
    """What can be told from the task alone."""
    if [need.id for need in join.needs] != task.terms["needs"]:
        yield "its items were not taken from the task that it needs"
    if len(join.output) != len(join.children):
        yield f"it lists {len(join.output)} outputs for {len(join.children)} children"
    for place, (output, child) in enumerate(zip(join.output, join.children, strict=False)):
        if content_hash(canonical(output), child.files) != child.result_hash:
            yield f"output {place} of its list is not the result of {child.id!r}"
    is_checked = all(child.basis != "unverified" for child in join.children)
    if task.basis != (JOINED if is_checked else "unverified"):
        yield f"its children do not bear out the basis {task.basis}"


def against_lineage(
    task: Proven, join: Join, lineage: Sequence[Proven]
) -> tuple[list[str], list[str]]:
    """What is wrong, and what could not be recomputed. `lineage` has been checked by itself."""
    shown = {each.id: each for each in lineage}
    failures = []
    if len(shown) < len(lineage) or shown.keys() - {id for id, *_ in join.sources}:
        failures.append("its lineage holds a task twice, or one that it does not rest on")
    for id, revision, result_hash in join.sources:
        if each := shown.get(id):
            found = content_hash(canonical(each.output), each.output_files) if each.basis else None
            if (each.requester, each.revision, found) != (task.requester, revision, result_hash):
                failures.append(f"the result of {id!r} is not the one that was joined or split")
    terms = {name: value for name, value in task.terms.items() if name not in OWN_TERMS}
    for child in join.children:
        if each := shown.get(child.id):
            own = {name: value for name, value in each.terms.items() if name != "reuse"}
            if own != terms | {"parent": task.id} or each.basis != child.basis:
                failures.append(f"{child.id!r} has other terms, or another basis, than it should")
    gaps = []
    if need := shown.get(join.needs[0].id):
        failures += _against_items(task, join, need.output, shown)
    else:
        gaps.append(
            f"the receipt lacks the proof of {join.needs[0].id!r}, and so that each child's "
            "input is its item"
        )
    if absent := [child.id for child in join.children if child.id not in shown]:
        gaps.append(
            f"the receipt lacks the proofs of {len(absent):,} of its {len(join.children):,} "
            f"children, first {absent[0]!r}, and so their inputs and how they were checked"
        )
    return failures, gaps


def _against_items(
    task: Proven, join: Join, source: Any, shown: dict[str, Proven]
) -> Iterator[str]:
    try:
        items = items_of(source, task.terms["for_each"])
    except BidproofError as error:
        yield f"for_each cannot use the output that it needs: {error}"
        return
    if [item.child_id(task.id) for item in items] != [child.id for child in join.children]:
        yield "its children are not those of its items, in their order"
    for place, (item, child) in enumerate(zip(items, join.children, strict=False)):
        if child.id in shown and canonical(shown[child.id].input) != canonical(item.value):
            yield f"the input of {child.id!r} is not item {place}"
