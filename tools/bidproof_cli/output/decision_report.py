"""A decision and its consultation, told for a person."""

import shlex
from collections.abc import Iterable
from typing import Any

from bidproof.decisions.definition import NEEDS_ATTENTION
from bidproof.decisions.views import (
    Act,
    CompetingResult,
    Decision,
    DecisionSummary,
    Fact,
    Thread,
    ThreadMessage,
)
from bidproof.decisions.wording import HOLDS_ITS_TASK, HOLDS_NO_TASK
from bidproof.wording.decisions import REJECTED_BY_ALL, WENT_SILENT
from bidproof.wording.numbers import chance
from bidproof_cli.output.format import abridged, labelled, named_file, quoted, when


def describe(decision: Decision) -> list[str]:
    return _paragraphs(
        _heading(decision),
        quoted(decision.question),
        _titled("Summary", decision.summary),
        what_it_holds(decision),
        _fields(decision),
        _options(decision),
        _response(decision),
        _review(decision),
        _closing(decision),
        next_steps(decision),
    )


def standing(decision: Decision | DecisionSummary) -> str:
    archive = {"pending": ", not yet archived", "archived": " and archived"}
    status = decision.status + archive.get(decision.archive_status or "", "")
    if not decision.outcome:
        return status
    # It is the response that was accepted, and that may be a refusal.
    return f"{'decided' if status == 'accepted' else status}: {decision.outcome.text}"


def what_it_holds(decision: Decision) -> list[str]:
    if not decision.holds_task:
        return [HOLDS_NO_TASK]
    is_waiting = decision.status in (*NEEDS_ATTENTION, "pending_review")
    return [HOLDS_ITS_TASK] if decision.approval and is_waiting else []


def next_steps(decision: Decision) -> list[str]:
    """Commands to copy. They name what was shown, so they fail if that changes meanwhile."""
    id = decision.id
    revision = f" --revision {decision.revision}" if decision.revision > 1 else ""
    steps = []
    if decision.status in NEEDS_ATTENTION:
        answers = ["OPTION" if decision.options else "--text TEXT"]
        if decision.approval:
            answers = [option.id for option in decision.options]
        if dispute := decision.dispute:
            fields = (f"--field {shlex.quote(each.pointer)}=VALUE" for each in dispute.fields)
            answers.append(" ".join(fields) or "--output JSON")
        accept = "" if decision.requires_authorization else " --accept"
        steps = [f"respond {id} {answer}{accept}{revision}" for answer in answers]
    elif decision.status == "pending_review" and decision.response:
        tail = f"--reason TEXT --response {decision.response.id}"
        steps = [f"review {id} {verdict} {tail}" for verdict in ("accept", "reconsider")]
    elif decision.status == "accepted" and decision.binding:
        steps = [f"complete {id} --conclusion TEXT{revision}"]
    elif decision.archive_status == "pending":
        steps = [f"archive {id} --thread THREAD"]
    return ["Next:", *(f"  bidproof decision {step}" for step in steps)] if steps else []


def conversation(thread: Thread) -> list[str]:
    if not (binding := thread.binding):
        return ["No consultant is bound. Choose one with `bidproof decision bind`."]
    closed = ", read-only" if thread.read_only else ""
    entries: list[ThreadMessage | Fact] = [*thread.messages, *thread.facts]
    return _paragraphs(
        [f"Thread {binding.thread_id} with {binding.consultant}{closed}"],
        *(
            fact_lines(entry) if isinstance(entry, Fact) else _exchange(entry)
            for entry in sorted(entries, key=lambda entry: entry.at)
        ),
    )


def outcome(message: ThreadMessage) -> list[str]:
    """The consultant's reply, or why there is none."""
    if message.status == "completed":
        return _titled("Reply", message.reply or "") or _titled("No reply", message.error or "")
    if message.status == "uncertain":
        return [
            f"{WENT_SILENT} Next:",
            f"  bidproof decision resolve {message.decision_id} {message.id} retry",
        ]
    return []


def fact_lines(fact: Fact) -> list[str]:
    asked = [f"Request for facts {fact.id}, {_signed(fact)}", *quoted(fact.question)]
    if fact.answer is None:
        answer = f"answer {fact.decision_id} {fact.id} TEXT --evidence SOURCE"
        return [*asked, "Next:", f"  bidproof decision {answer}"]
    answered = _titled(f"Answer by {fact.answered_by}", fact.answer)
    return [*asked, *answered, *_evidence(fact.evidence)]


