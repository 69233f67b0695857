"""Opening a decision, and changing what it asks."""

from collections.abc import Sequence
from typing import Any

import click

from bidproof.decisions.definition import Definition
from bidproof.errors import Invalid
from bidproof_cli.commands.decision.common import (
    as_read,
    change,
    given,
    key_option,
    revision_option,
)
from bidproof_cli.common.documents import read_json
from bidproof_cli.common.options import json_option, stacked


def _options(_: click.Context, __: click.Parameter, typed: Sequence[str]) -> Any:
    pairs = (each.partition("=") for each in typed)
    return [{"id": id, "label": label or id} for id, _, label in pairs] or None


_definition_options = stacked(
    click.option("--title", metavar="TEXT"),
    click.option("--question", metavar="TEXT"),
    click.option("--summary", metavar="TEXT", help="The background."),
    click.option(
        "--option",
        "options",
        metavar="ID[=LABEL]",
        multiple=True,
        callback=_options,
        help="An answer to offer. Repeat it for each of them.",
    ),
    click.option(
        "--requires-authorization/--no-authorization",
        default=None,
        help="Whether the review must be a separate act.",
    ),
    click.option("--task", "task_id", metavar="ID", help="The task that it is about."),
    click.option("--supersedes", "supersedes_id", metavar="ID", help="An earlier decision."),
    click.option("--file", metavar="FILE.json", help="The fields as JSON. Options override them."),
)


def _definition(file: str | None, options: dict[str, Any], *also: str) -> dict[str, Any]:
    fields = read_json(file) if file else {}
    if not isinstance(fields, dict):
        raise Invalid(f"{file}: a definition is one JSON object")
    if unknown := fields.keys() - {*Definition.model_fields, *also}:
        raise Invalid(f"{file}: {min(unknown)}: unknown field")
    return fields | given(**options)


@click.command()
@click.argument("id", required=False)
@_definition_options
@json_option
def create(file: str | None, as_json: bool, **options: Any) -> None:
    """Open a decision. With an ID, a repeat changes nothing."""
    fields = _definition(file, options, "id")
    change(lambda client: client.decisions.create(**fields), as_json)


@click.command()
@click.argument("id")
@click.option("--reason", metavar="TEXT", required=True, help="Why it changes.")
@_definition_options
@revision_option
@key_option
@json_option
def patch(
    id: str, file: str | None, revision: int | None, key: str | None, as_json: bool, **options: Any
) -> None:
    """Change what a decision asks.

    What you leave out stays as it is. An earlier response can no longer be reviewed.
    """
    fields = _definition(file, options) | given(idempotency_key=key)
    change(lambda client: as_read(client, client.decisions.patch, id, revision, **fields), as_json)
