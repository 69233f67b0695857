"""Checks each cell that the research cites against the table."""

from bidproof import Job, Report
from diligence.needs import RESEARCH, needed_reports
from diligence.table import EVIDENCE_ID, Table, evidence_id
from diligence.wording import counted


def evidence_verification(job: Job) -> Report:
    """Its own evidence is each cited cell as the table has it, so a wrong citation is absent."""
    table = Table(job)
    findings = []
    cited: set[str] = set()
    true_ids = set(table.subject.evidence_ids())
    for capability, report in needed_reports(job, RESEARCH).items():
        looked_up = {id: _as_in_table(id, table) for id in report.evidence_ids}
        cited.update(looked_up)
        true_ids.update(filter(None, looked_up.values()))
        faults = [
            f"{capability} cites {id}, but the table has {true_id or 'no such cell'}."
            for id, true_id in looked_up.items()
            if id != true_id
        ]
        findings += faults or [f"{capability} cites {counted(len(looked_up), 'cell')} correctly."]

    if wrong := cited - true_ids:
        summary = f"The table contradicts {len(wrong)} of {counted(len(cited), 'citation')}."
    else:
        summary = f"All {len(cited)} cited cells match the table."
    return Report(
        title=f"Evidence verification: {table.subject.name}",
        summary=summary,
        findings=findings,
        evidence_ids=sorted(true_ids),
    )


def is_confirmed(report: Report, check: Report) -> bool:
    """Whether an evidence check found every citation of a report in the table."""
    return set(report.evidence_ids) <= set(check.evidence_ids)


def _as_in_table(id: str, table: Table) -> str | None:
    citation = EVIDENCE_ID.fullmatch(id)
    if not citation:
        return None
    row = table.rows.get(citation["symbol"], {})
    return evidence_id(row, citation["column"]) if citation["column"] in row else None
