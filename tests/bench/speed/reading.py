"""What a large download and an audit cost the ledger's writer, when a second replica is up."""

import asyncio
import hashlib
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from bench.speed import costs
from bench.speed.command_line import CAPABILITY, LONGEST_SECONDS
from bench.speed.rig import Market

from bidproof import Client
from bidproof.common.asyncio_tasks import end
from bidproof.protocol.limits import FILE_CHUNK_BYTES, MAX_FILE_BYTES, MIB
from bidproof.transport import transfer
from bidproof_local.process import Process

_MOST_REPEATS = 1000


class WriterCost(NamedTuple):
    """Milliseconds of the active ledger's CPU for each task, and how much was read meanwhile."""

    quiet_ms: float
    loaded_ms: float
    downloaded_bytes: int
    audits: int  # that were begun


class _Standby(Process):
    def __init__(self, market):
        super().__init__("standby", market.home.path / "logs" / "standby.log")
        self._settings = {
            "BIDPROOF_DIR": str(market.home.path),
            "BIDPROOF_DATABASE_URL": market.database_url,
            "BIDPROOF_LOG_LEVEL": "info",
        }

    async def start(self):
        argv = [sys.executable, "-P", "-u", "-m", "bidproof_cli", "serve", "ledger"]
        self._spawn(argv, env=os.environ | self._settings)
        await self._until_it_says(b"standby_answering")


async def writer_cost(folder, postgres, tasks, file_bytes=MAX_FILE_BYTES, *, standby=True):
    """The quiet figure is the mean of a run before and a run after, as the tables keep growing."""
    async with (
        Market.fresh(folder, postgres) as market,
        market.running(),
        AsyncExitStack() as stack,
    ):
        (writer,) = (process for part, process in costs.parts_of(market) if part == "ledger")
        if standby:
            stack.push_async_callback((second := _Standby(market)).stop)
            await second.start()
        task, file = await _attach_file(market, file_bytes)

        async def ms_per_task():
            before = _cpu_seconds(writer)
            await market.do(tasks)
            return 1000 * (_cpu_seconds(writer) - before) / tasks

        quiet_before = await ms_per_task()
        async with _reading(market, task, file) as read:
            loaded = await ms_per_task()
        quiet = (quiet_before + await ms_per_task()) / 2
        return WriterCost(quiet, loaded, read["bytes"], read["audits"])


def _cpu_seconds(process):
    return sum(process.cpu_times()[:2])


async def _attach_file(market, size):
    """To a task that nobody takes, and that is then cancelled."""
    path = market.home.path / "large"
    with path.open("wb") as file:
        for start in range(0, size, MIB):
            file.write(os.urandom(min(MIB, size - start)))
    await market.admin.submit(f"not_{CAPABILITY}", id="large", files={"large": path})
    await market.admin.cancel("large")
    path.unlink()
    return "large", (await market.admin.get("large")).files["large"]


@asynccontextmanager
async def _reading(market, task, file):
    """Both repeat until the block ends, and the last of each is finished and checked after it."""
    done, is_over = {"downloads": 0, "audits": 0, "bytes": 0}, asyncio.Event()
    path = market.home.path / "downloaded"

    async def download(client):
        async def chunk_at(offset):
            chunk = await client.chunk(task, file, offset)
            if not is_over.is_set():
                done["bytes"] += min(FILE_CHUNK_BYTES, file.size - offset)
            return chunk

        await transfer.download(chunk_at, file, path)
        with path.open("rb") as got:
            digest = await asyncio.to_thread(hashlib.file_digest, got, "sha256")
        path.unlink()
        if digest.hexdigest() != file.sha256:
            raise SystemExit("the file that was downloaded is not the one that was uploaded")

    async def audit(client):
        if findings := (await client.log.audit()).findings:
            raise SystemExit(f"the audit found: {findings[0]}")

    async def repeat(name, read):
        url = market.home.nats_url_file.read_text().strip()
        async with Client.connect(url, market.home.admin_creds) as client:
            while not is_over.is_set() and done[name] < _MOST_REPEATS:
                await read(client)
                done[name] += 1

    readers = [
        asyncio.create_task(repeat("downloads", download)),
        asyncio.create_task(repeat("audits", audit)),
    ]
    try:
        yield done
        is_over.set()
        async with asyncio.timeout(LONGEST_SECONDS):
            await asyncio.gather(*readers)
    finally:
        await end(*readers)
