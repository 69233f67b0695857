"""A private nats-server."""

from bidproof.transport.settings import DeploymentDir
from bidproof_deploy.deployment import LOOPBACK, NATS_CONF
from bidproof_local.ports import free_port
from bidproof_local.process import Process, claimed
from bidproof_local.programs import find_nats_server


class NatsServer(Process):
    """Serves the deployment in `home` on a loopback port, whatever its nats.conf names."""

    def __init__(self, home: DeploymentDir, port: int | None = None) -> None:
        super().__init__("nats-server", home.path / "logs" / "nats-server.log")
        self.port = port or free_port()
        self.url = f"nats://{LOOPBACK}:{self.port}"
        self._home = home
        self._program = find_nats_server()

    async def start(self) -> None:
        """Return once it takes connections."""
        options = ["--config", NATS_CONF, "--addr", LOOPBACK, "--port", str(self.port)]
        async with claimed(self._home.path / "nats") as lock:
            self._spawn([self._program, *options], cwd=self._home.path, pass_fds=[lock])
        await self._until_it_says(b"Listening for client connections")
