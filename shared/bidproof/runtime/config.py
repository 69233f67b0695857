"""What a service is told when it starts."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError

from bidproof.errors import SetupError, from_validation
from bidproof.protocol.base import Message

SERVICES = ("ledger", "auctioneer", "verifier", "decisions")


class Tuning(Message):
    """Each field is read from the environment, as in `BIDPROOF_LEASE_SECONDS`."""

    heartbeat_seconds: float = Field(2, gt=0)
    lease_seconds: float = Field(10, gt=0)
    bid_window_seconds: float = Field(2, gt=0)
    # The pause before the second round; it doubles with each later one.
    backoff_seconds: float = Field(0.5, ge=0)
    # How many like tasks are in the market at once. The rest wait in the ledger's backlog.
    lane_window: int = Field(2000, ge=1)

    # What one principal may use. A request counts once, and once more per 4 KiB of a command.
    requests_per_second: float = Field(5000, gt=0)
    max_open_tasks: int = Field(2_000_000, ge=1)
    max_stored_bytes: int = Field(100 * 2**30, ge=1)

    @classmethod
    def from_environment(cls) -> Self:
        given = {name: os.environ.get(f"BIDPROOF_{name.upper()}") for name in cls.model_fields}
        try:
            tuning = cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            raise SetupError(f"a BIDPROOF_ setting is wrong: {from_validation(error)}") from None
        if tuning.lease_seconds < 3 * tuning.heartbeat_seconds:
            raise SetupError("BIDPROOF_LEASE_SECONDS must be at least three heartbeats")
        return tuning


@dataclass(frozen=True)
class ServiceFolder:
    """The secrets of one service."""

    path: Path

    @property
    def creds(self) -> Path:
        return self.path / "nats.creds"

    @property
    def database_url(self) -> Path:
        return self.path / "database.url"

    @property
    def account_seed(self) -> Path:
        """The ledger's alone: the key that signs principals' credentials."""
        return self.path / "account.seed"

    @property
    def operator_seed(self) -> Path:
        """The ledger's alone: the key that signs the account's list of revocations."""
        return self.path / "operator.seed"

    @property
    def system_creds(self) -> Path:
        """The ledger's alone: what lets it hand that list to nats-server."""
        return self.path / "system.creds"

    @property
    def last_checkpoint(self) -> Path:
        """The ledger's alone: kept outside the database, so that it can notice a restore."""
        return self.path / "last.checkpoint"

    @property
    def revoked(self) -> Path:
        """The ledger's alone: kept outside the database, so that no restore undoes them."""
        return self.path / "revoked.json"

    @property
    def log_seed(self) -> Path:
        """The ledger's alone: the key that signs checkpoints."""
        return self.path / "log.seed"

    @property
    def first_admin(self) -> Path:
        """The ledger's alone: the `Principal`, as JSON, that an empty registry starts with."""
        return self.path / "admin.json"


@dataclass(frozen=True)
class Config:
    nats_url: str
    database_url: str
    folder: ServiceFolder
    tuning: Tuning
