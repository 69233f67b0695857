from datetime import UTC, datetime

from bidproof import Event, TaskView
from bidproof_cli.output.task_report import story


def view(**fields):
    basics = {"id": "t", "requester": "ann", "capability": "count", "round": 2, "revision": 1}
    return TaskView.from_python(basics | fields)


def event(type, round=1, revision=1, **detail):
    at = datetime(2030, 1, 31, tzinfo=UTC)
    about = {"requester": "ann", "task": "t", "round": round, "revision": revision}
    return Event(cursor=1, at=at, type=type, status="", detail=detail, **about)


def words(text):
    return " ".join(text.split())


def test_the_story_tells_bids_verdicts_and_answers():
    bid = {"agent": "liar", "price": 0, "seconds": None, "score": 1.0, "reputation": 0.5}
    vote = {"agent": "bob", "owner": "acme", "round": 1, "agrees": False}
    answer = {"agent": "liar", "owner": "liar", "round": 1, "output": 9, "result_hash": "h"}
    told = story(
        view(status="accepted", basis="consensus", output=4, answers=[answer], unverified=["/why"]),
        [
            event(
                "awarded",
                agent="liar",
                price=0,
                bidders=3,
                bids=[bid | {"expected_cost": 4.25, "sealed": True}],
            ),
            event("rejected", agent="liar", message="0 of 1 agree", votes=[vote]),
            event("accepted", 2, agent="cy", basis="consensus", votes=[vote | {"agrees": True}]),
        ],
    )
    for part in (
        "status accepted (consensus)",
        "round 1: awarded to liar for 0 credits",
        "liar 0 - 1.00 0.50 4.25 sealed and 2 more",
        "rejected: 0 of 1 agree bob (of acme) disagrees",
        "bob (of acme) agrees, by its answer in round 1",
        "The answers differ: liar round 1 9",
        "output 4 unverified /why",
    ):
        assert part in words(told)


def test_a_task_that_waits_says_why():
    assert "waiting no agent is online" in words(
        story(view(status="pending", waiting="no agent is online"), [])
    )


def test_events_of_another_version_are_shown_as_they_came():
    told = story(view(status="paused"), [event("paused", by="ann"), event("awarded", to="bob")])
    assert 'paused {"by": "ann"}' in told
    assert 'awarded {"to": "bob"}' in told


def test_what_an_agent_wrote_cannot_steer_the_terminal_or_forge_a_line():
    message = "[red]\x1b[2J\nstatus accepted"
    told = story(
        view(status="pending"),
        [event("abandoned", agent="a", failure_class="execution_error", message=message)],
    )
    assert r"[red]\u001b[2J\nstatus accepted" in told
    assert all(line.isprintable() for line in told.split("\n"))


def test_the_story_tells_reviews_once_with_revisions_progress_and_files():
    vote = {"agent": "bob", "owner": "bob", "round": 1, "agrees": False, "evidence": "no\ntests"}
    reviews = [
        {"agent": "bob", "round": 1, "approved": False, "evidence": "no\ntests"},
        {"agent": "cy", "round": 2, "approved": True, "evidence": "fine"},
    ]
    told = story(
        view(
            status="running",
            revision=2,
            reviews=reviews,
            progress={"fraction": 0, "message": "page 1"},
            files={"a.pdf": {"sha256": "0" * 64, "size": 1234}},
        ),
        [
            event("retried", revision=2),
            event("rejected", revision=2, agent="al", message="0 of 1", votes=[vote]),
        ],
    )
    for part in (
        "revision 2 progress 0% page 1",
        "files a.pdf (1,234 bytes",
        "retried: revision 2 begins",
        "bob objects | no | tests",
        "round 2: cy approves | fine",
    ):
        assert words(told).count(part) == 1


def test_the_story_tells_audits_corrections_and_the_best_answer():
    best = {"agent": "cy", "owner": "cy", "round": 1, "output": 4, "result_hash": "h"}
    old = {"superseded": {"agent": "liar", "result_hash": "g"}, "votes": []}
    told = story(
        view(status="disputed", confidence=0.7, best_answer=best, flagged=True),
        [
            event("accepted", agent="liar", basis="reputation", confidence=0.999999),
            event("audited", confidence=0.99, votes=[]),
            event("corrected", 1, 2, agent="cy", basis="consensus", confidence=0.995, **old),
            event("corrected", 1, 3, agent="cy", basis=None, confidence=0.7, **old),
            event("flagged", need="facts"),
        ],
    )
    for part in (
        "status disputed (confidence 70%, flagged)",
        "accepted (reputation, confidence 99.99%)",
        "the result stands (confidence 99%)",
        "cy replaces the result of liar (consensus, confidence 99.5%); revision 2 begins",
        "the result of liar no longer stands; revision 3 begins",
        "it rests on facts",
        "best answer 4 given by cy",
    ):
        assert part in words(told)


def test_a_pruned_task_says_so_and_shows_no_input():
    told = story(view(status="accepted", basis="consensus", pruned=True), [])

    assert "accepted (consensus, pruned)" in told
    assert "have been erased" in told
    assert "\ninput" not in told
