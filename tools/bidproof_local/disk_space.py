"""Watches the disk of the state folder. Its servers would only stall or die when it is full."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bidproof.common.disk import disk_of
from bidproof.errors import SetupError
from bidproof.protocol.limits import MIB
from bidproof.transport.settings import DeploymentDir

# Postgres takes 16 MiB at a time for its log, and 40 MiB for a new database.
_TO_RUN_BYTES = 20 * MIB
_TO_BEGIN_BYTES = 64 * MIB
_POLL_SECONDS = 1


def check_room(home: DeploymentDir) -> None:
    needed = _TO_RUN_BYTES if (home.path / "postgres/data").exists() else _TO_BEGIN_BYTES
    if error := _shortage(home, needed):
        raise error


@asynccontextmanager
async def watching_room(
    home: DeploymentDir, failures: asyncio.Queue[SetupError]
) -> AsyncIterator[None]:
    """Add one failure each time that the disk fills."""

    async def watch() -> None:
        before = None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if (error := _shortage(home, _TO_RUN_BYTES)) and not before:
                failures.put_nowait(error)
            before = error

    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        watching.cancel()


def _shortage(home: DeploymentDir, needed_bytes: int) -> SetupError | None:
    folder = next(each for each in (home.path, *home.path.parents) if os.access(each, os.F_OK))
    total, _, free = shutil.disk_usage(folder)
    if free >= needed_bytes or not total:  # some file systems give no sizes
        return None
    return SetupError(
        f"{disk_of(folder)} is full: it has {free // MIB} MiB free, and the market in "
        f"{home.path} needs {needed_bytes // MIB}. Make room, or move that folder and set "
        "BIDPROOF_DIR"
    )
