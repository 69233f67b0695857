"""A private Postgres."""

import os
import pwd
import secrets
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from bidproof.errors import SetupError
from bidproof.protocol.credentials import write_secret
from bidproof_deploy.deployment import LOOPBACK
from bidproof_local.ports import free_port
from bidproof_local.process import Process, claimed
from bidproof_local.programs import find_postgres

_ROLE = "bidproof"


class Postgres(Process):
    """Keeps its data and password in `folder`. Without `fsync`, a power cut may ruin the data."""

    # Postgres's "fast shutdown", which does not wait for clients to leave.
    stop_signal = orphan_signal = signal.SIGINT

    def __init__(
        self, folder: Path, port: int | None = None, *, fsync: bool = True, log: Path | None = None
    ) -> None:
        super().__init__("postgres", log or folder / "postgres.log")
        self.port = port or free_port()
        self._folder = folder.absolute()
        self._data = self._folder / "data"
        self._fsync = fsync
        self._account = _account_in_place_of_root()

        version = self._data / "PG_VERSION"
        self._programs = find_postgres(int(version.read_text()) if version.exists() else None)

        password = self._folder / "password"
        if not password.exists():
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            write_secret(password, secrets.token_hex(24))
        self._password = password.read_text()
        self.url = self.url_of("postgres")

    def url_of(self, database: str) -> str:
        return f"postgresql://{_ROLE}:{self._password}@{LOOPBACK}:{self.port}/{database}"

    async def start(self) -> None:
        """Return once it takes connections."""
        async with claimed(self._folder) as lock:
            self._hand_over()
            if not self._data.exists():
                await self._create(lock)
            # The lock proves it stale, though the process that it names may be someone else by now.
            (self._data / "postmaster.pid").unlink(missing_ok=True)
            self._run(
                lock,
                "postgres",
                f"-D{self._reachable(lock)}/data",
                f"--port={self.port}",
                f"--listen_addresses={LOOPBACK}",
                "--unix_socket_directories=",
                f"--fsync={self._fsync}",
                "--max_wal_size=256MB",
                # A failed statement's details quote the row, and so a payload.
                "--log_error_verbosity=terse",
            )
        await self._until_it_says(b"ready to accept connections")

    async def _create(self, lock: int) -> None:
        """Make the data under another name, so that an interrupted attempt is never started."""
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        self._run(
            lock,
            "initdb",
            f"--pgdata={self._reachable(lock)}/draft",
            f"--pwfile={self._reachable(lock)}/password",
            f"--username={_ROLE}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--no-locale",
            *([] if self._fsync else ["--no-sync"]),
        )
        await self._until_it_says(b"Success.")
        draft.rename(self._data)

    def _run(self, lock: int, program: str, *arguments: str) -> None:
        # The C locale keeps its messages in the words that are waited for.
        options: dict[str, Any] = {"cwd": "/", "env": {"LC_ALL": "C"}, "pass_fds": [lock]}
        if account := self._account:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        try:
            self._spawn([self._programs / program, *arguments], **options)
        except PermissionError:
            raise SetupError(
                f"Postgres refuses to run as root, and no other user may run {self._programs}. "
                "Install it from the system's packages, or work as an ordinary user"
            ) from None

    def _reachable(self, lock: int) -> Path:
        """The folder, by a path that passes none of the parents that only root may enter."""
        descriptor = Path(f"/proc/self/fd/{lock}")
        return descriptor if self._account and descriptor.exists() else self._folder

    def _hand_over(self) -> None:
        account = self._account
        if account and self._folder.stat().st_uid != account.pw_uid:
            for path in [*self._folder.rglob("*"), self._folder]:
                os.lchown(path, account.pw_uid, account.pw_gid)


def _account_in_place_of_root() -> pwd.struct_passwd | None:
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise SetupError("Postgres refuses to run as root, and there is no user postgres or nobody")
