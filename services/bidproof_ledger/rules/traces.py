"""A task's own span: from its submission, or a retry, until it is settled."""

from msgspec.structs import replace

from bidproof.market.messages import Trace
from bidproof.protocol.traceparent import Traceparent
from bidproof.runtime.core.spans import Attributes, Span
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TaskRecord


def sampled(step: Step, parent: Traceparent | None) -> Trace | None:
    """The trace of a task that is being submitted, if it is to be recorded."""
    if not step.sampler:
        return None
    id = parent.trace if parent else f"{step.random.getrandbits(128):032x}"
    if not step.sampler(id, parent):
        return None
    return Trace(id, step.new_span_id(), parent.span if parent else None, step.now)


def of_child(step: Step, parent: TaskRecord) -> Trace | None:
    trace = parent.trace
    return trace and Trace(trace.id, step.new_span_id(), trace.span, step.now)


def note_retry(step: Step, task: TaskRecord, trace: Trace) -> None:
    """A trace has one root, so where the requester gave none it goes under the last revision."""
    if not trace.has_ended:
        note_ending(step, task, trace)
    task.trace = Trace(trace.id, step.new_span_id(), trace.parent or trace.span, step.now)


def note_ending(step: Step, task: TaskRecord, trace: Trace, *, was_disputed: bool = False) -> None:
    """What changes a settled task gets a span of its own, under the task's."""
    attributes: Attributes = {
        "bidproof.task": task.id,
        "bidproof.requester": task.requester,
        "bidproof.capability": task.capability,
        "bidproof.submission": task.submission,
        "bidproof.revision": task.revision,
        "bidproof.round": task.round,
        "bidproof.status": task.status,
        "bidproof.basis": task.basis,
        "bidproof.cost": task.cost,
    }
    error = task.error.failure_class if task.error and task.status == "failed" else None
    span = Span("task", trace.id, trace.span, trace.parent, trace.began_at, step.now, attributes)
    if trace.has_ended:
        span.name = "decision" if was_disputed else "correction"
        span.id, span.parent = step.new_span_id(), trace.span
    span.error = error
    step.spans.append(span)
    task.trace = replace(trace, began_at=step.now, has_ended=True)
