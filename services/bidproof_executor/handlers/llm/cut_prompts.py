"""Notices that a server has dropped a part of a prompt, which only its count of tokens shows.

A low count alone proves nothing: tokenizers differ, and some servers leave out what they had
cached. So a doubt is settled by sending the prompt again with a few more words. A count that does
not change is the size of the server's context, and not of the prompt.
"""

import re
from typing import Literal

from bidproof_executor.handlers.llm.content import media_in, text_in
from bidproof_executor.handlers.llm.prompts import Messages

PADDING = "(This is the end of the message.)"

# Tokenizers split text into such pieces first, and each piece takes a token or more.
_PIECE = re.compile(r"[^\w\n]?[^\W\d_]{1,20}|\d{1,3}|[^\w\s]+")
_SMALLEST_CONTEXT = 1000
# A server cuts to its context, or to half of it, give or take the tokens that it always keeps.
_KEPT_TOKENS = 4


class CutPrompts:
    def __init__(self) -> None:
        self._proven: set[int] = set()
        self._counts_low = False

    def judge(
        self, messages: Messages, counted: int | None, doubted: int | None
    ) -> Literal["whole", "cut", "doubtful"]:
        """`doubted` is the count of the same prompt without `PADDING`, if that was doubtful."""
        if counted is None or counted < _SMALLEST_CONTEXT:
            self._counts_low |= doubted is not None  # it leaves out what it has cached
            return "whole"
        if counted == doubted:
            self._proven.add(counted)
            return "cut"
        text = "\n".join(text_in(message["content"]) for message in messages)
        is_low = counted < sum(1 for _ in _PIECE.finditer(text))
        is_round = counted in self._proven or _is_round(counted)
        if is_low and is_round and not self._counts_low:
            return "cut"
        if doubted is not None:
            self._counts_low |= is_low
            # The padding itself may have made it too long.
            return "cut" if is_round and counted < doubted else "whole"
        has_media = any(media_in(message["content"]) for message in messages)
        could_be_longer = has_media or len(text.encode()) > counted
        is_doubtful = (is_round and could_be_longer) or (is_low and not self._counts_low)
        return "doubtful" if is_doubtful else "whole"


def _is_round(tokens: int) -> bool:
    power_of_two = 1 << (tokens + 1).bit_length() - 1
    return tokens - power_of_two <= _KEPT_TOKENS
