"""Who a caller is, and which tokens are good."""

import time

from bidproof.principals import Principal
from bidproof.runtime.definition import Reader
from bidproof.runtime.rules import Request
from bidproof.tokens import ListTokens, TokenList, WhoAmI
from bidproof_ledger.rules.book import Book


async def whoami(reader: Reader[Book], request: Request[WhoAmI]) -> Principal:
    return request.sender


async def tokens(reader: Reader[Book], request: Request[ListTokens]) -> TokenList:
    sender = request.sender
    live = (token for token in reader.state.tokens.values() if token.expires_at > time.time())
    return TokenList(
        tokens=[t for t in live if sender.role == "admin" or t.principal == sender.name]
    )
