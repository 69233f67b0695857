"""Lays out a table as lines of text."""

from collections.abc import Sequence

from bidproof.common.text import printable


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """The lines of a table. Nothing is cut or wrapped, so ids can be copied and searched for."""
    from rich.cells import cell_len  # an agent draws no table, and may not have rich

    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
