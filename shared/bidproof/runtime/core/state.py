"""What every service knows."""

from dataclasses import dataclass
from typing import Any

from bidproof.protocol.principals import Principal
from bidproof.protocol.tokens import Token
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.links import Links
from bidproof.runtime.core.tables import Journal, Table


@dataclass
class SetAside:
    id: str
    at: float
    source: str
    body: bytes
    signature: str
    reason: str


class State:
    """A service's working memory. Its tables and journals are what survives a restart."""

    def __init__(self, tuning: Tuning, deployment: str) -> None:
        self.tuning = tuning
        self.deployment = deployment
        self.principals: Table[str, Principal] = Table("principals", Principal, "name")
        self.tokens: Table[str, Token] = Table("tokens", Token, "digest")
        self.links = Links()
        self.set_aside: Table[str, SetAside] = Table("set_aside", SetAside, "id", resident=False)

    def stores(self) -> list[Table[Any, Any] | Journal[Any]]:
        """The tables and journals among its attributes, and among theirs."""
        parts = list(vars(self).values())
        parts += [inner for part in parts for inner in getattr(part, "__dict__", {}).values()]
        return list({id(p): p for p in parts if isinstance(p, Table | Journal)}.values())

    def restore(self) -> None:
        """Rebuild what follows from the resident tables, once they are read."""

    def note_set_aside(self, sender: str) -> None:
        """This principal's command made a rule fail, for which the tables were read anew."""

    def trim(self) -> None:
        """Let go of rows that are committed and not needed soon."""

    def backlog_size(self) -> int:
        """How much work it has in hand. With none, its pulse slows down."""
        return 0

    def has_background_work(self, now: float) -> bool:
        """Whether a step would get something done even with no message."""
        return False
