"""Lays results out as a pandas or Polars frame, with the columns that a CSV file would have."""

import json
from collections.abc import Collection, Sequence
from importlib import import_module
from typing import Any

from bidproof.errors import SetupError
from bidproof.sheets.plain import column_names, is_from
from bidproof.sheets.result_columns import ResultColumns

_INT64 = range(-(2**63), 2**63)
# So that these keep their types even where no row has a value.
_OUTCOME_KINDS: dict[str | None, type] = {"confidence": float, "flagged": bool, "auditing": bool}

Cells = dict[str, list[Any]]


def snapshot(rows: Any) -> Any:
    """A frame as it is now, since its owner may go on to change it. None for other rows."""
    if is_from(rows, "pandas", "Series") or is_from(rows, "polars", "Series"):
        rows = rows.to_frame("input") if rows.name in (None, "") else rows.to_frame()
    if is_from(rows, "pandas", "DataFrame"):
        return rows.copy()
    return rows.clone() if is_from(rows, "polars", "DataFrame") else None


class ResultFrames:
    """`positions` are those of the results' rows in `source`, the `snapshot` of the input."""

    def __init__(
        self,
        results: Sequence[dict[str, Any]],
        output_keys: Collection[str],
        source: Any,
        positions: list[int],
    ) -> None:
        self._results = results
        self._output_keys = output_keys
        self._source = source
        self._positions = positions

    def to_pandas(self) -> Any:
        pandas = _library("pandas")
        if not is_from(self._source, "pandas", "DataFrame"):
            return _pandas_frame(pandas, *self._cells())
        given = self._source.iloc[self._positions]
        taken = [*column_names(given.columns), *filter(None, given.index.names)]
        added = _pandas_frame(pandas, *self._cells(beside=list(map(str, taken))))
        # By position, since an index may repeat a label.
        return pandas.concat([given.reset_index(drop=True), added], axis=1).set_axis(given.index)

    def to_polars(self) -> Any:
        polars = _library("polars")
        if not is_from(self._source, "polars", "DataFrame"):
            return _polars_frame(polars, *self._cells())
        given = self._source[self._positions]
        return given.hstack(_polars_frame(polars, *self._cells(beside=given.columns)))

    def _cells(self, beside: Sequence[str] = ()) -> tuple[Cells, dict[str, type]]:
        """By column, the values, and the types known in advance. `beside` replace the input's."""
        layout = ResultColumns(beside)
        shape = {"input": None} if beside else {}
        # Outputs have their columns even if no row is accepted.
        layout.add(self._results[0] | shape | {"output": dict.fromkeys(self._output_keys)})
        rows = [layout.add(result | shape) for result in self._results]
        columns = {n: c for n, c in layout.by_name().items() if not (beside and c.part == "input")}
        kinds = {
            name: _OUTCOME_KINDS[key]
            for name, (part, key) in columns.items()
            if part == "task" and key in _OUTCOME_KINDS
        }
        return {name: list(map(column.cell, rows)) for name, column in columns.items()}, kinds


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise SetupError(f"to_{name}() needs {name}: pip install {name}") from None


def _pandas_frame(pandas: Any, cells: Cells, kinds: dict[str, type]) -> Any:
    def series(name: str, values: list[Any]) -> Any:
        kind = kinds.get(name) or _kind_of(values)
        # With a gap among them, pandas would turn whole numbers into floats.
        nullable = {int: "Int64", bool: "boolean"} if None in values else {}
        dtypes: dict[Any, Any] = {None: object, float: float, **nullable}
        return pandas.Series(values, dtype=dtypes.get(kind))

    return pandas.DataFrame({name: series(name, values) for name, values in cells.items()})


def _polars_frame(polars: Any, cells: Cells, kinds: dict[str, type]) -> Any:
    dtypes = {str: polars.String, int: polars.Int64, float: polars.Float64, bool: polars.Boolean}

    def series(name: str, values: list[Any]) -> Any:
        if kind := kinds.get(name) or _kind_of(values):
            return polars.Series(name, values, dtypes[kind], strict=False)
        if all(isinstance(value, list | None) for value in values):
            items = [item for value in values for item in value or ()]
            if kind := _kind_of(items):
                return polars.Series(name, values, polars.List(dtypes[kind]), strict=False)
        # Polars would force values of differing shapes into one, and lose parts of them.
        return polars.Series(name, list(map(_as_text, values)), polars.String)

    return polars.DataFrame([series(name, values) for name, values in cells.items()])


def _kind_of(values: list[Any]) -> type | None:
    """The one simple type that holds them all, if there is one."""
    kinds = {type(value) for value in values if value is not None} or {str}
    if int in kinds and any(type(value) is int and value not in _INT64 for value in values):
        return None
    if kinds == {int, float}:
        return float
    return kinds.pop() if len(kinds) == 1 and kinds <= {str, int, float, bool} else None


def _as_text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
