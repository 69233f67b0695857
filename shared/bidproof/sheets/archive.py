"""Reads the XML parts of a zip archive in flat memory, and refuses what no workbook holds."""

import io
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, NoReturn
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from bidproof.errors import Invalid
from bidproof.protocol.limits import KIB, MIB
from bidproof.sheets.rows import MAX_ROW_CHARS

_CHUNK_BYTES = 64 * KIB
# A sheet unpacks to about 10 times its size, and a monotonous one to 50 times.
_MAX_RATIO = 200
_ANY_RATIO_UP_TO_BYTES = 64 * MIB
_MAX_DIRECTORY_BYTES = 4 * MIB
_MAX_DEPTH = 20
_MAX_NAMES_CHARS = 16 * KIB
# Of a list that is kept in memory. Excel itself stops at 65,490 styles.
_MAX_LISTED = 100_000
_MAX_LISTED_CHARS = 32 * MIB


class Element(NamedTuple):
    """Names have no prefix. `text` is what follows its last child, so all of it in a leaf."""

    parent: str
    name: str
    attributes: dict[str, str]
    text: str


class Archive:
    """What is damaged raises whatever zipfile or expat does."""

    def __init__(self, data: Any, max_unpacked_bytes: int) -> None:
        size = data.seek(0, io.SEEK_END)
        self._zip = ZipFile(_ShortReads(data))
        self.parts = set(self._zip.namelist())
        unpacked = sum(part.file_size for part in self._zip.infolist())
        limit = min(max_unpacked_bytes, max(_ANY_RATIO_UP_TO_BYTES, _MAX_RATIO * size))
        if unpacked > limit:
            raise Invalid(
                f"this workbook unpacks to {unpacked // MIB:,} MiB, and the limit for it is "
                f"{limit // MIB:,} MiB. Save the sheet as CSV"
            )

    def elements(self, part: str) -> Iterator[Element]:
        """Each element as it ends, so after its children. A part that is absent has none."""
        if part not in self.parts:
            return
        # zipfile unpacks the other methods with no bound.
        if self._zip.getinfo(part).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError(f"{part} is packed by an unknown method")
        with self._zip.open(part) as xml:
            yield from _Parser(part).read(xml)

    def listed(self, part: str, *parents: str) -> list[Element]:
        """The children of the elements with these names."""
        found: list[Element] = []
        chars = 0
        for element in self.elements(part):
            if element.parent in parents:
                found.append(element._replace(text=""))
                chars += len(repr(element.attributes))
                if len(found) > _MAX_LISTED or chars > _MAX_LISTED_CHARS:
                    raise Invalid(
                        f"{part} lists more than {_MAX_LISTED:,} items, or "
                        f"{_MAX_LISTED_CHARS // MIB} MiB of them. Save the sheet as CSV"
                    )
        return found


class _ShortReads(io.BufferedReader):
    """zipfile reads the whole list of parts at once, and keeps an object for each."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _MAX_DIRECTORY_BYTES:
            raise ValueError("it has too many parts")
        return super().read(size)


class _Parser:
    """ElementTree would keep a tree, and gather any text or tag however long."""

    def __init__(self, part: str) -> None:
        self._part = part
        self._open: list[tuple[str, dict[str, str]]] = [("", {})]
        self._text: list[str] = []
        self._ended: list[Element] = []

    def read(self, xml: IO[bytes]) -> Iterator[Element]:
        names: dict[str, str] = {}  # expat keeps each name that it has met
        parser = expat.ParserCreate(intern=names)
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text.append
        parser.StartDoctypeDeclHandler = lambda *_: self._refuse("declares entities of its own")
        since_an_end = 0
        while chunk := xml.read(_CHUNK_BYTES):
            parser.Parse(chunk)
            since_an_end = 0 if self._ended else since_an_end + len(chunk)
            if since_an_end > MAX_ROW_CHARS:
                self._refuse(f"holds a text or a tag of over {MAX_ROW_CHARS // MIB} MiB")
            if sum(map(len, names)) > _MAX_NAMES_CHARS:
                self._refuse("holds too many kinds of tags")
            yield from self._ended
            self._ended.clear()
        parser.Parse(b"", True)
        yield from self._ended

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) > _MAX_DEPTH:
            self._refuse("is nested too deeply")
        self._open.append((name.rpartition(":")[2], attributes))
        self._text.clear()

    def _end(self, _: str) -> None:
        name, attributes = self._open.pop()
        self._ended.append(Element(self._open[-1][0], name, attributes, "".join(self._text)))
        self._text.clear()

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"{self._part} {reason}")
