import io
import sys

import click

from bidproof.campaigns.evidence import (
    Observation,
    Preparation,
    SignedObservation,
    Snapshot,
    SnapshotHead,
)
from bidproof.campaigns.plan import full_name
from bidproof.campaigns.requests import PREPARATION_SECONDS
from bidproof.common.table import aligned
from bidproof.common.text import counted, json_line, shortened
from bidproof.errors import Invalid
from bidproof.sheets.json_rows import read_json_array, read_json_lines
from bidproof.sheets.rows import BadLine
from bidproof.transport.settings import find_credentials
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.documents import read_bytes, read_text
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_lines, echo_table, table_below

EXIT_FAILED = 1

_OBSERVATIONS = ("SOURCE", "EVENT", "AUTHOR", "TASK", "HYPOTHESIS")
_PREPARATIONS = ("PREPARATION", "BY", "OBSERVATIONS", "EXPIRES")
_HASH_CHARS = 64

campaign_argument = click.argument("campaign")
preparation_argument = click.argument("given", metavar="PREPARATION")


@click.group()
def evidence() -> None:
    """Keep a campaign's evidence: prepare an append, then commit or abort it.

    CAMPAIGN is one of your own, or REQUESTER/ID for another's. PREPARATION is a hash, or a file
    that `prepare --json` wrote.
    """


@evidence.command()
@campaign_argument
@click.argument("file", required=False)
@click.option(
    "--cutoff",
    type=click.IntRange(0),
    metavar="N",
    help="The event index that the append covers.  [default: its highest]",
)
@click.option(
    "--expires-in",
    type=float,
    default=PREPARATION_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="How long it stays open.",
)
@json_option
def prepare(
    campaign: str, file: str | None, cutoff: int | None, expires_in: float, as_json: bool
) -> None:
    """Check an append of the observations in FILE, changing nothing.

    FILE is JSON Lines or a JSON array. You sign those that are not signed yet. Without FILE, the
    append only advances the cutoff.
    """
    observations = _read_observations(file) if file else []
    prepared = with_client(
        lambda client: client.campaign(campaign).evidence.prepare(
            observations, cutoff=cutoff, expires_in=expires_in
        )
    )
    _echo_preparation(prepared, as_json)


@evidence.command()
@campaign_argument
@preparation_argument
@json_option
def commit(campaign: str, given: str, as_json: bool) -> None:
    """Append all of a preparation, or nothing. It is safe to repeat."""
    preparation = _read_preparation(given)
    head = with_client(lambda client: client.campaign(campaign).evidence.commit(preparation))
    if as_json:
        echo_json(head)
    else:
        echo_lines([f"Committed. The snapshot is {_named(head)}."])


@evidence.command()
@campaign_argument
@preparation_argument
@json_option
def abort(campaign: str, given: str, as_json: bool) -> None:
    """Drop a preparation. It is safe to repeat."""
    hash = _hash_of(given)
    with_client(lambda client: client.campaign(campaign).evidence.abort(hash))
    click.echo(json_line({"hash": hash, "open": False}) if as_json else f"{hash} is not open.")


@evidence.command()
@campaign_argument
@click.argument("given", metavar="[PREPARATION]", required=False)
@json_option
def preparations(campaign: str, given: str | None, as_json: bool) -> None:
    """List the open preparations, or show one with its observations."""
    if given is not None:
        hash = _hash_of(given)
        one = with_client(lambda client: client.campaign(campaign).evidence.preparation(hash))
        _echo_preparation(one, as_json)
        return
    found = with_client(lambda client: client.campaign(campaign).evidence.preparations())
    if as_json:
        echo_json(*found)
    else:
        rows = [
            (p.hash, p.prepared_by, p.observation_count, f"{p.expires_at:%F %T %Z}") for p in found
        ]
        echo_table(_PREPARATIONS, rows, "No preparation is open.")


