"""Tasks as their requester sees them."""

import json
from collections import Counter, defaultdict
from typing import Any

from pydantic_core import from_json

from bidproof.errors import Invalid, NotFound
from bidproof.protocol import requests
from bidproof.protocol.assembly import is_assembly
from bidproof.protocol.fields import agreement_by_field
from bidproof.protocol.limits import MIB
from bidproof.protocol.principals import Principal
from bidproof.protocol.tasks import SETTLED, Terms
from bidproof.protocol.views import AgentTasks, Answer, ResultReview, TaskSummary, TaskView
from bidproof.protocol.work import Review
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader, RowReader
from bidproof_ledger.campaigns.queries import precheck_lanes
from bidproof_ledger.queries import wait_reasons
from bidproof_ledger.queries.children import CHILD_BYTES, with_children
from bidproof_ledger.queries.lookup import approval_of, content, head, heads, visible_requester
from bidproof_ledger.queries.uploads import uploaded_by
from bidproof_ledger.questions import Stuck, WhichAreStuck
from bidproof_ledger.rows.tasks import baseline_name, parse_terms
from bidproof_ledger.rules.log import public_terms
from bidproof_ledger.rules.tasks.submit import check_fit, check_limits
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.state import LedgerState, meanings

_REPLY_BYTES = 4 * MIB
_NAMED_DEPENDANTS = 100  # by the query `inputs`


async def get(reader: RowReader, request: Request[requests.Get]) -> requests.GetReply:
    query = request.body
    # First, so that the tasks are read after all the endings that it counts.
    endings = await _endings(reader, request.sender) if query.count_endings else None
    asked = await _maybe_settled(reader, request) if query.settled_only else query.ids
    found = await heads(reader, request.sender, asked) if asked else {}
    shown: dict[str, Any] = {}
    left_out = []
    size = 0
    for name, row in found.items():
        if query.settled_only and row["status"] not in SETTLED:
            continue
        if size < _REPLY_BYTES:
            shown[name] = row
            size += row["input_bytes"] + row["answers_bytes"] + len(row["terms_json"])
            size += row["child_count"] * CHILD_BYTES
        else:
            left_out.append(name)
    views = await _views(reader, list(shown.values())) if shown else []
    if query.with_terms:
        stated = (from_json(public_terms(row["terms_json"])) for row in shown.values())
        views = [v.model_copy(update={"terms": t}) for v, t in zip(views, stated, strict=True)]
    return requests.GetReply(
        tasks=dict(zip(shown, views, strict=True)),
        unknown=[name for name in asked if name not in found],
        left_out=left_out,
        stuck=await _stuck(reader, request) if query.find_stuck else {},
        endings=endings,
    )


async def list_tasks(reader: RowReader, request: Request[requests.ListTasks]) -> requests.TaskPage:
    query = request.body
    requester = visible_requester(request.sender, query.requester)
    filters = (requester, query.status, query.capability, query.submission, query.before)
    _, *qualified = meanings(request.sender, query.search or "")
    of_requester = qualified[0] if qualified else (None, None)
    need = (await head(reader, request.sender, query.needs))["number"] if query.needs else None
    arguments = (*filters, query.limit, query.search, *of_requester, need)
    if involvements := await _involvements(reader, query):
        rows = await reader.fetch(SQL["list_tasks_of_agent"], *arguments, query.agent, involvements)
    else:
        rows = await reader.fetch(SQL["list_tasks"], *arguments)
    news = await wait_reasons.news(reader, rows)
    return requests.TaskPage(
        tasks=[TaskSummary(**_summary(row), **news[row["number"]]) for row in rows],
        next=rows[-1]["number"] if len(rows) == query.limit else None,
    )


