import json
import random

import pytest
from support.paths import SHARED_DATA

from bidproof.campaigns.report import CampaignRecord, report
from bidproof.errors import Invalid
from bidproof.protocol.publishable import publishable, publishable_json

KNOWN = SHARED_DATA / "campaign-reports.jsonl"


def turn(**fields):
    return {"agent_id": "ada", "round": 1, "selected_action": "tune", "executed": True, **fields}


def report_on(*turns, **fields):
    return report(CampaignRecord.from_python({"lane_outcomes": turns, **fields}))


def report_on_holdouts(values, **fields):
    return report_on(*(turn(holdout_metric=value) for value in values), **fields)


@pytest.mark.skipif(not KNOWN.exists(), reason="the known reports are not in ../shared/data")
def test_every_known_record_gives_its_known_report():
    cases = [json.loads(line) for line in KNOWN.read_text().splitlines()]
    assert len(cases) == 120
    for case in cases:
        made = report(CampaignRecord.from_python(case["record"])).model_dump()
        assert {field: made[field] for field in case["report"]} == case["report"]


def test_a_swinging_metric_has_many_improvements_and_one_record():
    made = report_on_holdouts([0.6, 0.4, 0.6, 0.4, 0.6], baseline_metric=0.5)
    assert (made.holdout_improvements, made.holdout_records) == (3, 1)


def test_lower_is_better_judges_as_the_negated_metric_would_be_judged():
    chance = random.Random(5)
    judged = {"holdout_improvements", "holdout_records", "holdout_beats_baseline", "verified"}
    for _ in range(100):
        baseline, *values = (chance.randint(-3, 3) for _ in range(chance.randint(1, 8)))
        need = {"required_holdout_improvement_count": 2}
        high = report_on_holdouts(values, baseline_metric=baseline, **need)
        low = report_on_holdouts(
            [-value for value in values], baseline_metric=-baseline, lower_is_better=True, **need
        )
        assert low.model_dump(include=judged) == high.model_dump(include=judged)
        assert high.holdout_records <= high.holdout_improvements


def test_a_report_holds_declared_fields_and_no_others():
    made = report_on(
        turn(self_reported=True, raw_log="private"),
        integrated_evidence={
            "events": [{"log": "private"}],
            "result_status": "supported",
            "protected_scope_clean": True,
        },
        role_declared_successor_todos=[{"todo_id": "next", "notes": "private"}],
    )
    assert b"private" not in made.to_json()
    assert made.turns[0].self_reported and made.turns[0].completed
    assert [lane.agent_id for lane in made.lanes] == ["ada"]
    assert made.successor_todos[0].todo_id == "next"
    assert (made.result_status, made.protected_scope_clean) == ("supported", True)


@pytest.mark.parametrize("metric", [float("nan"), float("inf"), "0.5", True])
def test_a_metric_is_a_finite_number(metric):
    with pytest.raises(Invalid, match="dev_metric"):
        report_on(turn(dev_metric=metric))


@pytest.mark.parametrize(
    "text",
    [
        "/etc/hosts",
        "see /srv/runs/7.log",
        "out=/srv",
        "log:/srv/runs",
        "(/2026/notes)",
        "\uff0fsrv\uff0fruns",
        "~/notes",
        "$HOME/notes",
        "C:\\Users\\me",
        "at d:/runs",
        "\\\\files\\runs",
        "file:///srv/runs",
        "DB_PASSWORD=swordfish",
        "pass\u200bword: swordfish",
        '{"api_key": "swordfish"}',
        "token=swordfish",
        "Bearer " + "a1" * 10,
        "postgres://me:swordfish@db/runs",
        "sk-" + "a" * 24,
        "ghp_" + "a" * 36,
        "AKIA" + "A" * 16,
        "SU" + "A" * 56,
        "eyJ" + "a" * 12 + "." + "b" * 12 + ".c",
        "-----BEGIN " + "PRIVATE KEY-----",
        "clear\x1b[2J",
    ],
)
def test_a_path_or_credential_is_refused_and_not_repeated(text):
    with pytest.raises(Invalid, match="selected_action") as refusal:
        report_on(turn(selected_action=text))
    assert text not in str(refusal.value)
    with pytest.raises(ValueError, match=r"looks like|control"):
        publishable_json({"runs": [{text: 1}]})


@pytest.mark.parametrize(
    "text",
    [
        "runs/7/model.json",
        "./runs and ../runs",
        "train / test, 80/20, and/or (a+b)/n",
        "https://example.org/paper/v2",
        "the bearer of bad news",
        "max_tokens=200, loss per token: 0.3",
        "risk-adjusted-learning-rate-schedule",
        "~5/10 runs",
        "rotate the password",
    ],
)
def test_ordinary_text_is_publishable(text):
    assert publishable(text) == text
