"""What a standby asks of the active ledger, which alone has the memory to answer."""

from bidproof.protocol.base import Message
from bidproof.protocol.principals import Principal
from bidproof.runtime.core.messages import Internal


class WhyTheyWait(Internal, frozen=True):
    """Both are by the task's number: its status if it is in the market, and else its lane."""

    in_market: dict[int, str]
    in_backlog: dict[int, str]


class WhichAreStuck(Internal, frozen=True):
    sender: Principal
    ids: list[str]


class Stuck(Message):
    reasons: dict[str, str]


class SignHead(Internal, frozen=True):
    """It names no head: the active ledger signs only one that it has read itself."""

    with_principals: bool = False


class Signed(Message):
    size: int
    note: str
    principals: list[Principal]
