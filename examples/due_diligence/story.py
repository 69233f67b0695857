"""Prints what the market recorded: each task's history, the agents' records, and the report."""

import shutil
import textwrap
from itertools import groupby
from typing import Any

import click
from diligence.table import EVIDENCE_ID
from diligence.wording import counted, listed

from bidproof import AgentView, Event, Report, TaskView

_WIDTH = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 100)
_LABEL_WIDTH = 15


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def paragraph(text: str, colour: str | None = None) -> None:
    click.secho(textwrap.fill(text, _WIDTH), fg=colour)


def line(label: str, text: str, colour: str | None = None) -> None:
    margin = " " * _LABEL_WIDTH
    wrapped = textwrap.fill(
        text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )
    click.echo(click.style(f"  {label}".ljust(_LABEL_WIDTH), fg=colour) + wrapped.lstrip())


def tell_task(task: TaskView, history: list[Event]) -> None:
    heading(f"{task.capability}: {task.objective}")
    for event in history:
        match event.type:
            case "awarded":
                line(f"round {event.round}", _auction(event.detail))
            case "abandoned":
                line("abandoned", f"{event.detail['agent']}: {event.detail['message']}", "yellow")
            case "rejected":
                line("caught", _votes(event.detail["votes"]), "red")
                _tell_difference(task, event.detail["agent"])
            case "accepted":
                line("accepted", _votes(event.detail["votes"]), "green")
    if task.status != "accepted":
        line(task.status, task.error.message if task.error else task.waiting or "", "red")


def _auction(award: dict[str, Any]) -> str:
    rivals = [bid["price"] for bid in award["bids"] if bid["agent"] != award["agent"]]
    won = f"{award['agent']} wins at a price of {award['price']}"
    if not rivals:
        return f"{won}, as the only bidder"
    prices = listed(str(price) for price in sorted(set(rivals)))
    return f"{won}, against {counted(len(rivals), 'other bid')} of {prices}"


def _votes(votes: list[dict[str, Any]]) -> str:
    sides = []
    for agrees, answer in ((True, "the same answer"), (False, "a different answer")):
        if agents := sorted(vote["agent"] for vote in votes if vote["agrees"] == agrees):
            sides.append(f"{listed(agents)} got {answer}")
    return "; ".join(sides)


def _tell_difference(task: TaskView, agent: str) -> None:
    """Set a rejected claim beside the accepted one, where they first part."""
    rejected = next((answer.output for answer in task.answers if answer.agent == agent), None)
    if rejected is None or task.output is None:
        return
    for claim, truth in zip(_statements(rejected), _statements(task.output), strict=False):
        if claim != truth:
            line("  it said", claim)
            line("  they said", truth)
            return


def _statements(output: Any) -> list[str]:
    report = Report.from_python(output)
    return [*report.findings, report.summary, *report.evidence_ids]


def tell_records(agents: list[AgentView]) -> None:
    heading("The agents' records")
    for agent in sorted(agents, key=lambda agent: agent.principal.name):
        accepted = sum(record.accepted for record in agent.capabilities.values())
        rejected = sum(record.rejected for record in agent.capabilities.values())
        line(agent.principal.name, f"{accepted} accepted, {rejected} rejected")


def tell_report(report: Report, symbol: str) -> None:
    heading(f"{report.title}\n{'=' * len(report.title)}")
    paragraph(report.summary)
    labelled = (finding.split(": ", 1) for finding in report.findings)
    for section, findings in groupby(labelled, key=lambda pair: pair[0]):
        click.echo()
        for place, (_, finding) in enumerate(findings):
            line("" if place else section, finding, "cyan")
    own = [id for id in report.evidence_ids if _symbol_of(id) == symbol]
    others = len(report.evidence_ids) - len(own)
    for id in own:
        line("", id)
    if others:
        line("", f"and {counted(others, 'cell')} in the rows of its peers")


def _symbol_of(evidence_id: str) -> str | None:
    citation = EVIDENCE_ID.fullmatch(evidence_id)
    return citation["symbol"] if citation else None
