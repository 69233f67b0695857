"""A private nats-server."""

from bidproof.errors import SetupError
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy.deployment import LOOPBACK, NATS_CONF, address
from bidproof_local.listening import Listening
from bidproof_local.ports import free_port
from bidproof_local.process import Process, claimed
from bidproof_local.programs import find_nats_server


class NatsServer(Process):
    """Serves the deployment in `home`, whatever address its nats.conf names.

    That is in plain text on loopback, or else as `listening` says, and then only with TLS.
    """

    def __init__(
        self, home: DeploymentDir, port: int | None = None, listening: Listening | None = None
    ) -> None:
        super().__init__("nats-server", home.path / "logs" / "nats-server.log")
        self.port = port or free_port()
        self._home = home
        self._program = find_nats_server()
        self.options = ["--config", NATS_CONF, "--port", str(self.port)]
        if listening:
            pem = _certify(home, listening)
            self.options += ["--addr", listening.ip, "--tls", "--tlscert", pem, "--tlskey", pem]
            self.url = f"tls://{address(listening.local_host, self.port)}"
        else:
            self.options += ["--addr", LOOPBACK]
            self.url = f"nats://{LOOPBACK}:{self.port}"

    async def start(self) -> None:
        """Return once it takes connections."""
        async with claimed(self._home.path / "nats") as lock:
            self._spawn([self._program, *self.options], cwd=self._home.path, pass_fds=[lock])
        await self._until_it_says(b"Listening for client connections")


def _certify(home: DeploymentDir, listening: Listening) -> str:
    """Anew at each start, so it has today's names and a whole life. Clients trust its authority."""
    from bidproof_deploy.certificates import SERVER_PEM, CertificateAuthority  # slow to import

    try:
        CertificateAuthority.of(home).issue(home.path / "nats", listening.names)
    except OSError as error:
        raise SetupError(f"cannot use {error.filename or home.path}: {error.strerror}") from None
    return f"nats/{SERVER_PEM}"
