"""Appends and proofs at 100,000 and at 1,000,000 entries, on the ledger's own table and queries."""

import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

import asyncpg

from bidproof.proofs import merkle
from bidproof.runtime.postgres import migrate
from bidproof_ledger.rows import LogHead
from bidproof_ledger.sql.reads import SQL
from bidproof_local.postgres import Postgres

SIZES = (100_000, 1_000_000)
SAMPLES = 500
COLUMNS = ("index", "entry", "nodes", "kind")


def entry(index):
    return f'{{"kind":"outcome","task":"{index:0600}"}}'


def rows(head, count):
    for index in range(head.size, head.size + count):
        yield index, entry(index), head.append(entry(index).encode()), "outcome"


async def prove(connection, head, index):
    spans = merkle.inclusion_spans(index, head.size)
    leaves = {leaf for span in spans for leaf, _ in merkle.nodes_of(span)}
    nodes = dict(await connection.fetch(SQL["log_nodes"], leaves))
    proof = [merkle.hash_of(span, nodes.__getitem__) for span in spans]
    leaf = merkle.leaf_hash(entry(index).encode())
    assert merkle.includes(head.root, head.size, index, leaf, proof)
    return len(leaves)


async def timed(work):
    began = time.perf_counter()
    outcome = await work
    return (time.perf_counter() - began) * 1e6, outcome


async def append(connection, head):
    await connection.execute("INSERT INTO log VALUES ($1, $2, $3, $4)", *next(rows(head, 1)))


async def measure(connection):
    await migrate.migrate(connection, "bidproof_ledger", "bidproof_ledger")
    head, chance = LogHead("bench"), random.Random(0)
    for size in SIZES:
        filling = rows(head, size - head.size)
        await connection.copy_records_to_table("log", records=filling, columns=COLUMNS)
        await connection.execute("CHECKPOINT")
        appends = [(await timed(append(connection, head)))[0] for _ in range(SAMPLES)]
        proofs = [await timed(prove(connection, head, chance.randrange(size))) for _ in appends]
        micros, read = zip(*proofs, strict=True)
        yield size, statistics.median(appends), statistics.median(micros), max(read)


async def main():
    with tempfile.TemporaryDirectory() as folder:
        # Without fsync, which would hide the work of an append behind the wait for the disk.
        postgres = Postgres(Path(folder), fsync=False)
        await postgres.start()
        try:
            settings = {"search_path": "bidproof_ledger"}
            connection = await asyncpg.connect(postgres.url, server_settings=settings)
            small, large = [figures async for figures in measure(connection)]
        finally:
            await postgres.stop()
    print(f"{'entries':>10} {'append µs':>10} {'proof µs':>10} {'rows read':>10}")
    for size, *figures in (small, large):
        print(f"{size:>10,}", *(f"{figure:>10.0f}" for figure in figures))
    print(f"{'ratio':>10}", *(f"{b / a:>10.2f}" for a, b in zip(small[1:], large[1:], strict=True)))


if __name__ == "__main__":
    asyncio.run(main())
