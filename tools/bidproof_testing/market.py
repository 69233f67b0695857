"""A whole market for one test: its own database, nats-server, keys and services."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import bidproof_executor
from bidproof import Agent, BidproofError, Client, TaskView
from bidproof.common.asyncio_tasks import end
from bidproof.protocol.principals import Role
from bidproof.runtime.config import SERVICES, Config, ServiceFolder, Tuning
from bidproof.runtime.health.metrics import Vitals
from bidproof.runtime.replica import serve
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.output.task_report import story
from bidproof_deploy import deployment
from bidproof_gateway.address import Address, url_file
from bidproof_local.nats_server import NatsServer
from bidproof_local.postgres import Postgres
from bidproof_testing.conditions import PATIENCE_SECONDS, until
from bidproof_testing.databases import scratch_database
from bidproof_testing.faulty import FaultyAgent

# Short, so that a test of a lost agent takes seconds.
_QUICK = {
    "heartbeat_seconds": 0.4,
    "lease_seconds": 2,
    "bid_window_seconds": 1,
    "backoff_seconds": 0.05,
}
_STORIES = 3


@dataclass
class RunningAgent:
    name: str
    creds: Path
    _task: asyncio.Task[None]
    _stop: asyncio.Event

    async def stop(self) -> None:
        """Finish the work it holds and leave, as on SIGTERM."""
        self._stop.set()
        await asyncio.wait([self._task])
        await _cancel(self._task)

    async def kill(self) -> None:
        """Vanish without a word."""
        try:
            await _cancel(self._task)
        except BidproofError as error:
            if error.reason != "revoked":  # which the test itself has done
                raise


class Market:
    client: Client
    _starts_migrated = True

    def __init__(self, folder: Path, database_url: str, tuning: Tuning) -> None:
        self.home = DeploymentDir(folder)
        self.database_url = database_url
        self.tuning = tuning
        self.nats = NatsServer(self.home)
        self._services: dict[str, list[asyncio.Task[None]]] = {name: [] for name in SERVICES}
        self._agents: list[RunningAgent] = []
        self._closing = AsyncExitStack()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, folder: Path, postgres: Postgres, settings: Mapping[str, float]
    ) -> AsyncIterator[Self]:
        if unknown := settings.keys() - Tuning.model_fields.keys():
            raise ValueError(f"no setting is called {min(unknown)}: {list(Tuning.model_fields)}")
        tuning = Tuning.from_python({**_QUICK, **settings})
        async with (
            scratch_database(postgres, migrated=cls._starts_migrated) as database_url,
            (market := cls(folder, database_url, tuning))._closing as closing,
        ):
            await market._lay_out()
            closing.push_async_callback(market.nats.kill)
            await market.nats.start()
            closing.push_async_callback(market._kill_all)
            for name in SERVICES:
                market.start_service(name)
            market.client = await market._connect(market.home.admin_creds)
            await market.client.agents()  # the auctioneer answers once the ledger has spoken
            yield market

    @property
    def environment(self) -> dict[str, str]:
        """What a subprocess needs in order to find this market."""
        return {"BIDPROOF_DIR": str(self.home.path), "BIDPROOF_NATS_URL": self.nats.url}

    async def enroll(self, name: str, role: Role = "agent", **registration: Any) -> Path:
        """Register a principal, its own owner by default, and return its credentials file."""
        creds = self.home.path / "principals" / f"{name}.creds"
        creds.parent.mkdir(exist_ok=True)
        registration["owner"] = registration.get("owner") or name
        await self.client.enroll(name, role, creds, **registration)
        return creds

    async def add_client(self, name: str, role: Role = "requester", **registration: Any) -> Client:
        return await self._connect(await self.enroll(name, role, **registration))

    async def add_agent(
        self,
        agent: Agent,
        name: str | None = None,
        *,
        score: float = 1,
        slots: int | None = None,
        **registration: Any,
    ) -> RunningAgent:
        """Enrol an agent for all its capabilities, start it, and return once it is online."""
        name = name or f"agent-{len(self._agents) + 1}"
        registration.setdefault("capabilities", dict.fromkeys(agent.quotes, score))
        creds, stop = await self.enroll(name, **registration), asyncio.Event()
        serving = bidproof_executor.serve(agent, self.nats.url, creds, slots=slots, stop=stop)
        running = RunningAgent(name, creds, asyncio.create_task(serving), stop)
        self._agents.append(running)
        if isinstance(agent, FaultyAgent):
            agent._serving[name] = running._task

        async def online() -> bool:
            if running._task.cancelled():  # a silent agent that found work waiting
                return True
            if running._task.done():
                running._task.result()
            return any(a.online and a.principal.name == name for a in await self.client.agents())

        await until(online)
        return running

    async def add_agents(self, agent: Agent | str | Path, count: int = 3) -> Sequence[RunningAgent]:
        """Start copies of an agent under separate owners. Three can run and verify a task.

        A path stands for the `agent` of a .py file, or for each agent of a .toml file: once, and
        with the name, owner, family, pools and scores that it has there.
        """
        if isinstance(agent, Agent):
            return [await self.add_agent(agent) for _ in range(count)]
        # These bring every kind of handler.
        from bidproof_executor.config import read_agents
        from bidproof_executor.loader import load_agent

        if (path := Path(agent)).suffix != ".toml":
            return await self.add_agents(load_agent(path), count)
        running = []
        for name, table in read_agents(path).items():
            loaded = load_agent(path, name)
            registration: dict[str, Any] = {
                "capabilities": {its: table.scores.get(its, 1) for its in loaded.quotes},
                **table.model_dump(include={"owner", "family", "pools"}),
            }
            running.append(await self.add_agent(loaded, name, **registration))
        return running

    def start_service(self, name: str) -> Vitals:
        """Start a replica. If one is running already, the new one stands by."""
        replicas = self._replicas(name)
        folder = ServiceFolder(self.home.of_service(name))
        config = Config(self.nats.url, self.database_url, folder, self.tuning)
        service = import_module(f"bidproof_{name}.service").SERVICE
        vitals = Vitals(name)
        replicas.append(asyncio.create_task(serve(service, config, vitals)))
        return vitals

    async def start_gateway(self, patience: float = PATIENCE_SECONDS) -> str:
        """Serve the HTTP API and the console on a free loopback port, and return their URL."""
        from bidproof_gateway.server import running  # FastAPI is slow to import

        creds = ServiceFolder(self.home.of_service("gateway")).creds
        gateway = running(self.nats.url, creds, Address(port=0), patience)
        url = await self._closing.enter_async_context(gateway)
        url_file(self.home).write_text(url)
        return url

    async def kill_service(self, name: str) -> None:
        """End a service's oldest replica wherever it is, with all that it has in memory."""
        if not (replicas := self._replicas(name)):
            raise ValueError(f"the {name} service is not running")
        await _cancel(replicas.pop(0))

    async def reaches(self, id: str, status: str) -> TaskView:
        """Wait until a task has a status."""

        async def reached() -> TaskView | None:
            task = await self.client.get(id)
            return task if task.status == status else None

        task: TaskView = await until(reached)
        return task

    async def stories(self) -> str:
        """What happened to the latest tasks, those that were not accepted first."""
        told = []
        try:
            async with asyncio.timeout(5), aclosing(self.client.tasks()) as listed:
                tasks = sorted(
                    [task async for task in listed], key=lambda t: t.status == "accepted"
                )
                for task in tasks[:_STORIES]:
                    name = f"{task.requester}/{task.id}"
                    told.append(story(await self.client.get(name), await self.client.history(name)))
        except (BidproofError, TimeoutError):
            told.append("The ledger does not answer.")
        return "\n\n".join(told) or "No task was submitted."

    async def _lay_out(self) -> None:
        """Make what the services find when they first start."""
        deployment.init(self.home, port=self.nats.port)

    def _replicas(self, service: str) -> list[asyncio.Task[None]]:
        if service not in self._services:
            raise ValueError(f"no service is called {service}: {', '.join(self._services)}")
        return self._services[service]

    async def _connect(self, creds: Path) -> Client:
        return await self._closing.enter_async_context(Client.connect(self.nats.url, creds))

    async def _kill_all(self) -> None:
        services = [replica for replicas in self._services.values() for replica in replicas]
        await asyncio.gather(*(agent.kill() for agent in self._agents), *map(_cancel, services))


async def _cancel(task: asyncio.Task[None]) -> None:
    """End a task, and raise what it died of if it had died already."""
    await end(task)
    if not task.cancelled():
        task.result()