def _heading(decision: Decision) -> list[str]:
    binding, held = decision.binding, decision.approval
    work = decision.dispute or held
    facts = {
        "decision": decision.id,
        "title": decision.title,
        "status": standing(decision),
        "revision": decision.revision,
        "review": decision.requires_authorization and "always a separate act",
        "opened": f"by {decision.created_by} at {when(decision.created_at)}",
        "task": decision.task,
        "supersedes": decision.supersedes_id,
        "related": ", ".join(decision.related_decision_ids),
        "consultant": binding and f"{binding.consultant}, in thread {binding.thread_id}",
        "capability": work and work.capability,
        "input": work and _value(work.input, omitted=work.input_omitted),
        "files": held and ", ".join(named_file(*each) for each in held.files.items()),
        "needs": held and ", ".join(f"{decision.created_by}/{id}" for id in held.needs),
        "for each": held and held.for_each is not None and (held.for_each or "/*"),
    }
    return labelled(facts)


def _fields(decision: Decision) -> list[str]:
    lines = []
    for each in decision.dispute.fields if decision.dispute else ():
        lines.append(f"  {each.pointer}")
        for given in each.values:
            value = "(left out)" if given.is_absent else _value(given.value)
            lines.append(f"    {value}  by {', '.join(given.agents)}")
    return ["Contested fields:", *lines] if lines else []


def _options(decision: Decision) -> list[str]:
    dispute = decision.dispute
    results = {result.option_id: result for result in dispute.results} if dispute else {}
    lines = []
    for option in decision.options:
        leads = ""
        if dispute and dispute.leading_option_id == option.id:
            sure = f", confidence {chance(dispute.confidence)}" if dispute.confidence else ""
            leads = f" (leading{sure})"
        result = results.get(option.id)
        if result and result.is_rejected:
            leads = f" ({REJECTED_BY_ALL})"
        details = (
            _result(result)
            if result and not (dispute and dispute.fields)
            else quoted(option.description)
        )
        lines += [f"  {option.id}: {option.label}{leads}", *(f"  {line}" for line in details)]
    return ["Options:", *lines] if lines else []


def _result(result: CompetingResult) -> list[str]:
    return [
        f"  output  {_value(result.output, omitted=result.output_omitted)}",
        *(f"  file    {named_file(name, file)}" for name, file in result.files.items()),
        *quoted("\n".join(result.evidence)),
    ]


def _response(decision: Decision) -> list[str]:
    if not (response := decision.response):
        return []
    asked = response.asked
    outdated = f", to revision {asked.revision}" if asked.revision != decision.revision else ""
    return [
        f"Response {response.id}, {_signed(response)}{outdated}",
        *(f"  chose {o.id}: {o.label}" for o in asked.options if o.id == response.option_id),
        *([f"  typed {_value(response.output)}"] if response.has_output else []),
        *quoted(response.text),
    ]


def _review(decision: Decision) -> list[str]:
    if not (review := decision.review):
        return []
    return [
        f"Review: {review.verdict}, {_signed(review)}",
        *quoted(review.reason),
        *_titled("Impact", review.impact),
        *_titled("Execution plan", review.execution_plan),
    ]


def _closing(decision: Decision) -> list[str]:
    if not (completion := decision.completion):
        return []
    archive = decision.archive
    return [
        *_titled(f"Completed {_signed(completion)}", completion.conclusion),
        *_titled("Handoff", completion.handoff),
        *_evidence(completion.evidence),
        *([f"Archived {_signed(archive)}", *_evidence(archive.evidence)] if archive else []),
    ]


def _exchange(message: ThreadMessage) -> list[str]:
    heading = f"Message {message.id}, {_signed(message)} ({message.status})"
    return [heading, *quoted(message.text), *outcome(message)]


def _signed(act: Act) -> str:
    return f"by {act.by} at {when(act.at)}"


def _evidence(sources: Iterable[str]) -> list[str]:
    return _titled("Evidence", "\n".join(sources))


def _titled(title: str, text: str) -> list[str]:
    return [f"{title}:", *quoted(text)] if text.strip() else []


def _value(value: Any, *, omitted: bool = False) -> str:
    if omitted:
        return "(large: `bidproof status --json` of the task shows it)"
    return abridged(value)


def _paragraphs(*sections: list[str]) -> list[str]:
    return [line for lines in sections if lines for line in ("", *lines)][1:]
