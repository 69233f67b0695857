"""What the end of a run or a check adds to the metrics, and to its task's trace."""

from typing import TYPE_CHECKING, Literal

from bidproof.protocol.money import BILLION, ORDINARY_BILLIONTHS, ORDINARY_TOKENS
from bidproof.protocol.work import FailureReport, ModelCall, Signed
from bidproof.runtime.core.spans import Attributes, Span
from bidproof.runtime.core.step import Step

if TYPE_CHECKING:
    from bidproof.market.leases import Lease

RunOutcome = Literal["answered", "invalid", "given_back", "lost", "withdrawn"]


def note_end(
    step: Step, lease: "Lease", outcome: RunOutcome, said: Signed | FailureReport | None
) -> None:
    step.measured["runs", lease.capability, lease.method, outcome] += 1
    if said and said.tokens:
        report = "ordinary" if said.tokens <= ORDINARY_TOKENS else "large"
        step.measured["tokens", lease.capability, report] += said.tokens
    if said and (billionths := said.spend_billionths):
        report = "ordinary" if billionths <= ORDINARY_BILLIONTHS else "large"
        step.measured["spend_billionths", lease.capability, report] += billionths
    if not (lease.trace and step.sampler):
        return
    run = Span(
        "run" if lease.method == "execute" else "check",
        lease.trace.id,
        step.new_span_id(),
        lease.trace.span,
        lease.granted_at,
        step.now,
        {
            "bidproof.agent": lease.agent,
            "bidproof.method": lease.method,
            "bidproof.work": lease.work,
            "bidproof.price": lease.price,
            "bidproof.outcome": outcome,
        },
        error=None if outcome in ("answered", "withdrawn") else outcome,
    )
    step.spans.append(run)
    if said:
        billionths = said.spend_billionths
        run.attributes |= {
            "bidproof.tokens": said.tokens,
            "bidproof.spend": None if billionths is None else billionths / BILLION,
            "bidproof.reused": isinstance(said, Signed) and said.reused,
        }
        step.spans += (_of_call(step, run, call) for call in said.model_calls)


def _of_call(step: Step, run: Span, call: ModelCall) -> Span:
    """Its times are the agent's word, and so are held within the run's."""
    began_at = max(run.began_at, run.ended_at - call.seconds_ago)
    attributes: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": call.model,
        "bidproof.tokens": call.tokens,
    }
    ended_at = min(began_at + call.seconds, run.ended_at)
    error = "failed" if call.failed else None
    return Span(
        "model call", run.trace, step.new_span_id(), run.id, began_at, ended_at, attributes, error
    )
