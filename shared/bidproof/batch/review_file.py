"""The file of a review sheet. Rewriting it keeps all that a person has typed there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bidproof.batch.review_cells import Filled
from bidproof.errors import Invalid
from bidproof.sheets.formats import open_rows
from bidproof.sheets.results import check_destination, open_results
from bidproof.sheets.rows import Hints, WrongEncoding


class ReviewFile:
    def __init__(self, path: str, separator: str = ",") -> None:
        self.path = path
        self._separator = separator

    def check(self, tasks: str | None = None, out: str | None = None) -> None:
        """Refuse now a name that could not be written, or that is another file's."""
        if Path(self.path).suffix.lower() not in (".csv", ".tsv"):
            raise Invalid(f"--review-sheet {self.path}: the name must end in .csv or .tsv")
        if out and Path(out).resolve() == Path(self.path).resolve():
            raise Invalid(f"--review-sheet {self.path} is also --out; choose another name")
        check_destination(self.path, tasks or "", "--review-sheet")
        next(self.rows(), None)

    def rows(self) -> Iterator[tuple[int, Any, Filled]]:
        if not Path(self.path).exists():
            return
        try:
            with open_rows(self.path, Hints()) as contents:
                self._separator = contents.separator
                for line, row in contents.rows:
                    yield line, row, Filled.of(row)
        except Invalid as error:
            fault = "save it as CSV in UTF-8" if isinstance(error, WrongEncoding) else error
            raise Invalid(f"{self.path}: {fault}") from None

    @contextmanager
    def listing(self) -> Iterator[Callable[[str, dict[str, Any]], None]]:
        """Gives a function that lists a row by its key. A blank row that is not listed goes."""
        present = {filled.key for _, _, filled in self.rows()}
        listed: set[str] = set()
        with open_results(self.path, self._separator) as write:

            def list_row(key: str, row: dict[str, Any]) -> None:
                if key not in present and key not in listed:
                    write({"input": row})
                listed.add(key)

            yield list_row
            for _, row, filled in self.rows():
                if filled.key in listed or not filled.is_blank:
                    write({"input": row})
