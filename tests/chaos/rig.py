"""The system under test: real processes, each behind proxies of its own."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from chaos.answers import CAPABILITY, PRICES
from chaos.proxy import Proxy

from bidproof import Client
from bidproof.runtime.config import SERVICES
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from bidproof_deploy.deployment import LOOPBACK, NATS_CONF
from bidproof_local import readiness
from bidproof_local.command import Command
from bidproof_local.forks.client import ForkServer
from bidproof_local.forks.servers import AGENT_MODULES
from bidproof_local.nats_server import NatsServer
from bidproof_local.ports import free_port
from bidproof_local.postgres import Postgres

_HERE = Path(__file__).parent
_START_SECONDS = 120
_TUNING = {
    "BIDPROOF_HEARTBEAT_SECONDS": "0.5",
    "BIDPROOF_LEASE_SECONDS": "2",
    "BIDPROOF_BACKOFF_SECONDS": "0.05",
    # Python's own allocator would hide a write past the end of an object.
    "PYTHONMALLOC": "malloc",
}
_SERVICE_MODULES = (
    "bidproof_cli.main",
    "bidproof_cli.commands.serve",
    "bidproof.runtime.replica",
    "bidproof_gateway.server",
    *(f"bidproof_{name}.service" for name in SERVICES),
)
# A client that learned of the nodes' own ports would go around its proxies.
_CLUSTER = """
server_name: {name}
cluster {{ name: chaos, listen: "{address}", routes: {routes}, no_advertise: true }}
"""


@dataclass(frozen=True)
class Shape:
    nodes: int = 3
    replicas: int = 2
    # Forks start at little cost, but then the time that a recovery takes is not a real one.
    forked: bool = False

    def replicas_of(self, *services):
        return [f"{name}-{n}" for name in services for n in range(1, self.replicas + 1)]

    @property
    def nats(self):
        return [f"nats-{n}" for n in range(1, self.nodes + 1)]


class Rig:
    def __init__(self, folder, shape, bug):
        self.folder = folder
        self.shape = shape
        self.home = DeploymentDir(folder / "deployment")
        self.processes = {}
        self.to_bus = {}
        self.to_database = {}
        self.gateway_urls = []
        self._bug = bug
        self._forks = {}
        self._closing = AsyncExitStack()

    @classmethod
    @asynccontextmanager
    async def running(cls, folder, shape, bug=None):
        rig = cls(folder, shape, bug)
        async with rig._closing:
            if shape.forked and sys.platform == "linux":
                await rig._start_fork_server("serve", _SERVICE_MODULES)
                await rig._start_fork_server("agent", AGENT_MODULES)
            rig._closing.push_async_callback(rig._kill_all)
            async with asyncio.timeout(_START_SECONDS):
                await rig._start_servers()
                await rig._start_services()
                await rig._start_agents()
            yield rig

    def clock_of(self, agent):
        return self.folder / f"{agent}.clock"

    async def add_client(self, name):
        """Enrol a requester, and return it with its credentials file."""
        creds = self.folder / f"{name}.creds"
        await self.admin.enroll(name, "requester", creds)
        return await self._connect(creds), creds

    async def _start_fork_server(self, command, modules):
        server = self._forks[command] = ForkServer(command, modules)
        self._closing.callback(server.close)
        with patch.dict(os.environ, self._environment(command)):
            await server.start()

    async def _start_servers(self):
        deployment.init(self.home)
        configuration = (self.home.path / NATS_CONF).read_text()
        addresses = {name: f"{LOOPBACK}:{free_port()}" for name in self.shape.nats}
        routes = [f"nats://{address}" for address in addresses.values()]
        for name, address in addresses.items():
            home = DeploymentDir(self.folder / name)
            home.path.mkdir()
            cluster = _CLUSTER.format(name=name, address=address, routes=routes)
            (home.path / NATS_CONF).write_text(configuration + cluster * (len(routes) > 1))
            self.processes[name] = NatsServer(home)
        self.nats_url = ",".join(self.processes[name].url for name in self.shape.nats)
        # A crash of the process leaves the kernel's cache intact, so fsync would change nothing.
        self.processes["postgres"] = Postgres(self.folder / "postgres", fsync=False)
        await asyncio.gather(*(server.start() for server in self.processes.values()))
        self.admin = await self._connect(self.home.admin_creds)

    async def _start_services(self):
        postgres = self.processes["postgres"]
        for service in SERVICES:
            for name in self.shape.replicas_of(service):
                proxy = self.to_database[name] = await self._proxy(postgres)
                url = postgres.url.replace(f":{postgres.port}/", f":{proxy.port}/")
                await self._start(name, ["serve", service], BIDPROOF_DATABASE_URL=url)
        for name in self.shape.replicas_of("gateway"):
            port = free_port()
            self.gateway_urls.append(f"http://{LOOPBACK}:{port}")
            await self._start(
                name,
                ["serve", "gateway"],
                BIDPROOF_GATEWAY_HOST=LOOPBACK,
                BIDPROOF_GATEWAY_PORT=str(port),
            )

    async def _start_agents(self):
        for name in PRICES:
            creds = self.folder / f"{name}.creds"
            await self.admin.enroll(name, "agent", creds, owner=name, capabilities={CAPABILITY: 1})
            self.clock_of(name).touch()
            arguments = ["agent", _HERE / "agent.py", "--creds", creds]
            await self._start(
                name, arguments, CHAOS_AGENT=name, CHAOS_CLOCK=str(self.clock_of(name))
            )
        for name in PRICES:
            await readiness.online(name, self.admin)

    async def _start(self, name, arguments, **settings):
        self.to_bus[name] = [await self._proxy(self.processes[node]) for node in self.shape.nats]
        settings |= self._environment(arguments[0]) | {
            "BIDPROOF_DIR": str(self.home.path),
            "BIDPROOF_NATS_URL": ",".join(f"nats://{LOOPBACK}:{p.port}" for p in self.to_bus[name]),
        }
        log = self.folder / "logs" / f"{name}.log"
        self.processes[name] = Command(
            name, log, arguments, settings, self._forks.get(arguments[0])
        )
        await self.processes[name].start()

    def _environment(self, command):
        paths, settings = [_HERE.parent, *filter(None, [os.environ.get("PYTHONPATH")])], {}
        if self._bug and command == "serve":
            paths.insert(0, _HERE / "planted")
            settings["CHAOS_BUG"] = self._bug
        return settings | _TUNING | {"PYTHONPATH": os.pathsep.join(map(str, paths))}

    async def _proxy(self, server):
        return await self._closing.enter_async_context(Proxy(server.port))

    async def _connect(self, creds):
        connecting = Client.connect(self.nats_url, creds, patience=_START_SECONDS)
        return await self._closing.enter_async_context(connecting)

    async def _kill_all(self):
        postgres = self.processes.pop("postgres", None)
        await asyncio.gather(*(process.kill() for process in self.processes.values()))
        if postgres:
            await postgres.stop()  # killed, it would leave its shared memory behind