async def count_by_agent(
    reader: RowReader, request: Request[requests.CountAgentTasks]
) -> requests.AgentTaskCounts:
    """An arbiter has no tasks of its own, and weighs the agents' answers to everyone's."""
    requester = request.sender.name if request.sender.role == "requester" else None
    agents: defaultdict[str, dict[str, AgentTasks]] = defaultdict(dict)
    for row in await reader.fetch(SQL["agent_totals"], requester):
        agents[row["agent"]][row["capability"]] = AgentTasks(**row)
    return requests.AgentTaskCounts(agents=agents)


async def progress(
    reader: Reader[LedgerState], request: Request[requests.AskProgress]
) -> requests.Progress:
    scope = (visible_requester(request.sender, request.body.requester), request.body.submission)
    counts: Counter[str] = Counter()
    for row in await reader.fetch(SQL["counts_of_submissions"], *scope):
        counts += json.loads(row["counts"])
    return requests.Progress(
        counts=counts, waiting=await wait_reasons.typical_reasons(reader, *scope)
    )


async def precheck(
    reader: Reader[LedgerState], request: Request[requests.Precheck]
) -> requests.Prechecked:
    check, requester = request.body, request.sender.name
    rows = await reader.fetch(SQL["taken_ids"], requester, [*check.fingerprints, *check.needs])
    check_fit(check.fingerprints.items(), check.needs, {r["id"]: r["fingerprint"] for r in rows})
    await precheck_lanes(reader, requester, check.turns)
    if check.files:
        uploaded = set(await uploaded_by(reader, requester, [f.sha256 for f in check.files]))
        if missing := next((file for file in check.files if file not in uploaded), None):
            raise NotFound(
                f"the file with the hash {missing.sha256} has not been uploaded",
                reason="not_uploaded",
            )
    check_limits(reader.state, requester, check.new_tasks, check.new_bytes)
    return requests.Prechecked(held=[row["id"] for row in rows if not row["pruned"]])


async def _views(reader: RowReader, rows: list[Any]) -> list[TaskView]:
    inputs = {i[0]: i for i in await reader.fetch(SQL["inputs"], [row["number"] for row in rows])}
    # While a task is open its answers are shown to nobody.
    settled = [row for row in rows if row["status"] in SETTLED]
    wanted = (
        [row["number"] for row in settled],
        [row["answers_from"] for row in settled],
        [row["work"] if _is_plain(row) else None for row in settled],
    )
    answers: defaultdict[int, dict[str, Answer]] = defaultdict(dict)
    reviews: defaultdict[int, list[ResultReview]] = defaultdict(list)
    for answer in await reader.fetch(SQL["answers_of"], *wanted):
        said = content(answer["body"])
        if answer["kind"] == "review":
            review = Review.from_python(said["output"])
            reviews[answer["task"]].append(ResultReview(**answer, **vars(review)))
        else:
            answers[answer["task"]][answer["work"]] = Answer(
                **answer, **said, is_typed=answer["kind"] in ("decision", "assembly")
            )
    news = await wait_reasons.news(reader, rows)
    counts = {number: await _dependant_count(reader, given) for number, given in inputs.items()}
    views = [
        _view(
            row,
            inputs[number],
            answers[number],
            reviews=reviews[number],
            dependant_count=counts[number],
            **news[number],
        )
        for row in rows
        if (number := row["number"])
    ]
    return await with_children(reader, rows, views)


async def _involvements(reader: RowReader, query: requests.ListTasks) -> list[str]:
    """Those that are asked for: none without an agent."""
    if not query.agent:
        if query.involvement:
            raise Invalid(f"name the agent whose {query.involvement!r} tasks you want")
        return []
    if not await reader.fetch(SQL["agent_named"], query.agent):
        raise NotFound(f"there is no agent named {query.agent!r}")
    return [query.involvement] if query.involvement else ["did", "checked"]


async def _dependant_count(reader: RowReader, given: Any) -> int:
    if len(given["dependants"]) < _NAMED_DEPENDANTS:
        return len(given["dependants"])
    return int((await reader.fetch(SQL["dependant_count"], given["number"]))[0][0])


