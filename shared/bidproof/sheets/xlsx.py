"""The sheets of an .xlsx file, as rows of text.

openpyxl's own reader keeps every shared text, every style and something of every row in memory.
"""

import posixpath
import re
import sqlite3
from collections.abc import Iterator
from datetime import datetime, time
from typing import NamedTuple

from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from bidproof.protocol.limits import MIB
from bidproof.sheets.archive import Archive, Element
from bidproof.sheets.cell_formats import BUILT_IN, CellFormat
from bidproof.sheets.rows import MAX_COLUMNS, MAX_ROW_CHARS, RowTooLarge

# Only what a writer has cause to escape: controls, `_` and surrogate pairs. Some libraries leave
# the likes of `banner_x1080_v2` as typed.
_ESCAPE = re.compile(
    r"_x(?i:00[01][0-9A-F]|005F|FFF[EF]|D[89AB][0-9A-F]{2}__(?-i:x)D[C-F][0-9A-F]{2})_"
)
_TRUE = ("1", "true")
_GENERAL = CellFormat()
_FRACTION = re.compile("[.eE]")
_MAX_FORMAT_CHARS = 255


class Sheet(NamedTuple):
    title: str
    part: str
    is_visible: bool


class StoredRow(NamedTuple):
    number: int
    # By place, from 0. A cell that only has a format is empty.
    cells: dict[int, str]
    is_hidden: bool
    # The first cell whose formula has no value, if there is one.
    uncalculated: str


class _Link(NamedTuple):
    kind: str
    part: str


