"""Keeps a key out of whatever a server says."""

import re

_HIDDEN = "[key]"
_WORD = re.compile(r"[\w*…+/=-]+(?:\.+[\w*…+/=-]+)*")
_MASK = re.compile(r"\*{2}|\.{3}|…|[xX]{4}")
_TELLING_CHARS = 6
_SHOWN_CHARS = 4
# A shorter one, such as "not-needed", is no secret, and may be part of an honest answer.
_SECRET_CHARS = 16


def without_key(text: str, key: str | None) -> str:
    return text.replace(key, _HIDDEN) if key and len(key) >= _SECRET_CHARS else text


def without_pieces_of_key(words: str, key: str | None) -> str:
    """For an error. Servers quote both ends of a key that they refuse."""
    if not key:
        return words
    pieces = {key[at : at + _TELLING_CHARS] for at in range(len(key) - _TELLING_CHARS + 1)}
    start, end = key[:_SHOWN_CHARS], key[-_SHOWN_CHARS:]

    def hide(match: re.Match[str]) -> str:
        word = match[0]
        is_masked = _MASK.search(word) and (word.startswith(start) or word.endswith(end))
        is_piece = word in (key, end) or any(piece in word for piece in pieces)
        return _HIDDEN if is_masked or is_piece else word

    return _WORD.sub(hide, words.replace(key, _HIDDEN) if pieces else words)