async def _endings(reader: RowReader, sender: Principal) -> int:
    requester = sender.name if sender.role == "requester" else None
    return int((await reader.fetch(SQL["endings"], requester))[0][0])


async def _maybe_settled(reader: RowReader, request: Request[requests.Get]) -> list[str]:
    """The names asked for, less the sender's own open tasks, which are cheaper to pass over."""
    names, requester = request.body.ids, request.sender.name
    if isinstance(reader, Reader):
        held = (reader.state.by_id.get((requester, name)) for name in names)
        names = [
            n for n, task in zip(names, held, strict=True) if not task or task.status in SETTLED
        ]
    rows = await reader.fetch(SQL["open_ids"], requester, names) if names else []
    still_open = {id for (id,) in rows}
    return [name for name in names if name not in still_open]


async def _stuck(reader: RowReader, request: Request[requests.Get]) -> dict[str, str]:
    question = WhichAreStuck(sender=request.sender, ids=request.body.ids)
    return (await reader.ask_active(question, Stuck)).reasons


def _is_plain(row: Any) -> bool:
    """Whether the result is all there is to show."""
    return _is_unanimous(row) and not parse_terms(row["terms_json"]).verify.reviews


def _is_unanimous(row: Any) -> bool:
    return row["status"] == "accepted" and not row["contested"]


def _view(row: Any, given: Any, answers: dict[str, Answer], **more: Any) -> TaskView:
    terms = parse_terms(row["terms_json"])
    accepted: dict[str, Any] = {}
    if row["status"] == "accepted" and not row["pruned"]:
        output = answers[row["work"]].output
        accepted = {
            "output": output,
            "output_files": answers[row["work"]].files,
            "result_hash": row["result_hash"],
            "is_known": row["is_known"]
            or (terms.expected is not None and terms.verify.compare.agree(terms.expected, output)),
            "baseline": baseline_name(row["id"]),
            "unverified": _unverified(terms, output),
        }
    has_best = (row["confidence"] or is_assembly(row["work"] or "")) and not accepted
    best = answers.get(row["work"]) if has_best else None
    if best:
        more["unverified"] = _unverified(terms, best.output)
    given_by_someone = [each for work, each in answers.items() if not is_assembly(work)]
    if terms.verify.compare.by_field and terms.for_each is None and (accepted or best):
        outputs = [each.output for each in given_by_someone if not each.is_typed]
        result = best.output if best else accepted["output"]
        shares = agreement_by_field(terms.verify.compare, result, outputs)
        # A best answer's value that only one agent gave agrees with nothing.
        alone = 1 / len(outputs) if best else 0
        more["field_agreement"] = {p: s if s > alone else 0 for p, s in shares.items()}
    return TaskView(
        **_summary(row),
        **accepted,
        **more,
        files=terms.files,
        input=from_json(given["input_json"]),
        dependants=given["dependants"],
        verifiers=sorted(from_json(row["verifiers"])),
        answers=[] if _is_unanimous(row) else given_by_someone,
        best_answer=best,
        contested=from_json(row["contested_fields"]),
        needs=terms.needs,
        parent=terms.parent,
        objective=terms.objective,
    )


def _unverified(terms: Terms, output: Any) -> list[str]:
    if terms.verify.method != "recompute":
        return []
    if terms.for_each is None:
        return terms.verify.compare.unverified(output)
    parts = (f"/*{part}" for item in output for part in terms.verify.compare.unverified(item))
    return list(dict.fromkeys(parts))


def _summary(row: Any) -> dict[str, Any]:
    plain = ("id", "requester", "capability", "submission", "status", "round", "revision", "agent")
    return {
        **{name: row[name] for name in plain},
        **{name: row[name] for name in ("basis", "confidence", "auditing", "flagged", "pruned")},
        "cost": row["cost"],
        "approval": approval_of(row),
        "error": row["error"] and json.loads(row["error"]),
    }
