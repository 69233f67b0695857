"""A report as JSON, or as one page that needs no other file."""

from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from bidproof.batch.bill import agent_table, used
from bidproof.batch.report.facts import BatchReport
from bidproof.certificates.certificate import NOT_PROVEN, percent
from bidproof.common.disk import save_file
from bidproof.errors import Invalid
from bidproof.sheets.results import check_destination

_MEANINGS = {
    "consensus": "enough agents agreed",
    "majority": "most agents agreed",
    "reputation": "one trusted agent answered",
    "certificate": "the best answer, which the certificate lets stand",
    "review": "checked by the reviewer",
    "decision": "a person settled a dispute",
    "known": "a known answer that the agents missed or outvoted",
    "unverified": "not checked",
}
_ONCE_VOID = {"certificate": "the best answer, which a certificate that no longer holds let stand"}


def check_report_file(path: str, tasks: str | None, out: str | None) -> None:
    if Path(path).suffix.lower() not in (".json", ".html"):
        raise Invalid(f"--report {path}: the name must end in .json or .html")
    if out and Path(out).resolve() == Path(path).resolve():
        raise Invalid(f"--report {path} is also --out; choose another name")
    check_destination(path, tasks or "", "--report")


def save_report(report: BatchReport, name: str) -> str:
    """Returns what to tell the user."""
    path = Path(name)
    is_page = path.suffix.lower() == ".html"
    text = report_page(report) if is_page else report.model_dump_json(indent=2)
    save_file(path, f"{text}\n".encode())
    return f"The report is in {path}"


def report_page(report: BatchReport) -> str:
    from jinja2 import Environment  # slow to import, and seldom needed

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"percent": percent, "number": "{:,}".format}
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    estimates = []
    if measured := report.measured:
        market = {"accepted results": measured.accepted, "best answers": measured.best_answers}
        estimates = [pair for pair in (*market.items(), *measured.agents.items()) if pair[1]]
    return template.render(
        report=report,
        estimates=estimates,
        today=datetime.now(UTC).date(),
        meanings=_MEANINGS | ({} if report.certified else _ONCE_VOID),
        not_proven=NOT_PROVEN,
        used=used(report.cost),
        agents=agent_table(report.cost),
    )