class Workbook:
    """Cells refer to shared texts in any order, so those are kept in `scratch`."""

    def __init__(self, archive: Archive, scratch: sqlite3.Connection) -> None:
        self._archive = archive
        self._scratch = scratch
        main = _part_of_kind(self._links(""), "officeDocument", "xl/workbook.xml")
        if main not in archive.parts:
            raise ValueError("there is no workbook in it")
        links, listed = self._links(main), archive.listed(main, "workbook", "sheets")
        self.sheets = _sheets(listed, links)
        is_from_1904 = any(each.attributes.get("date1904") in _TRUE for each in listed)
        self._awaits_calculation = any(
            each.attributes.get("fullCalcOnLoad") in _TRUE for each in listed
        )
        self._epoch = MAC_EPOCH if is_from_1904 else WINDOWS_EPOCH
        self._formats = self._read_formats(_part_of_kind(links, "styles", "xl/styles.xml"))
        self._keep_texts(_part_of_kind(links, "sharedStrings", "xl/sharedStrings.xml"))

    def rows(self, sheet: Sheet) -> Iterator[StoredRow]:
        """Only those that the file stores, so a gap costs nothing."""
        last, place, chars, uncalculated = 0, -1, 0, ""
        cells: dict[int, str] = {}
        for (parent, name, attributes, _), content, is_formula in self._contents(sheet.part):
            if (parent, name) == ("row", "c"):
                reference = attributes.get("r", "")
                letters = reference.rstrip("0123456789")
                place = column_index_from_string(letters) - 1 if letters else place + 1
                cells[place] = self._as_text(content, attributes) if content else ""
                if is_formula and self._is_placeholder(content, attributes):
                    cells[place] = "="
                    uncalculated = uncalculated or reference or f"column {place + 1}"
                chars += len(cells[place])
                if chars > MAX_ROW_CHARS or place >= MAX_COLUMNS:
                    raise RowTooLarge(int(reference.removeprefix(letters) or last + 1))
            elif (parent, name) == ("sheetData", "row"):
                number = int(float(attributes.get("r", last + 1)))
                if number <= last:
                    raise ValueError(f"row {number} is out of order")
                yield StoredRow(number, cells, attributes.get("hidden") in _TRUE, uncalculated)
                last, place, chars, uncalculated, cells = number, -1, 0, "", {}

    def _is_placeholder(self, content: str, cell: dict[str, str]) -> bool:
        """Libraries save a formula with no value, or with 0 and a request to calculate it."""
        if self._awaits_calculation:
            return content in ("", "0")
        return not content and cell.get("t") not in ("str", "inlineStr")

    def _contents(self, part: str) -> Iterator[tuple[Element, str, bool]]:
        """Each cell, row and shared text, with its text or value, and whether it has a formula."""
        text, value, is_formula = "", "", False
        for element in self._archive.elements(part):
            if element.name in ("c", "row", "si"):
                yield element, text or value, is_formula
                text, value, is_formula = "", "", False
            elif element.name == "v":
                value = element.text
            elif element.name == "f":
                is_formula = True
            elif element.name == "t" and element.parent != "rPh":  # a guide to pronunciation
                text += element.text
                if len(text) > MAX_ROW_CHARS:
                    raise ValueError(f"{part} holds a text of over {MAX_ROW_CHARS // MIB} MiB")

    def _as_text(self, content: str, cell: dict[str, str]) -> str:
        match cell.get("t", "n"):
            case "n":
                return self._number(content, self._formats.get(int(cell.get("s") or 0), _GENERAL))
            case "s":
                return _unescaped(self._shared_text(int(content)))
            case "b":
                return "TRUE" if int(content) else "FALSE"
            case "d":
                return _moment(from_ISO8601(content))
            case _:
                return _unescaped(content)

    def _number(self, content: str, format: CellFormat) -> str:
        number = float(content) if _FRACTION.search(content) else int(content)
        if format.is_date:
            try:
                return _moment(from_excel(number, self._epoch, format.is_duration))
            except (OverflowError, ValueError):
                return "#VALUE!"
        if isinstance(number, int) or (number.is_integer() and abs(number) < 10**15):
            return format.whole_number(int(number))
        return f"{number:.15g}"  # a spreadsheet's precision; further digits are noise

    def _keep_texts(self, part: str) -> None:
        texts = (text for element, text, _ in self._contents(part) if element.name == "si")
        self._scratch.execute("CREATE TABLE texts (number INTEGER PRIMARY KEY, text)")
        self._scratch.executemany("INSERT INTO texts VALUES (?, ?)", enumerate(texts))

    def _shared_text(self, number: int) -> str:
        for (text,) in self._scratch.execute("SELECT text FROM texts WHERE number = ?", (number,)):
            return str(text)
        raise ValueError(f"the shared text {number} is missing")

    def _read_formats(self, part: str) -> dict[int, CellFormat]:
        """By the number of the style."""
        listed = self._archive.listed(part, "numFmts", "cellXfs")
        codes = BUILT_IN | {
            int(each.attributes["numFmtId"]): each.attributes["formatCode"][:_MAX_FORMAT_CHARS]
            for each in listed
            if each.name == "numFmt"
        }
        formats = {id: CellFormat(code) for id, code in codes.items()}
        ids = (int(each.attributes.get("numFmtId", 0)) for each in listed if each.name == "xf")
        return {style: formats[id] for style, id in enumerate(ids) if id in formats}

    def _links(self, part: str) -> dict[str, _Link]:
        """The parts that a part refers to, by id."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link["Id"]: _Link(
                posixpath.basename(link["Type"]),
                posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/"),
            )
            for _, _, link, _ in self._archive.listed(listing, "Relationships")
        }


def _part_of_kind(links: dict[str, _Link], kind: str, usual: str) -> str:
    return next((link.part for link in links.values() if link.kind == kind), usual)


def _sheets(listed: list[Element], links: dict[str, _Link]) -> list[Sheet]:
    by_part: dict[str, Sheet] = {}  # or one large part could be read under a thousand titles
    for sheet in (each.attributes for each in listed if each.name == "sheet"):
        link = links.get(next((sheet[key] for key in sheet if key.endswith(":id")), ""))
        if link and link.kind != "chartsheet":
            is_visible = sheet.get("state", "visible") == "visible"
            by_part.setdefault(link.part, Sheet(sheet["name"], link.part, is_visible))
    return list(by_part.values())


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return bytes.fromhex(escape[0].replace("_", "").replace("x", "")).decode("utf-16-be")

    return _ESCAPE.sub(character, text)


def _moment(moment: object) -> str:
    if isinstance(moment, datetime) and moment.time() == time():
        return moment.date().isoformat()
    return str(moment)
