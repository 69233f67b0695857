"""What must hold at every commit, and what must hold once the faults have stopped."""

import json
from collections import Counter

from bidproof.market.messages import Caught, Recheck
from bidproof.protocol.for_each import is_child_id
from bidproof.protocol.tasks import FINAL
from bidproof.runtime.core.messages import encode
from bidproof_ledger.rows import involvement_key
from simulation.agents import truth
from simulation.arbiter import UNDECIDED
from simulation.pipelines import check_children

_TASKS = "SELECT * FROM tasks JOIN specs USING (number)"
# What only work under way may occupy.
_WORKING_TABLES = {
    "ledger": "outbox lanes backlog waits ended deadlines sweeps suspicions corrections "
    "parents_due",
    "auctioneer": "outbox auctions leases unverified",
    "verifier": "outbox cases answers leases",
    "decisions": "outbox",
}
_HELD = ("reserved_credits", "dispute_credits", "reserved_runs", "rounds_open", "audits")


class Invariants:
    """Watches each step of each service."""

    def __init__(self):
        # By submission, the highest that its requester has ever allowed.
        self.limits = {}
        self.happened = Counter()
        self.history = []
        self.spans = {}
        # Lone results that are accepted, by task, and those whose agent has been caught since.
        self._alone = {}
        self.owed_a_recheck = set()
        self._decided = set()
        self._interrupted = set()
        self._approved = set()

    def sees(self, service, state, step):
        for peer, messages in step.sent.items():
            for message in messages:
                self.history.append((step.now, service, peer, encode(message).decode()))
                self.happened[type(message).__name__] += 1
                if isinstance(message, Caught):
                    self.owed_a_recheck |= {n for n, a in self._alone.items() if a == message.agent}
                elif isinstance(message, Recheck):
                    self.owed_a_recheck.discard(message.order.number)
                    self._alone.pop(message.order.number, None)
        for span in step.spans:
            assert span.id not in self.spans, f"a span ended twice: {span}"
            assert 0 < span.began_at <= span.ended_at, span
            self.spans[span.id] = span
        if service == "ledger":
            self._sees_ledger(state, step)

    def _sees_approval(self, task, event):
        if event == "approved":
            self._approved.add(task.number)
        elif event == "retried" and task.terms.for_each is None:
            self._approved.discard(task.number)
        elif event in ("awarded", "split", "accepted") and task.terms.approval:
            assert task.number in self._approved, f"task {task.number} was {event} without approval"

    def _sees_ledger(self, book, step):
        for event in book.new_events:
            task, detail = event.task, json.loads(event.detail_json)
            told = f"{event.type}: task {task.number} is {event.status}, {detail}"
            self.history.append((step.now, "ledger", "events", told))
            self.happened[event.type] += 1
            self._sees_approval(task, event.type)
            if event.type == "accepted" and detail["basis"] == "reputation":
                self._alone[task.number] = detail["agent"]
            elif event.type == "accepted" and detail["basis"] in ("decision", "known"):
                self._decided.add(task.number)
            elif event.type == "disputed":
                assert task.terms.expected is None, f"it was known: {told}"
            elif event.type == "corrected" and detail["basis"] != "review":
                assert task.number not in self._decided, f"agents overruled a person: {told}"
            elif event.type in ("cancelled", "failed", "retried"):
                self._interrupted.add(book.submission_of(task).key)
        for key, submission in book.submissions.written.items():
            limits = self.limits.get(key, {})
            assert submission.spent <= limits.get("budget", submission.spent), (
                f"{key} has spent {submission.spent}, past {limits}"
            )
            owed = submission.spent + submission.reserved_credits
            assert owed <= limits.get("budget", owed), f"{key} could owe {owed}, past {limits}"
            if key not in self._interrupted:  # a run may cross the end of its task
                assert submission.runs <= limits.get("max_runs", submission.runs), (
                    f"{key} has begun {submission.runs} runs, past {limits}"
                )


def unsettled(world):
    """What is still under way, or was left behind."""
    for task in world.ledger.rows(f"{_TASKS} WHERE NOT status = ANY($1)", set(FINAL)):
        yield f"task {task['number']} is {task['status']}"
    for service, tables in _WORKING_TABLES.items():
        for table in tables.split():
            if rows := world.replicas[service].database.rows(f"SELECT * FROM {table} LIMIT 1"):
                yield f"{table} of the {service} holds {rows[0][0]}"
    decisions = world.replicas["decisions"].database
    for (id,) in decisions.rows(f"SELECT id FROM decisions WHERE {UNDECIDED}"):
        yield f"the decision {id} is open"
    if world.unanswered:
        yield "a request has no reply"


