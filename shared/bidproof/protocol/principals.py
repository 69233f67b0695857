"""Who takes part in the market."""

from typing import Literal

from pydantic import Field

from bidproof.protocol.base import Capability, Message, Name, Score

Role = Literal["agent", "requester", "arbiter", "admin"]


class Registration(Message):
    name: Name
    role: Role
    owner: Name
    public_key: str = Field(pattern=r"^U[A-Z2-7]{55}$")
    capabilities: dict[Capability, Score] = Field(default_factory=dict, max_length=1000)
    family: Name | None = None
    pools: list[Name] = Field(default_factory=list, max_length=100)


class Principal(Registration):
    # It stays in the registry, so that its name is never reused and its receipts still check.
    revoked: bool = False
