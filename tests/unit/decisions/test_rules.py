"""The rules of decisions, with no database and no bus."""

import copy
from random import Random

import pytest

from bidproof import BidproofError, Invalid
from bidproof.decisions import requests
from bidproof.market.dispute_messages import (
    Competitor,
    Consulted,
    Decided,
    DecisionMade,
    Disputed,
    Workers,
)
from bidproof.protocol.compare import Compare
from bidproof.protocol.principals import Principal
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rules.routes import RULES
from bidproof_decisions.state import DecisionsState

ID = "dispute-7-1"
ADMIN = Principal(name="admin", role="admin", owner="admin", public_key="U" + "A" * 55)
ADVISOR = Principal(name="advisor", role="agent", owner="advisor", public_key="U" + "B" * 55)
DISPUTED = Disputed(
    number=7,
    revision=1,
    requester="admin",
    task="job",
    submission=None,
    capability="work",
    input=1,
    input_omitted=False,
    reason="a tie",
    competitors=[Competitor(work=f"work:{n}", agents=[f"a{n}"], output=n) for n in (1, 2)],
    has_leader=True,
    confidence=None,
    owners=["a1", "a2"],
    output_schema=None,
    compare=Compare(),
)
WRITES = [
    ("respond", {"option_id": "result-2"}),
    ("respond", {"text": "unsure"}),
    ("respond_and_accept", {"output": None}),
    ("review_decision", {"verdict": "accept", "reason": "right"}),
    ("review_decision", {"verdict": "reconsider", "reason": "wrong"}),
    ("patch_decision", {"requires_authorization": True, "reason": "costly"}),
    ("bind", {"consultant": "advisor", "thread_id": "t"}),
    ("complete_decision", {"conclusion": "done"}),
    ("archive_decision", {"thread_id": "t"}),
]


def disputed(random):
    state, step = DecisionsState(Tuning(), "deployment"), Step(0, random)
    state.principals.put(ADVISOR)
    RULES.messages[Disputed](state, step, DISPUTED)
    return state, step


def say(state, step, verb, **fields):
    command = RULES.commands[verb]
    workers = Workers(requester="admin", task="job", owners=DISPUTED.owners)
    request = Request(ADMIN, command.model.from_python(fields), prepared=workers)
    return command.rule(state, step, request)


@pytest.mark.parametrize("seed", range(20))
def test_in_any_order_of_writes_a_refusal_changes_nothing_and_a_task_is_settled_once(seed):
    random = Random(seed)
    state, step = disputed(random)
    case = state.cases[ID]
    for turn in range(400):
        verb, fields = random.choice(WRITES)
        before = (copy.copy(case), len(state.history.added), len(step.sent["ledger"]))
        revision = case.view.revision + (random.random() < 0.1)
        write = {"id": ID, "expected_revision": revision, "idempotency_key": f"k{turn}", **fields}
        try:
            answer = say(state, step, verb, **write)
        except BidproofError:
            assert (case, len(state.history.added), len(step.sent["ledger"])) == before
        else:
            assert say(state, step, verb, **write) == answer

    assert case.view.archive_status == "archived"
    sent = step.sent["ledger"]
    assert sum(isinstance(message, Consulted) for message in sent) == 1
    outcomes = [message for message in sent if not isinstance(message, Consulted)]
    assert [type(message) for message in outcomes] == [DecisionMade, Decided, DecisionMade]
    assert outcomes[1].is_known_answer


def test_a_bulk_acceptance_is_no_known_answer_and_leaves_nothing_in_memory():
    state, step = disputed(Random(0))
    say(state, step, "accept_leading", decisions={ID: 1}, idempotency_key="k")
    decided = step.sent["ledger"][-1]
    assert (decided.work, decided.is_known_answer) == ("work:1", False)
    state.trim()
    assert not (state.cases or state.first_answers or state.notifications)


@pytest.mark.parametrize("revision", ["", "true", "0", '"2"', "null", "1.5"])
def test_an_expected_revision_is_a_positive_integer(revision):
    given = f', "expected_revision": {revision}' if revision else ""
    with pytest.raises(Invalid, match="expected_revision"):
        requests.Respond.from_json(f'{{"id": "a", "text": "yes", "idempotency_key": "k"{given}}}')


@pytest.mark.parametrize(
    "fields",
    [
        {"title": "t"},
        {"reason": "r"},
        {"reason": "r", "title": None},
        {"reason": "r", "status": ""},
    ],
)
def test_a_patch_needs_a_reason_and_changes_the_definition_only(fields):
    with pytest.raises(Invalid):
        requests.PatchDecision.from_python(
            {"id": "a", "expected_revision": 1, "idempotency_key": "k", **fields}
        )
