"""The reports that a task builds on."""

from collections.abc import Iterable

from bidproof import Failure, Job, Report

RESEARCH = ("market_research", "financial_analysis", "operating_risk")


def needed_reports(job: Job, capabilities: Iterable[str]) -> dict[str, Report]:
    """One report for each capability. With none or several, there is nothing sound to build on."""
    reports = {}
    for capability in capabilities:
        outputs = [need.output for need in job.needs if need.capability == capability]
        if len(outputs) != 1:
            raise Failure(
                f"needs one {capability} report, and was given {len(outputs)}", "dependency_failure"
            )
        reports[capability] = Report.from_python(outputs[0])
    return reports
