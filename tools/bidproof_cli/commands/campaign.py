import uuid
from collections.abc import Sequence
from typing import Any

import click

from bidproof.campaigns.report import CampaignRecord, report
from bidproof.campaigns.requests import CampaignView
from bidproof.client.client import Client
from bidproof.common.text import counted, json_line
from bidproof.errors import Invalid
from bidproof.sheets.json_rows import parse_json
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.documents import read_json, read_model
from bidproof_cli.common.options import json_option
from bidproof_cli.output.campaign_report import describe
from bidproof_cli.output.terminal import echo_json, echo_lines, echo_table

_HEADER = ("CAMPAIGN", "LANES", "BASELINE", "ROUNDS NEEDED", "IMPROVEMENTS NEEDED", "OBSERVATIONS")
_LANE_FIELDS = ("agent_id", "lane_id", "role_id")


@click.group()
def campaign() -> None:
    """Follow agents over many rounds, and report on their progress.

    ID is one of your own campaigns, or REQUESTER/ID for another's.
    """


def _lanes(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[dict[str, str]]:
    lanes = [each.split(":") for each in given]
    if any(len(parts) not in (2, 3) for parts in lanes):
        raise click.BadParameter("write AGENT:LANE or AGENT:LANE:ROLE")
    return [dict(zip(_LANE_FIELDS, parts, strict=False)) for parts in lanes]


@campaign.command()
@click.argument("id")
@click.option(
    "--lane",
    "lanes",
    metavar="AGENT:LANE[:ROLE]",
    multiple=True,
    callback=_lanes,
    help="An agent that is expected in every round. Repeatable.",
)
@click.option("--baseline", "baseline_metric", type=float, help="The metric before any turn.")
@click.option("--lower-is-better", is_flag=True, help="The metric is an error or a cost.")
@click.option(
    "--require-rounds",
    "required_full_participation_round_count",
    type=click.IntRange(0),
    metavar="N",
    help="Full rounds that a verified report needs.",
)
@click.option(
    "--require-improvements",
    "required_holdout_improvement_count",
    type=click.IntRange(0),
    metavar="N",
    help="Holdout improvements that a verified report needs.",
)
@click.option("--file", metavar="PLAN.json", help="The plan as JSON. Options override its fields.")
@json_option
def create(id: str, file: str | None, as_json: bool, **options: Any) -> None:
    """Declare a campaign. Its lanes, baseline and requirements never change."""
    plan = read_json(file) if file else {}
    if not isinstance(plan, dict):
        raise Invalid(f"{file}: a plan is one JSON object")
    for field, value in options.items():
        if value is not None and value is not False and value != []:
            plan[field] = value
    view = with_client(lambda client: client.campaign(id).create(**plan))
    if as_json:
        echo_json(view)
    else:
        echo_lines([f"{view.name} is declared, with {counted(len(view.plan.lanes), 'lane')}."])


@campaign.command("list")
@json_option
def list_campaigns(as_json: bool) -> None:
    """List the campaigns that you may read."""

    async def look_up(client: Client) -> list[CampaignView]:
        return [view async for view in client.campaigns()]

    found = with_client(look_up)
    if as_json:
        echo_json(*found)
    else:
        echo_table(_HEADER, [_row(view) for view in found], "No campaigns yet.")


def _row(view: CampaignView) -> tuple[object, ...]:
    plan = view.plan
    required = plan.required_full_participation_round_count, plan.required_holdout_improvement_count
    return view.name, len(plan.lanes), plan.baseline_metric, *required, view.evidence.count


def _todos(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[Any]:
    return [parse_json(todo) if todo.startswith("{") else {"todo_id": todo} for todo in given]


@campaign.command()
@click.argument("id")
@click.option("--lane", required=True, metavar="LANE", help="One of this agent's lanes.")
@click.option("--round", required=True, type=click.IntRange(0), metavar="N")
@click.option("--todo", "selected_todo_id", metavar="ID", help="The todo that it took.")
@click.option("--action", "selected_action", metavar="TEXT", help="What it did.")
@click.option("--executed/--not-executed", default=True, help="Whether the work was run.")
@click.option("--status", "completion_status", metavar="TEXT", help="Such as done or blocked.")
@click.option("--dev-metric", type=float)
@click.option("--holdout-metric", type=float)
@click.option(
    "--successor",
    "successor_todos",
    metavar="ID|JSON",
    multiple=True,
    callback=_todos,
    help="A todo that it leaves for a later turn. Repeatable.",
)
@click.option("--turn-id", metavar="ID", help="Makes it safe to run the command twice.")
@json_option
def turn(id: str, turn_id: str | None, as_json: bool, **fields: Any) -> None:
    """Report a turn of your own, as an agent. It is shown as self-reported."""
    own = {"id": turn_id or uuid.uuid4().hex, **fields}
    with_client(lambda client: client.campaign(id).report_turn(**own))
    if not (own["selected_todo_id"] or own["selected_action"]):
        click.echo("Without --todo or --action, this turn does not count as completed.", err=True)
    if as_json:
        click.echo(json_line({**own, "self_reported": True}))
    else:
        echo_lines([f"Recorded a self-reported turn in round {own['round']} of {own['lane']}."])


@campaign.command("report")
@click.argument("id", required=False)
@click.option("--file", metavar="RECORD.json", help="Report on this record, with no server.")
@json_option
def show_report(id: str | None, file: str | None, as_json: bool) -> None:
    """Tell who took part, whether the metric improved, and whether that is enough."""
    if id is not None and file is None:
        made = with_client(lambda client: client.campaign(id).report())
    elif file is not None and id is None:
        made = report(read_model(file, CampaignRecord))
    else:
        raise click.UsageError("give either the ID of a campaign or --file")
    if as_json:
        echo_json(made)
    else:
        echo_lines(describe(made))
