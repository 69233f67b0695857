"""Opens a file of tasks with the reader for its format."""

import codecs
import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from bidproof.errors import Invalid
from bidproof.protocol.limits import MIB
from bidproof.sheets.delimited import read_delimited
from bidproof.sheets.folder import read_folder
from bidproof.sheets.json_rows import read_json_array, read_json_lines
from bidproof.sheets.rows import Contents, Hints, WrongEncoding
from bidproof.sheets.scratch import scratch_file, writing_scratch_files

STDIN = "-"
FORMATS = ("csv", "jsonl", "json", "xlsx", "parquet")
_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_MAX_UNPACKED_BYTES = 4096 * MIB


@contextmanager
def open_rows(
    file: str, hints: Hints, max_unpacked_bytes: int = _MAX_UNPACKED_BYTES
) -> Iterator[Contents]:
    """Read a file, a folder or standard input, one row at a time."""
    if is_folder(file):
        yield read_folder(Path(file))
        return
    suffix = Path(file).suffix.lower()
    if suffix in _OTHER_SPREADSHEETS and not hints.format:
        raise Invalid(f"{suffix} files cannot be read; save it as .xlsx or CSV")
    format = hints.format or _FORMAT_BY_SUFFIX.get(suffix)
    with ExitStack() as stack:
        data = _open_seekable(file, stack)
        if format == "xlsx":
            from bidproof.sheets.workbook import open_workbook  # openpyxl is slow to import

            yield stack.enter_context(open_workbook(data, hints, max_unpacked_bytes))
            return
        if format == "parquet":
            from bidproof.sheets.parquet import read_parquet  # pyarrow may be absent

            yield read_parquet(data, max_unpacked_bytes)
            return
        try:
            text = io.TextIOWrapper(data, _codec(hints.encoding))
        except LookupError:
            raise Invalid(f"--encoding {hints.encoding} is not a known encoding") from None
        try:
            match format or _format_by_opening(text, suffix):
                case "csv":
                    text.reconfigure(newline="")  # a line break in a cell stays as typed
                    yield read_delimited(text, hints, "\t" if suffix == ".tsv" else ",")
                case "json":
                    yield Contents(read_json_array(text))
                case _:
                    yield Contents(read_json_lines(text, may_be_an_array=not hints.format))
        except UnicodeError:
            raise WrongEncoding(
                f"this is not {hints.encoding or 'UTF-8'} text. Name its encoding, such as "
                "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)"
            ) from None


def is_folder(file: str) -> bool:
    # Unlike `Path`, this neither raises nor takes an empty name for the current folder.
    return file != STDIN and os.path.isdir(file)  # noqa: PTH112


def _open_seekable(file: str, stack: ExitStack) -> BinaryIO:
    """Readers look ahead and start over, so a pipe is first copied to disk."""
    try:
        data = sys.stdin.buffer if file == STDIN else stack.enter_context(Path(file).open("rb"))  # noqa: SIM115
        if file != STDIN and data.seekable():
            return data
    except OSError as error:
        raise Invalid(f"cannot be read: {error.strerror}") from None
    copy = stack.enter_context(scratch_file())
    with writing_scratch_files():
        shutil.copyfileobj(data, copy)
        copy.seek(0)
    return copy


def _codec(encoding: str | None) -> str:
    name = codecs.lookup(encoding or "utf-8").name
    return "utf-8-sig" if name == "utf-8" else name


def _format_by_opening(text: TextIO, suffix: str) -> str:
    opening = text.read(4096).lstrip()[:1]
    text.seek(0)
    if opening == "[":
        return "json"
    return "jsonl" if opening == "{" or suffix == ".json" else "csv"
