"""Reads the next few tasks with `for_each` that are due, each with its list and its children."""

from collections import defaultdict
from itertools import islice
from typing import Any

from pydantic_core import from_json

from bidproof.errors import BidproofError
from bidproof.protocol.for_each import items_of
from bidproof.protocol.limits import MAX_CHILDREN, MAX_VALUE_BYTES, MIB
from bidproof_ledger.prefetch.tasks import Loader
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.state import Family

_PARENTS_PER_BATCH = 200
_BYTES_PER_BATCH = 4 * MIB
_ANSWERS_BYTES_PER_READ = 16 * MIB


async def read_families(loader: Loader) -> None:
    state = loader.state
    if not (due := list(islice(state.parents_due, _PARENTS_PER_BATCH))):
        return
    parents = await loader.by_number(due)
    await loader.needs_of(parents)
    families = state.fetched.families = await _with_items(loader, parents)
    places: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for child, parent, place in await loader.fetch("children_of", [f.number for f in families]):
        places[parent][child] = place
    await loader.by_number([child for own in places.values() for child in own])
    wanted = set()
    for family in families:
        family.places, parent = places[family.number], state.tasks[family.number]
        replaced = parent.terms.reuse.replaces if parent.terms.reuse else None
        for id in filter(None, [parent.id, replaced]):
            wanted |= {(parent.requester, item.child_id(id)) for item in family.items}
    await loader.by_id(wanted)
    await _read_outputs(loader, _ready_to_join(loader, families))


async def _with_items(loader: Loader, parents: list[TaskRecord]) -> list[Family]:
    """The first of these, as far as their lists suit one batch."""
    state = loader.state
    sources: dict[int, TaskRecord | None] = {}
    size = 0
    for parent in parents:
        need = state.by_id[parent.requester, parent.terms.needs[0]]
        is_wanted = parent.awaits_children and need.status == "accepted" and not need.pruned
        sources[parent.number] = need if is_wanted else None
        size += is_wanted * need.output_bytes
        if size >= _BYTES_PER_BATCH:
            break
    await _read_outputs(loader, list({n.number: n for n in sources.values() if n}.values()))
    families: list[Family] = []
    children = 0
    for number, source in sources.items():
        parent = state.tasks[number]
        families.append(family := Family(number))
        if source:
            family.source = source.result_hash
            try:
                output = state.fetched.outputs[source.number, source.result_hash]
                family.items = items_of(output, parent.terms.for_each or "")
            except BidproofError as error:
                family.fault = str(error)
            except KeyError:
                family.fault = "its rows are damaged; run `bidproof audit`"
        children += max(len(family.items), parent.child_count)
        if children >= MAX_CHILDREN:
            break
    return families


def _ready_to_join(loader: Loader, families: list[Family]) -> list[TaskRecord]:
    state = loader.state
    ready: list[TaskRecord] = []
    size = 0
    for family in families:
        parent = state.tasks[family.number]
        found = (state.by_id.get((parent.requester, i.child_id(parent.id))) for i in family.items)
        done = [child for child in found if child and child.status == "accepted"]
        own_size = sum(child.output_bytes for child in done)
        if len(done) == len(family.items) and own_size <= MAX_VALUE_BYTES:
            ready += done
            size += own_size
        if size >= _BYTES_PER_BATCH:
            break
    return ready


async def _read_outputs(loader: Loader, tasks: list[TaskRecord]) -> None:
    """A few at a time, since an agent may have padded its answer."""
    pages: list[list[int]] = []
    size = _ANSWERS_BYTES_PER_READ
    for task in tasks:
        if size >= _ANSWERS_BYTES_PER_READ:
            pages.append([])
            size = 0
        pages[-1].append(task.number)
        size += task.answers_bytes
    fetched = loader.state.fetched
    for page in pages:
        for number, result_hash, body in await loader.fetch("results_of", page):
            said: dict[str, Any] = from_json(body)
            fetched.outputs[number, result_hash] = said["output"]
            fetched.output_files[number] = said.get("files", {})