def check_outcome(world, requesters):
    ledger = world.ledger
    tasks = {task["number"]: task for task in ledger.rows(_TASKS)}
    stored = {
        (task["requester"], task["id"]) for task in tasks.values() if not is_child_id(task["id"])
    }
    assert stored == {(r.name, id) for r in requesters for id in r.acknowledged}
    assert not world.invariants.owed_a_recheck, (
        f"never rechecked: {world.invariants.owed_a_recheck}"
    )
    _each_ended_once(ledger, tasks)
    for task in tasks.values():
        answers = ledger.rows("SELECT * FROM answers WHERE task = $1", task["number"])
        answers = {answer["work"]: answer for answer in answers}
        if "for_each" in task["terms_json"]:
            check_children(ledger, task)
        elif task["status"] == "accepted":
            _result_is_right(ledger, task, answers[task["work"]])
        _paid_once(ledger, task, answers)
    _accounts_balance(ledger)
    _involvements_add_up(ledger, tasks.values())
    _submissions_add_up(ledger, tasks)


def _each_ended_once(ledger, tasks):
    endings = ledger.rows(
        """SELECT task, revision, status FROM events WHERE type = ANY($1)
        OR (type = 'corrected' AND detail ->> 'basis' IS NOT NULL)""",
        set(FINAL),
    )
    logged = ledger.rows(
        "SELECT task, revision, status FROM log WHERE kind <> 'audit' AND status = ANY($1)",
        set(FINAL),
    )
    endings = sorted(map(tuple, endings))
    assert endings == sorted(map(tuple, logged)), "the log and the events tell of other endings"
    for revision, count in Counter(ending[:2] for ending in endings).items():
        assert count == 1, f"task and revision {revision} ended {count} times"
    for number, task in tasks.items():
        assert (number, task["revision"], task["status"]) in endings, f"task {number} has no ending"


def _result_is_right(ledger, task, result):
    body, number = json.loads(result["body"]), task["number"]
    # The requester chose to take these on one agent's word.
    if task["basis"] not in ("unverified", "reputation") and body["output"] != truth(task["id"]):
        assert task["basis"] != "known", f"task {number} did not deliver its known answer"
        assert _the_ring_won_the_draw(ledger, task), f"task {number} accepted a wrong result"
    if not task["flagged"] and result["kind"] not in ("decision", "assembly"):
        needs = ledger.rows(
            """SELECT status, result_hash FROM needs JOIN tasks ON number = need
            WHERE dependant = $1 ORDER BY place""",
            number,
        )
        used = [("accepted", need["result_hash"]) for need in body.get("needs", [])]
        assert used == list(map(tuple, needs)), f"task {number} rests on a superseded result"


def _votes(ledger, task):
    (detail,) = ledger.rows(
        """SELECT detail FROM events WHERE task = $1 AND detail -> 'votes' IS NOT NULL
        ORDER BY cursor DESC LIMIT 1""",
        task["number"],
    )[0]
    return json.loads(detail)["votes"]


def _the_ring_won_the_draw(ledger, task):
    """Only verdicts count, and so no answer that a low bid has bought."""
    if task["confidence"]:
        return task["owner"].startswith("ring")
    kinds = dict(ledger.rows("SELECT work, kind FROM answers WHERE task = $1", task["number"]))
    votes = _votes(ledger, task)
    backers = [v for v in votes if v["owner"].startswith("ring") and kinds[v["work"]] != "result"]
    return 2 * len(backers) + (task["basis"] == "majority") > len(votes)