@evidence.command()
@campaign_argument
@click.option(
    "--cutoff",
    type=click.IntRange(0),
    metavar="N",
    help="The event index to cover.  [default: the committed one]",
)
@click.option("--head", "head_only", is_flag=True, help="Only its hash, count and cutoff.")
@json_option
def snapshot(campaign: str, cutoff: int | None, head_only: bool, as_json: bool) -> None:
    """Show the committed observations, by source id, and the hash that names them."""
    if head_only:
        found = with_client(lambda client: client.campaign(campaign).evidence.head(cutoff))
    else:
        found = with_client(lambda client: client.campaign(campaign).evidence.snapshot(cutoff))
    if as_json:
        echo_json(found)
    else:
        observations = found.observations if isinstance(found, Snapshot) else []
        echo_lines([f"snapshot {_named(found)}", *_table(observations)])


@evidence.command()
@campaign_argument
@click.argument("file")
@json_option
def sign(campaign: str, file: str, as_json: bool) -> None:
    """Sign the observations in FILE, for another member to prepare. Needs no server.

    The output is always JSON Lines.
    """
    author = find_credentials(None)
    name = full_name(author.name, campaign)
    signed = [
        SignedObservation.sign(each, name, author) if isinstance(each, Observation) else each
        for each in _read_observations(file)
    ]
    echo_json(*signed)


@evidence.command()
@click.argument("file", metavar="SNAPSHOT")
@json_option
def check(file: str, as_json: bool) -> None:
    """Check the signatures and the hash of what `snapshot --json` wrote. Needs no server."""
    content = read_bytes(file)
    try:
        saved = Snapshot.from_json(content)
        saved.check()
    except Invalid as error:
        failed = {"ok": False, "failure": str(error)}
        echo_lines([json_line(failed) if as_json else f"FAILED: {error}"])
        sys.exit(EXIT_FAILED)
    passed = {"ok": True, **saved.model_dump(exclude={"observations"})}
    echo_lines([json_line(passed) if as_json else f"OK: this is the snapshot {_named(saved)}."])


def _read_observations(file: str) -> list[Observation | SignedObservation]:
    text = read_text(file)
    stream = io.StringIO(text, newline=None)
    is_array = text.lstrip().startswith("[")
    rows = read_json_array(stream) if is_array else read_json_lines(stream, may_be_an_array=False)
    observations: list[Observation | SignedObservation] = []
    for line, fields in rows:
        is_signed = isinstance(fields, dict) and "signature" in fields
        try:
            observations.append(
                (SignedObservation if is_signed else Observation).from_python(fields)
            )
        except Invalid as error:
            raise BadLine(line, error) from None
    return observations


def _read_preparation(given: str) -> Preparation | str:
    if len(given) == _HASH_CHARS and set(given) <= set("0123456789abcdef"):
        return given
    return Preparation.from_json(read_bytes(given))


def _hash_of(given: str) -> str:
    preparation = _read_preparation(given)
    return preparation if isinstance(preparation, str) else preparation.hash


def _echo_preparation(preparation: Preparation, as_json: bool) -> None:
    if as_json:
        echo_json(preparation)
        return
    facts = [
        ("preparation", preparation.hash),
        ("before", _named(preparation.before)),
        ("after", _named(preparation.after)),
        ("expires", f"{preparation.expires_at:%F %T %Z}"),
    ]
    echo_lines([*aligned(facts), *_table(preparation.observations)])


def _named(head: SnapshotHead) -> str:
    cutoff = "no cutoff" if head.cutoff is None else f"cutoff {head.cutoff}"
    return f"{head.hash} ({counted(head.count, 'observation')}, {cutoff})"


def _table(observations: list[SignedObservation]) -> list[str]:
    rows = [
        (s.source_evidence_id, s.event_index, s.author, s.task, shortened(s.hypothesis, 100))
        for s in (observation.statement for observation in observations)
    ]
    return table_below(_OBSERVATIONS, rows)
