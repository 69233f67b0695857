"""The local market of `dev` and `run`: servers, services and agents, on the state in one folder."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from bidproof.batch.collect import MARKET_FAILED
from bidproof.client.client import Client
from bidproof.common.asyncio_tasks import end
from bidproof.errors import SetupError
from bidproof.protocol.credentials import write_secret
from bidproof.runtime.config import SERVICES, Tuning
from bidproof.runtime.health.traces import why_none_are_sent
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from bidproof_gateway.address import Address, url_file
from bidproof_local import readiness
from bidproof_local.agents.in_process import InProcess
from bidproof_local.agents.targets import LocalAgent
from bidproof_local.command import AgentCommand, Command
from bidproof_local.disk_space import check_room, watching_room
from bidproof_local.forks.servers import ForkServers, fork_servers
from bidproof_local.listening import Listening
from bidproof_local.nats_server import NatsServer
from bidproof_local.ports import free_port
from bidproof_local.postgres import Postgres
from bidproof_local.process import Process, claimed, inherited_environment, try_lock
from bidproof_local.sharing import sole_guest
from bidproof_local.supervisor import Supervisor

T = TypeVar("T")

_READY_SECONDS = 120


class LocalMarket:
    """Open one with `LocalMarket.running`."""

    def __init__(
        self,
        home: DeploymentDir,
        supervisor: Supervisor,
        nats_url: str,
        admin: Client,
        forks: ForkServers,
    ) -> None:
        self.admin = admin
        self.nats_url = nats_url
        self.logs = home.path / "logs"
        self.failures = supervisor.failures
        self._home = home
        self._supervisor = supervisor
        self._forks = forks
        self._in_process: list[InProcess] = []
        # An option may have added to the environment since the fork servers started.
        self._settings = inherited_environment()
        self._settings |= {"BIDPROOF_DIR": str(home.path), "BIDPROOF_NATS_URL": nats_url}

    @classmethod
    @asynccontextmanager
    async def running(
        cls,
        home: DeploymentDir,
        agents: Sequence[LocalAgent],
        report: Callable[[str], None],
        early_forks: ForkServers | None = None,
        listening: Listening | None = None,
    ) -> AsyncIterator["LocalMarket"]:
        """Yield once every service answers and every agent is online. Leave no process behind."""
        Tuning.from_environment()  # a wrong setting is told once, not by each service in its log
        check_room(home)
        if lack := why_none_are_sent():
            report(lack)
        with _sole_use(home), nullcontext(early_forks) if early_forks else fork_servers() as forks:
            if deployment.exists(home):
                deployment.upgrade(home)
            else:
                deployment.init(home)
            async with Supervisor(report) as supervisor, watching_room(home, supervisor.failures):
                nats_url, database_url = await _start_servers(home, supervisor, listening)
                async with Client.connect(nats_url, home.admin_creds) as admin:
                    market = cls(home, supervisor, nats_url, admin, forks)
                    await market.while_healthy(market._start_services(database_url))
                    async with market._with_agents(agents):
                        yield market

    @classmethod
    @asynccontextmanager
    async def joined(
        cls, home: DeploymentDir, agents: Sequence[LocalAgent], report: Callable[[str], None]
    ) -> AsyncIterator["LocalMarket"]:
        """Add agents to the market that `dev` runs, for as long as the block lasts."""
        nats_url = home.nats_url_file.read_text().strip()
        has_files = any(isinstance(agent.target, Path) for agent in agents)
        forking = fork_servers(for_services=False) if has_files else nullcontext(ForkServers())
        with sole_guest(home), forking as forks:
            async with (
                Client.connect(nats_url, home.admin_creds) as admin,
                Supervisor(report) as supervisor,
            ):
                market = cls(home, supervisor, nats_url, admin, forks)
                async with market._with_agents(agents):
                    yield market

    async def while_healthy(self, work: Coroutine[Any, Any, T]) -> T:
        """Do the work, but fail as soon as a process keeps dying."""
        working = asyncio.create_task(work)
        failing = asyncio.create_task(self.failures.get())
        try:
            await asyncio.wait((working, failing), return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise failing.result()
            return working.result()
        finally:
            working.cancel(MARKET_FAILED if failing.done() else None)
            failing.cancel()
            await asyncio.wait((working, failing))

    async def start_gateway(self) -> str:
        """Return its URL once it listens. Without a setting, it keeps the port of last time."""
        address = Address.from_environment(await _kept_port(self._home.path / "gateway"))
        process = self._command(
            "gateway", ["serve", "gateway"], BIDPROOF_GATEWAY_PORT=str(address.port)
        )
        address.listen().close()  # or whatever has taken the port would pass for the gateway
        await self._supervisor.start(process)
        await _in_time(process, readiness.listens(address.local_host, address.port))
        write_secret(url_file(self._home), f"{address.url}\n")
        return address.url

    async def _start_services(self, database_url: str) -> None:
        services = {
            name: self._command(name, ["serve", name], BIDPROOF_DATABASE_URL=database_url)
            for name in SERVICES
        }
        await self._supervisor.start(*services.values())
        await _together(
            _in_time(process, readiness.answers(name, self.nats_url, self._home.admin_creds))
            for name, process in services.items()
        )

    @asynccontextmanager
    async def _with_agents(self, agents: Sequence[LocalAgent]) -> AsyncIterator[None]:
        try:
            await self.while_healthy(self._start_agents(agents))
            yield
        finally:
            await asyncio.gather(*(agent.stop() for agent in self._in_process))

    async def _start_agents(self, agents: Sequence[LocalAgent]) -> None:
        processes = []
        for agent, creds in zip(agents, await self.enroll_all(agents), strict=True):
            if isinstance(agent.target, Path):
                processes.append(self._agent_command(agent, agent.target, creds))
            else:
                self._in_process.append(
                    InProcess(agent.name, agent.target, self.nats_url, creds, self.failures)
                )
        await self._supervisor.start(*processes)
        for process in processes:
            await _in_time(process, readiness.online(process.name, self.admin))
        for started in self._in_process:
            await readiness.online(started.name, self.admin)

    async def enroll_all(self, agents: Sequence[LocalAgent]) -> list[Path]:
        """Together, so that they share their commits."""
        return await _together(map(self.enroll, agents))

    async def enroll(self, agent: LocalAgent) -> Path:
        """Register an agent, or bring its registration up to date. Returns its credentials."""
        creds = self._home.path / "agents" / f"{agent.name}.creds"
        creds.parent.mkdir(0o700, exist_ok=True)
        await self.admin.enroll(
            agent.name,
            "agent",
            creds,
            owner=agent.owner,
            capabilities={name: agent.score(name) for name in agent.capabilities},
            family=agent.family,
            pools=agent.pools,
        )
        return creds

    def _agent_command(self, agent: LocalAgent, file: Path, creds: Path) -> Command:
        settings = self._settings | {"BIDPROOF_CREDS": str(creds)}
        table = ["--table", agent.in_place_of] if agent.in_place_of else []
        log = self.logs / f"{agent.name}.log"
        return AgentCommand(
            agent.name, log, [file, *table], settings, self.admin, self._forks.agents
        )

    def _command(self, name: str, arguments: Sequence[str | Path], **settings: str) -> Command:
        log = self.logs / f"{name}.log"
        return Command(name, log, arguments, self._settings | settings, self._forks.services)


def is_stopped(home: DeploymentDir) -> bool:
    """Whether the folder holds a market that `run` or `dev` has made, and neither is running."""
    with suppress(OSError), (home.path / "lock").open() as lock:
        return try_lock(lock.fileno())
    return False


@contextmanager
def _sole_use(home: DeploymentDir) -> Iterator[None]:
    try:
        if not home.path.exists():
            home.path.mkdir(0o700, parents=True, exist_ok=True)
            (home.path / ".gitignore").write_text("*\n")  # it is about to hold keys
        lock = (home.path / "lock").open("a+")
    except OSError as error:
        raise SetupError(
            f"cannot write to {home.path}: {error.strerror}. Set BIDPROOF_DIR to another folder"
        ) from None
    with lock:
        if not try_lock(lock.fileno()):
            lock.seek(0)
            raise SetupError(
                f"another `bidproof dev` or `run` (process {lock.read()}) is using {home.path}. "
                "Stop it, give it work with `bidproof submit`, or set another BIDPROOF_DIR"
            )
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        yield


async def _start_servers(
    home: DeploymentDir, supervisor: Supervisor, listening: Listening | None
) -> tuple[str, str]:
    """Return the URLs of the bus and of the database."""
    port = await _kept_port(home.path / "nats")
    listening = listening and listening.with_port(home, port)
    nats = NatsServer(home, listening.port if listening else port, listening)
    if database_url := os.environ.get("BIDPROOF_DATABASE_URL"):
        await readiness.check_database(database_url)
        await supervisor.start(nats)
    else:
        folder = home.path / "postgres"
        postgres = Postgres(folder, await _kept_port(folder), log=home.path / "logs/postgres.log")
        database_url = postgres.url
        await supervisor.start(nats, postgres)
    write_secret(home.nats_url_file, f"{nats.url}\n")
    if listening:
        listening.keep(home)
    return nats.url, database_url


async def _kept_port(folder: Path) -> int:
    """The port that the server of this folder had last time, unless something else has taken it."""
    kept = folder / "port"
    async with claimed(folder):  # or a leftover, still on its way out, would seem to have taken it
        port = free_port(int(kept.read_text()) if kept.exists() else None)
    write_secret(kept, str(port))
    return port


async def _together(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The first to fail ends the others."""
    tasks = list(map(asyncio.create_task, works))
    try:
        return await asyncio.gather(*tasks)
    finally:
        await end(*tasks)


async def _in_time(process: Process, getting_ready: Coroutine[Any, Any, None]) -> None:
    """A service gets more time for as long as it says that it is still loading."""
    ready = asyncio.create_task(getting_ready)
    try:
        reports = 0
        while not (await asyncio.wait([ready], timeout=_READY_SECONDS))[0]:
            before, reports = reports, process.said().count(b"service_still_loading")
            if reports == before:
                raise process.failure(f"was not ready after {_READY_SECONDS} s")
        ready.result()
    finally:
        await end(ready)