def _paid_once(ledger, task, answers):
    number, earned = task["number"], Counter()
    for transfer in ledger.rows("SELECT * FROM transfers WHERE task = $1", number):
        sign = 1 if transfer["payee"].startswith("agent:") else -1
        earned[transfer["work"]] += sign * transfer["amount"]
    for work, amount in earned.items():
        answer = answers[work]
        # Under `both`, the payment for a review covers its agent's recomputation too.
        recomputed = [
            other["price"]
            for other in answers.values()
            if answer["kind"] == "review" != other["kind"] and other["owner"] == answer["owner"]
        ]
        fair = {0, answer["price"], *(answer["price"] + price for price in recomputed)}
        assert amount in fair, f"task {number} paid {amount} for {work}, not one of {fair}"
        if amount and answer["kind"] != "review" and answer["revision"] == task["revision"]:
            assert task["status"] == "accepted", f"task {number} paid for no result"
            outputs = [json.loads(answers[w]["body"])["output"] for w in (work, task["work"])]
            assert outputs[0] == outputs[1], f"task {number} paid for an outvoted answer"
    if task["status"] == "accepted":
        price = answers[task["work"]]["price"]
        assert earned[task["work"]] == price, f"task {number} did not pay for its result"
        for vote in _votes(ledger, task):
            if vote["agrees"] and answers[vote["work"]]["price"]:
                assert earned[vote["work"]], f"task {number} did not pay a verifier that agreed"
        assert task["charged_bytes"] < 1000, f"task {number} was charged for padding"


def _involvements_add_up(ledger, tasks):
    """Agents' lists and counts hold the settled tasks, and no others."""
    noted = [
        (f"{agent}/{task['capability']}/{task['requester']}", involvement, task["number"])
        for task in tasks
        if task["status"] in ("accepted", "disputed", "failed", "cancelled")
        for agent, involvements in json.loads(task["involved"]).items()
        for involvement in involvements
    ]
    index = ledger.rows("SELECT * FROM involved_tasks")
    listed = {(key, number) for key, numbers in index for number in numbers}
    assert listed >= {(involvement_key(*each), each[2]) for each in noted if each[1] != "accepted"}
    totals = Counter()
    for row in ledger.rows("SELECT * FROM agent_totals"):
        for involvement in ("did", "checked", "accepted", "rejected", "corrected"):
            totals[row["key"], involvement] += row[involvement]
    assert totals == Counter(each[:2] for each in noted)


def _accounts_balance(ledger):
    balances = Counter()
    for transfer in ledger.rows("SELECT * FROM transfers"):
        balances[transfer["payer"]] -= transfer["amount"]
        balances[transfer["payee"]] += transfer["amount"]
    assert dict(ledger.rows("SELECT name, balance FROM accounts")) == dict(balances)


def _submissions_add_up(ledger, tasks):
    for submission in ledger.rows("SELECT * FROM submissions"):
        own = [task for task in tasks.values() if task["submission"] == submission["name"]]
        counted = [task for task in own if not task["superseded"]]
        counts = +Counter(json.loads(submission["counts"]))
        assert counts == Counter(task["status"] for task in counted), "the counts by status are off"
        children = Counter(task["status"] for task in counted if is_child_id(task["id"]))
        assert +Counter(json.loads(submission["child_counts"])) == children
        earned = sum(sum(json.loads(task["earned"]).values()) for task in own)
        assert submission["tokens"] <= 20 * submission["runs"], "a huge report was believed"
        assert submission["spent"] == earned, "a submission's spending is not its tasks'"
        assert submission["billionths"] == submission["tokens"] * 10**6, "money is miscounted"
        failed = [task for task in counted if task["status"] == "failed"]
        assert submission["wasted"] == sum(task["unpaid"] for task in failed)
        _agents_add_up(ledger, submission, own)
        for held in _HELD:
            assert submission[held] == 0, f"{submission['key']} is left with {held}"
    assert not ledger.rows("SELECT * FROM usage WHERE open_tasks <> 0"), "open tasks are miscounted"


def _agents_add_up(ledger, submission, tasks):
    rows = ledger.rows("SELECT agent, share FROM shares WHERE submission = $1", submission["key"])
    shares = {agent: json.loads(share) for agent, share in rows}
    for total in ("runs", "reused"):
        assert sum(share[total] for share in shares.values()) == submission[total]
    assert sum(share["ever"]["runs"] for share in shares.values()) == submission["reported_runs"]
    ended = (task for task in tasks if task["status"] != "cancelled" and not task["superseded"])
    tried = [json.loads(task["runs_by"]) for task in ended]
    sampled = Counter({agent: share["sampled"] for agent, share in shares.items()})
    assert sampled == sum(map(Counter, tried), Counter()), "the sample is not the ended tasks"
    assert submission["sampled"] == sum(map(bool, tried))
    query = "SELECT agent FROM answers WHERE task = ANY($1) AND kind <> 'decision'"
    given = Counter(agent for (agent,) in ledger.rows(query, [task["number"] for task in tasks]))
    for agent, share in shares.items():
        is_sound = 0 <= share["agreed"] <= share["answers"] <= given[agent]
        assert is_sound, f"an answer of {agent} is counted twice"
