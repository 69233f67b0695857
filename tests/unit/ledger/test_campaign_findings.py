"""What a task's output may add to a campaign's report."""

import pytest

from bidproof import Verify
from bidproof.campaigns.plan import Findings
from bidproof.protocol.publishable import publishable
from bidproof_ledger.campaigns.rules.findings import findings_in

OUTPUT = {"dev_metric": 0.5, "holdout_metric": 1, "successor_todos": [{"todo_id": "next"}]}


@pytest.mark.parametrize(
    ("verify", "kept"),
    [
        ({}, set(OUTPUT)),
        ({"compare": {"only": ["/dev_metric", "/successor_todos/0"]}}, {"dev_metric"}),
        ({"compare": {"ignore": ["/dev_metric", "/successor_todos/0"]}}, {"holdout_metric"}),
        ({"compare": {"ignore": ["/dev_metric_note"]}}, set(OUTPUT)),
        ({"method": "both", "compare": {"only": ["/dev_metric"]}}, set(OUTPUT)),
    ],
)
def test_only_what_the_verifiers_judged_is_taken(verify, kept):
    findings, left_out = findings_in(OUTPUT, Verify.from_python(verify))
    assert findings.model_fields_set == kept
    assert {publishable(reason).split()[0] for reason in left_out} == OUTPUT.keys() - kept


@pytest.mark.parametrize("field", OUTPUT)
@pytest.mark.parametrize(
    "value",
    [True, "0.5", 10**400, {}, [7], [{}], [{"todo_id": "a\0"}], [{"todo_id": "/x/y"}] * 101],
)
def test_an_unfit_value_is_left_out_with_a_reason_that_is_safe(field, value):
    findings, left_out = findings_in({field: value}, Verify())
    assert findings == Findings()
    assert left_out and all(publishable(reason).startswith(field) for reason in left_out)


@pytest.mark.parametrize("output", [None, 3, "text", [OUTPUT], {"dev_metric": None}])
def test_an_output_without_findings_has_none(output):
    assert findings_in(output, Verify()) == (Findings(), [])
