"""Joins the research into one report, and withholds any part whose evidence failed its check."""

from bidproof import Job, Report
from diligence.evidence import is_confirmed
from diligence.needs import RESEARCH, needed_reports

_HEADINGS = dict(zip(RESEARCH, ("Market", "Valuation", "Risk"), strict=True))


def executive_synthesis(job: Job) -> Report:
    research = needed_reports(job, (*RESEARCH, "evidence_verification"))
    check = research.pop("evidence_verification")
    summaries: list[str] = []
    findings: list[str] = []
    for capability, report in research.items():
        heading = _HEADINGS[capability]
        if is_confirmed(report, check):
            summaries.append(report.summary)
            findings += [f"{heading}: {finding}" for finding in report.findings]
        else:
            summaries.append(f"The {heading.lower()} section is withheld: its evidence is wrong.")
            findings += [f"{heading}: {f}" for f in check.findings if f.startswith(capability)]
    return Report(
        title=f"Due diligence: {job.input['name']} ({job.input['symbol']})",
        summary=" ".join(summaries),
        findings=[*findings, f"Evidence: {check.summary}"],
        evidence_ids=check.evidence_ids,
    )
