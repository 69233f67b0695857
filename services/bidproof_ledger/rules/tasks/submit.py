"""Adding tasks: all of a request or none, and the same task any number of times."""

from collections.abc import Iterable, Mapping

from pydantic_core import to_json

from bidproof.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable
from bidproof.market.messages import Trace
from bidproof.protocol.files import content_hash
from bidproof.protocol.for_each import is_child_id
from bidproof.protocol.requests import Submit, SubmitReply, Submitted
from bidproof.protocol.tasks import Task, needed_first
from bidproof.protocol.traceparent import Traceparent
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.campaigns.rules import turns
from bidproof_ledger.rows import Rewrite, Usage
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import activity, traces
from bidproof_ledger.rules.tasks import answers, lifecycle, replacements, start
from bidproof_ledger.state import LedgerState


def on_submit(state: LedgerState, step: Step, request: Request[Submit]) -> SubmitReply:
    requester, tasks = request.sender.name, request.body.tasks
    given = {task.id: task for task in tasks}
    outside = [id for task in tasks for id in task.needs if id not in given]
    stored = {
        id: known.fingerprint
        for id in (*given, *outside)
        if (known := state.by_id.get((requester, id)))
    }
    own = {id: task.fingerprint for id, task in given.items() if not is_child_id(id)}
    taken = {**own, **stored}
    check_fit(((task.id, task.fingerprint) for task in tasks), outside, taken)
    # A pruned result is never reused, so its task is done again.
    pruned = {id for id in given if id in stored and state.by_id[requester, id].pruned}
    kept = stored.keys() - pruned
    if pruned and any(rewrite.erases for rewrite in state.rewrites.added):
        raise Unavailable("tasks are being pruned at this moment")
    # Urgent tasks go first, so that they find room in the market.
    new = sorted((t for t in given.values() if t.id not in kept), key=lambda t: -t.priority)
    if any(task.needs for task in new):
        order = needed_first({task.id: task.needs for task in new})
        new = [given[id] for id in order if id not in kept]
    for task in new:
        if name := state.fetched.lacks(requester, task.files):
            raise NotFound(
                f"the file {name!r} of task {task.id!r} has not been uploaded",
                reason="not_uploaded",
                about=task.id,
            )
    turns.check_lanes(state.campaigns.named, requester, (task.campaign for task in new))
    check_limits(state, requester, len(new), sum(len(task.canonical_input) for task in new))
    parent = Traceparent.read(request.body.traceparent)
    for task in new:
        trace = traces.sampled(step, parent)
        (add_again if task.id in pruned else add)(state, step, requester, task, trace)
    return SubmitReply(
        tasks=[
            Submitted(
                id=id,
                status=state.by_id[requester, id].status,
                created=id not in kept,
                was_pruned=id in pruned,
            )
            for id in (task.id for task in tasks)
        ]
    )


def check_fit(
    fingerprints: Iterable[tuple[str, str]], needs: Iterable[str], taken: Mapping[str, str]
) -> None:
    """Refuse an id that is taken by other content, or a need that names no task."""
    for id, fingerprint in fingerprints:
        if is_child_id(id) and id not in taken:
            raise Invalid(
                f"the id {id!r} has the form that for_each gives to children; choose another",
                about=id,
            )
        if taken.get(id, fingerprint) != fingerprint:
            raise Conflict(
                f"the id {id!r} is taken by a task with other content; choose a new id",
                reason="id_taken",
                about=id,
            )
    for id in needs:
        if id not in taken:
            raise NotFound(
                f"needs names {id!r}, but there is no such task; submit it first",
                reason="unknown_need",
                about=id,
            )


def check_room(state: LedgerState, requester: str, more_bytes: int) -> None:
    usage, limit = state.usage.get(requester) or Usage(requester), state.tuning.max_stored_bytes
    if usage.stored_bytes + more_bytes > limit:
        raise TooLarge(
            f"{requester} would pass its limit of {limit:,} stored bytes; "
            "an admin can prune old tasks, or raise BIDPROOF_MAX_STORED_BYTES",
            reason="quota",
        )


def check_limits(state: LedgerState, requester: str, tasks: int, input_bytes: int) -> None:
    usage, limits = state.usage.get(requester) or Usage(requester), state.tuning
    if not tasks:
        return
    check_room(state, requester, input_bytes)
    if usage.open_tasks + tasks > limits.max_open_tasks:
        # Room comes as tasks finish, so the client backs off and tries again.
        refusal = TooLarge if tasks > limits.max_open_tasks else Unavailable
        raise refusal(
            f"{requester} has {usage.open_tasks:,} open tasks, and {tasks:,} more would pass "
            f"its limit of {limits.max_open_tasks:,}",
            reason="quota",
        )


def add(state: LedgerState, step: Step, requester: str, given: Task, trace: Trace | None) -> None:
    task = TaskRecord(
        number=state.count("tasks"),
        requester=requester,
        id=given.id,
        capability=given.capability,
        submission=given.submission,
        fingerprint=given.fingerprint,
        terms_json=to_json(given.stated_terms).decode(),
        input_json=to_json(given.input),
        input_hash=content_hash(given.canonical_input, given.files),
        salt=f"{step.random.getrandbits(128):032x}",
        status="blocked" if given.needs or given.approval else "pending",
        unmet_needs=len(given.needs),
        trace=trace,
    )
    state.specs.add(state.hold(task))
    turns.note_task(state, task)
    submission = state.submission_of(task)
    submission.size += 1
    answers.attach(state, task, given.files)
    usage = state.usage_of(requester)
    usage.open_tasks += 1
    usage.stored_bytes += len(task.input_json or b"")
    task.moved_at = step.now
    task.ordinal = submission.size
    replacements.take_over(state, task)
    lifecycle.tally(state, task, +1)
    activity.note(state, step, requester, "submitted")
    lifecycle.record(state, step, task, "submitted")
    start.start(state, step, task)


def add_again(
    state: LedgerState, step: Step, requester: str, given: Task, trace: Trace | None
) -> None:
    task = state.by_id[requester, given.id]
    task.input_json = to_json(given.input)
    task.set_expected(given.expected)
    state.rewrites.add(Rewrite(task.number, task.input_json, task.terms_json, erases=False))
    answers.attach(state, task, given.files)
    state.usage_of(requester).stored_bytes += len(task.input_json)
    task.pruned, task.basis, task.baseline_at, task.paid = False, None, None, {}
    task.trace = None  # or the retry would go on with that of its first submission
    start.retry(state, step, task, new_trace=trace)
