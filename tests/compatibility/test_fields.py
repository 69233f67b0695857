"""No field that a version stored is lost: by a migration, or by code that no longer reads it."""

import json
from importlib import import_module

import msgspec
import pytest
from msgspec.structs import fields
from pydantic_core import to_jsonable_python

from bidproof.runtime.config import SERVICES, Config, ServiceFolder, Tuning
from bidproof.runtime.core.messages import _KINDS, decode
from bidproof.runtime.postgres.storage import Storage
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from bidproof_testing.databases import connected, execute, scratch_database
from compatibility.losses import lost
from compatibility.versions import RECORDED

_TABLES = """
SELECT format('%s.%s', table_schema, table_name) FROM information_schema.tables
WHERE table_schema LIKE 'bidproof%' AND table_name <> 'migrations'
"""


# What migrations have changed on purpose: the columns that were renamed, and the tables whose rows
# each gained a requester, in these columns.
RENAMED = {"bidproof_ledger.tasks": {"shown": "consulted", "gave_back": "shunned"}}
DROPPED = {
    "bidproof_ledger.pruned",  # it only repeated the column `pruned` of the tasks
    "bidproof_verifier.reputations",  # sent to the auctioneer, which `test_handed_over` follows
}
# Columns that follow from others: a chance from those counts, and `sent` from sending them.
# The early stop's count of the first tasks has given way to one of the latest.
DERIVED = {
    "bidproof_auctioneer.records": "chance",
    "bidproof_verifier.links": "sent",
    "bidproof_ledger.tasks": "is_early",
    "bidproof_ledger.submissions": "early_failures",
}
# These grow in the rows of disputes, which `test_old_disputes` follows.
GROWN = {"reserved_credits", "agents"}
SCOPED = {
    "bidproof_auctioneer.allowances": ["key"],
    "bidproof_auctioneer.records": ["key"],
    "bidproof_auctioneer.trends": ["key"],
    "bidproof_ledger.reliance": ["key"],
    "bidproof_verifier.trust_fields": ["scope"],
    "bidproof_verifier.trust_records": ["key", "scope"],
}


async def contents(url):
    """Every row as JSON, by table."""
    async with connected(url) as connection:
        return {
            table: [
                json.loads(row[0])
                for row in await connection.fetch(f"SELECT row_to_json(t) FROM {table} t")
            ]
            for (table,) in await connection.fetch(_TABLES)
        }


def as_first_stored(table, row):
    """A row as 0.1.0 would have it, with only the admin for a requester."""
    names = RENAMED.get(table, {})
    row = {column: value for column, value in row.items() if column != DERIVED.get(table)}
    if table.startswith("bidproof_ledger") and "disputed" in (
        row.get("status"),
        *row.get("counts", ()),
    ):
        row = {column: value for column, value in row.items() if column not in GROWN}
    if table in SCOPED:
        row = row | {n: row[n].replace("/admin", "") for n in SCOPED[table] if n in row}
        names = {"scope": "capability"}
    if table == "bidproof_verifier.answers":
        row = row | {"key": row["key"].removesuffix("/result")}
    return {names.get(column, column): value for column, value in row.items()}


def with_shares_in_place(tables):
    """0.1.0 kept each agent's answers, agreement and earnings in the submission's row."""
    submissions = {row["key"]: row for row in tables["bidproof_ledger.submissions"]}
    for row in submissions.values():
        row.setdefault("agents", {})
    for row in tables.get("bidproof_ledger.shares", ()):
        if any(counts := [row["share"][name] for name in ("answers", "agreed", "earned")]):
            submissions[row["submission"]]["agents"][row["agent"]] = counts
    return tables


def rows_lost(before, after):
    before, after = map(with_shares_in_place, (before, after))
    for table in before.keys() - DROPPED:
        kept = [as_first_stored(table, row) for row in after.get(table, ())]
        for row in (as_first_stored(table, row) for row in before[table]):
            if not any(row.items() <= other.items() for other in kept):
                yield f"{table} has lost {row!r:.200}"


async def unread(url, home, name):
    """Migrate a service's schema, and yield what it stores that its code does not read back."""
    service = import_module(f"bidproof_{name}.service").SERVICE
    state = service.new_state(Config("", url, ServiceFolder(home.of_service(name)), Tuning()), "A")
    async with Storage.take_over(url, name, service.package, lambda: None) as storage:
        await storage.load(state)
        for store in state.stores():
            query = f"SELECT *, row_to_json(t) AS whole FROM {store.name} t"
            for record in await storage.connection.fetch(query):
                read = storage.fields(store.name, record)
                for column, stored in json.loads(record["whole"]).items():
                    if column not in read:
                        yield f"{store.name}.{column} is not read"
                    elif isinstance(stored, dict | list):
                        for loss in lost(stored, as_json(read[column]), f"{store.name}.{column}"):
                            yield loss
        for parcel in state.links.outbox.values():
            for line in parcel.body.split(b"\n"):
                kind, _, body = line.decode().partition(" ")
                for loss in lost(json.loads(body), as_json(decode(line)), kind):
                    yield loss


def as_json(value):
    """With every field, even at its default."""
    if isinstance(value, msgspec.Struct):
        return {each.encode_name: as_json(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, msgspec.Raw):
        return json.loads(bytes(value))
    return value if isinstance(value, set) else to_jsonable_python(value, fallback=as_json)


async def losses(postgres, folder, version):
    deployment.init(home := DeploymentDir(folder))
    async with scratch_database(postgres, migrated=False) as url:
        await execute(url, (version / "busy/database.sql").read_text(encoding="utf-8"))
        before = await contents(url)
        found = {loss for name in SERVICES async for loss in unread(url, home, name)}
        return found | set(rows_lost(before, await contents(url)))


@pytest.mark.parametrize("version", RECORDED, ids=lambda path: path.name)
async def test_every_stored_field_is_kept_and_read(version, bidproof_postgres, tmp_path):
    assert await losses(bidproof_postgres, tmp_path, version) == set()


async def test_a_field_that_a_waiting_message_has_lost_is_noticed(
    bidproof_postgres, tmp_path, monkeypatch
):
    class Forgetful(msgspec.Struct):
        number: int

    monkeypatch.setitem(_KINDS, b"Delivered", Forgetful)

    assert "Delivered/result is gone" in await losses(bidproof_postgres, tmp_path, RECORDED[0])
