"""What all writes share: a repeat gets the first answer, and a stale revision is refused."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from bidproof.decisions.views import Decision
from bidproof.errors import Conflict
from bidproof.protocol.base import Message
from bidproof.protocol.json_values import sha256
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rows import Case, FirstAnswer
from bidproof_decisions.rules import access
from bidproof_decisions.state import DecisionsState

M = TypeVar("M", bound=Message)
Write = Callable[[DecisionsState, Step, Case, Request[Any]], None]


def fingerprint(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def key_of(request: Request[Any]) -> str:
    body = request.body
    return fingerprint([getattr(body, "id", None), request.sender.name, body.idempotency_key])


def once(
    state: DecisionsState,
    request: Request[Any],
    act: str,
    reply: type[M],
    carry_out: Callable[[], M],
) -> M:
    # Where null means something, it differs from a field that is left out.
    nulls = sorted(request.body.model_fields_set & {"output", "task_id", "supersedes_id"})
    content = fingerprint([act, request.body.model_dump(mode="json"), nulls])
    if first := state.first_answers.get(key := key_of(request)):
        if first.fingerprint != content:
            raise Conflict(
                "this idempotency_key was used for other content; choose a new one",
                reason="key_reused",
            )
        return reply.from_json(first.reply)
    answer = carry_out()
    state.first_answers.put(
        FirstAnswer(key, content, answer.to_json(), getattr(request.body, "id", None))
    )
    return answer


def require_revision(case: Case, expected: int) -> None:
    if expected != case.view.revision:
        raise Conflict(
            f"{case.id} is at revision {case.view.revision}, not {expected}; read it again",
            reason="stale",
        )


def guarded(act: str, write: Write) -> Callable[[DecisionsState, Step, Request[Any]], Decision]:
    """Make a rule of a write. `act` goes into stored fingerprints, so it never changes."""

    def rule(state: DecisionsState, step: Step, request: Request[Any]) -> Decision:
        case = access.to_change(state, request)

        def carry_out() -> Decision:
            require_revision(case, request.body.expected_revision)
            write(state, step, case, request)
            return case.view

        return once(state, request, act, Decision, carry_out)

    return rule
