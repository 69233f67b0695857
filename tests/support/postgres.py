"""Real servers around a Postgres: a streaming standby, and PgBouncer."""

import os
import shutil
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from bidproof_deploy.deployment import LOOPBACK
from bidproof_local.ports import free_port
from bidproof_local.postgres import Postgres
from bidproof_local.process import Process


def at(url, *ports):
    """The same database, at these ports of this machine."""
    hosts = ",".join(f"{LOOPBACK}:{port}" for port in ports)
    return url.replace(f"@{LOOPBACK}:{urlsplit(url).port}/", f"@{hosts}/")


@asynccontextmanager
async def running(process):
    try:
        await process.start()
        yield process
    finally:
        await process.stop()


class Standby(Postgres):
    def __init__(self, folder, primary):
        folder.mkdir(0o700)
        (folder / "password").write_text(urlsplit(primary.url).password)
        super().__init__(folder, fsync=False)
        self._primary = primary

    async def _create(self, lock):
        options = ("--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--verbose")
        target = f"--pgdata={self._reachable(lock)}/data"
        self._run(lock, "pg_basebackup", f"--dbname={self._primary.url}", target, *options)
        await self._until_it_says(b"base backup completed")

    async def _until_it_says(self, words):
        await super()._until_it_says(words.replace(b"accept conn", b"accept read-only conn"))


class PgBouncer(Process):
    """In front of the database at a URL. Without it the test is skipped, or in CI fails."""

    def __init__(self, folder, url, mode):
        super().__init__("pgbouncer", folder / "pgbouncer.log")
        self._program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
        if not self._program:
            required = os.environ.get("BIDPROOF_REQUIRE_PGBOUNCER")
            (pytest.fail if required else pytest.skip)("PgBouncer is not installed")
        self._folder, self.port, server = folder, free_port(), urlsplit(url)
        self.url = at(url, self.port)
        folder.mkdir()
        (folder / "users").write_text(f'"{server.username}" "{server.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n{server.path[1:]} = host={LOOPBACK} port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = {LOOPBACK}\nlisten_port = {self.port}\n"
            f"unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = {mode}\n"
        )

    async def start(self):
        # It refuses to run as root.
        account = {"user": "nobody"} if os.geteuid() == 0 else {}
        self._spawn([self._program, "pgbouncer.ini"], cwd=self._folder, **account)
        await self._until_it_says(b"process up")
