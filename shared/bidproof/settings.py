"""Where a program finds its market: arguments first, then the environment, then the folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from bidproof.errors import SetupError
from bidproof.identity import Credentials


@dataclass(frozen=True)
class Home:
    """The folder that holds a deployment's keys and configuration."""

    path: Path

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(Path(os.environ.get("BIDPROOF_DIR") or ".bidproof").absolute())

    @property
    def admin_creds(self) -> Path:
        return self.path / "admin.creds"

    @property
    def nats_url_file(self) -> Path:
        return self.path / "nats.url"

    def of_service(self, service: str) -> Path:
        """All that one service may read, so that a container can mount nothing else."""
        return self.path / "services" / service


def find_nats_url(given: str | None = None) -> str:
    if url := given or os.environ.get("BIDPROOF_NATS_URL"):
        return url
    home = Home.from_environment()
    if not home.nats_url_file.exists():
        raise SetupError(
            f"there is no market in {home.path}. Start one with `bidproof dev`, "
            "or set BIDPROOF_DIR or BIDPROOF_NATS_URL"
        )
    return home.nats_url_file.read_text().strip()


def find_credentials(given: str | Path | None = None) -> Credentials:
    path = given or os.environ.get("BIDPROOF_CREDS") or Home.from_environment().admin_creds
    return Credentials.read(Path(path))
