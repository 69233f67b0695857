"""Reads JSON Lines and JSON arrays one value at a time, each with the line that it starts on."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from bidproof.errors import Invalid
from bidproof.protocol.limits import KIB, MAX_NESTING, MIB
from bidproof.sheets.rows import MAX_ROW_CHARS, BadLine, Row

_CHUNK_CHARS = 64 * KIB
_MAX_CHUNK_CHARS = MIB
# With its white space and escapes, which take no memory once it is parsed.
_MAX_SPELLED_CHARS = 32 * MIB
# A number cut off at `1e+` still parses, as 1, so a value counts only with this much after it.
_MARGIN_CHARS = 3
# What an error quotes, and more than any word or escape that the window's end may have cut.
_NEAR_CHARS = 30
_SPACE = re.compile(r"[ \t\n]*")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Invalid(f"the key {key!r} appears twice in one object")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def parse_json(text: str) -> Any:
    """One value, as typed into a cell or an option."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"not valid JSON: {error}") from None


def read_json_lines(text: TextIO, *, may_be_an_array: bool) -> Iterator[Row]:
    """Values that each start a line. One may go on over several, as `jq` prints them."""
    scanner = _Scanner(text)
    ended_on = 0
    while following := scanner.peek():
        if scanner.line == ended_on:
            raise BadLine(
                scanner.line,
                f"{following!r} follows the value. JSON Lines has one value a line, and no commas",
            )
        is_first = not ended_on
        row = scanner.row()
        ended_on = scanner.line
        if may_be_an_array and is_first and isinstance(row.value, list) and not scanner.peek():
            raise Invalid(
                "this is one JSON array. Pass --format json if each item is a task, "
                "or --format jsonl if the array is the input of a single task"
            )
        yield row


def read_json_array(text: TextIO) -> Iterator[Row]:
    scanner = _Scanner(text)
    if not scanner.take("["):
        raise BadLine(scanner.line, "a JSON array starts with '['; or pass --format jsonl")
    closed = scanner.take("]")
    while not closed:
        yield scanner.row()
        closed = scanner.take("]")
        if not closed and not scanner.take(","):
            raise BadLine(scanner.line, "not valid JSON: expected ',' or ']' after an item")
        if not closed and scanner.peek() == "]":
            raise BadLine(scanner.line, "not valid JSON: a comma follows the last item")
    if scanner.peek():
        raise BadLine(
            scanner.line, "more follows the array. If each line is a task, pass --format jsonl"
        )


class _Scanner:
    """A window that slides over the text. Streaming parsers know no line numbers."""

    def __init__(self, text: TextIO) -> None:
        self.line = 1
        self._text = text
        self._window = ""
        self._at = 0

    def peek(self) -> str:
        """Skip white space, and return the next character, or nothing at the end."""
        while True:
            space = _SPACE.match(self._window, self._at)
            assert space
            self._advance(space.end())
            if self._at < len(self._window) or not self._read_more():
                return self._window[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def row(self) -> Row:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                if self._may_be_cut_off(error) and self._read_more():
                    continue
                raise BadLine(self.line, self._explain(error)) from None
            except RecursionError:
                reason = f"nested too deeply; the limit is {MAX_NESTING} levels"
                raise BadLine(self.line, reason) from None
            except ValueError:
                raise BadLine(self.line, "holds an integer of more than 4300 digits") from None
            except Invalid as error:
                raise BadLine(self.line, error) from None
            if end + _MARGIN_CHARS <= len(self._window) or not self._read_more():
                row = Row(self.line, value)
                self._advance(end)
                return row

    def _advance(self, to: int) -> None:
        self.line += self._window.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """What is unread is nothing, or the start of one row."""
        unread = self._window[self._at :]
        spelling = sum(map(unread.count, " \t\n")) + 5 * unread.count("\\u")
        if len(unread) > _MAX_SPELLED_CHARS or len(unread) - spelling > MAX_ROW_CHARS:
            raise BadLine(
                self.line,
                f"this row passes the limit of {MAX_ROW_CHARS // MIB} MiB "
                f"({_MAX_SPELLED_CHARS // MIB} with white space), or a bracket is never closed",
            )
        if more := self._text.read(max(_CHUNK_CHARS, min(len(unread), _MAX_CHUNK_CHARS))):
            self._window, self._at = unread + more, 0
        return bool(more)

    def _may_be_cut_off(self, error: json.JSONDecodeError) -> bool:
        return error.msg.startswith("Unterminated") or error.pos + _NEAR_CHARS > len(self._window)

    def _explain(self, error: json.JSONDecodeError) -> str:
        reason = f"not valid JSON: {error.msg.removesuffix(' at')}"
        following = self._window[error.pos : error.pos + _NEAR_CHARS]
        if "\0" in following[:2]:
            return f"{reason}. If the file is UTF-16, pass --encoding utf-16-le"
        if not (near := following.strip().partition("\n")[0]):
            return f"{reason} at the end of the file"
        line = self.line + self._window.count("\n", self._at, error.pos)
        return f"{reason} at {near!r}" + (f" on line {line}" if line != self.line else "")
