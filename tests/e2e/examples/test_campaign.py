import json
import re
import sys

import httpx2 as httpx
from support.paths import ROOT

DEMO = ROOT / "examples/campaign/demo.py"


def test_the_example_ends_in_a_verified_report_and_a_receipt_that_checks_offline(user):
    demo = user.start(sys.executable, DEMO, "proof", "--console")
    processes = demo.until(lambda: "round 1" in demo.stdout and demo.descendants())
    link = demo.until(lambda: re.search(r"http://\S+/console/login\S+(?=\n)", demo.stdout))[0]
    with httpx.Client(follow_redirects=True) as web:
        assert (
            "requirement is met" in web.get(web.get(link).url.join("campaign?id=tune-curve")).text
        )
    demo.process.terminate()
    demo.exits(0)
    report, snapshot, receipt = (
        json.loads((user.folder / "proof" / f"{name}.json").read_text())
        for name in ("report", "snapshot", "receipt")
    )

    assert report["verified"] and report["full_rounds"] == [1, 2, 3, 4]
    assert report["turns_by_agent"] == {"pacer": 4, "shaper": 4, "trimmer": 4}
    assert not any(turn["self_reported"] for turn in report["turns"])
    assert report["holdout_metric"] < report["baseline_metric"] / 10
    assert report["holdout_records"] == report["evidence_event_count"] == snapshot["count"] == 12
    assert receipt["output"]["holdout_metric"] == report["holdout_metric"]
    assert user.alive(processes) == []
    checked = user.bidproof("check", "proof/receipt.json", "--key", "proof/key.txt", "--json")
    assert checked.exits(0).lines == [{"ok": True, "failures": [], "not_recomputed": []}]
