"""Who a caller is, and which tokens are good."""

import time

from bidproof.protocol.principals import Principal
from bidproof.protocol.tokens import ListTokens, TokenList, WhoAmI
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader, RowReader
from bidproof_ledger.state import LedgerState


async def whoami(reader: RowReader, request: Request[WhoAmI]) -> Principal:
    return request.sender


async def tokens(reader: Reader[LedgerState], request: Request[ListTokens]) -> TokenList:
    sender = request.sender
    live = (token for token in reader.state.tokens.values() if token.expires_at > time.time())
    return TokenList(
        tokens=[t for t in live if sender.role == "admin" or t.principal == sender.name]
    )
