"""Where a program finds its market: arguments first, then the environment, then the folder."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path

from bidproof.errors import SetupError
from bidproof.protocol.credentials import Credentials


@dataclass(frozen=True)
class DeploymentDir:
    """The folder that holds a deployment's keys and configuration."""

    path: Path

    @classmethod
    def from_environment(cls) -> "DeploymentDir":
        return cls(Path(os.environ.get("BIDPROOF_DIR") or ".bidproof").absolute())

    @property
    def admin_creds(self) -> Path:
        return self.path / "admin.creds"

    @property
    def nats_url_file(self) -> Path:
        return self.path / "nats.url"

    @property
    def ca_file(self) -> Path:
        """The certificate of the private authority, if the deployment has one."""
        return self.path / "public" / "ca.pem"

    def of_service(self, service: str) -> Path:
        """All that one service may read, so that a container can mount nothing else."""
        return self.path / "services" / service


def find_nats_url(given: str | None = None) -> str:
    if url := given or os.environ.get("BIDPROOF_NATS_URL"):
        return url
    home = DeploymentDir.from_environment()
    if not home.nats_url_file.exists():
        raise SetupError(
            f"there is no market in {home.path}. Start one with `bidproof dev`, "
            "or set BIDPROOF_DIR or BIDPROOF_NATS_URL"
        )
    return home.nats_url_file.read_text().strip()


def find_tls(url: str) -> ssl.SSLContext | None:
    """Whom to trust at a `tls://` URL: BIDPROOF_NATS_CA and the folder's authority, or the system.

    Both, so that a setting meant for another market does not shut a machine out of its own.
    """
    if "tls://" not in url.lower():
        return None
    of_folder = _authority_of_folder(url)
    ca_file = os.environ.get("BIDPROOF_NATS_CA") or of_folder
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if of_folder:
            ca_file = of_folder
            context.load_verify_locations(ca_file)
        return context
    except OSError as error:
        raise SetupError(
            f"cannot read a certificate from {ca_file} ({error.strerror}). "
            "Set BIDPROOF_NATS_CA to a copy of the deployment's public/ca.pem"
        ) from None


def _authority_of_folder(url: str) -> Path | None:
    """A folder's authority vouches for that folder's servers alone."""
    home = DeploymentDir.from_environment()
    if not (home.ca_file.exists() and home.nats_url_file.exists()):
        return None
    return home.ca_file if home.nats_url_file.read_text().strip() == url else None


def find_credentials_file(given: str | Path | None = None) -> Path:
    path = given or os.environ.get("BIDPROOF_CREDS") or DeploymentDir.from_environment().admin_creds
    return Path(path)


def find_credentials(given: str | Path | None = None) -> Credentials:
    return Credentials.read(find_credentials_file(given))
