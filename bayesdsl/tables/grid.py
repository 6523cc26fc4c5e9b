"""Finds the table in rows of text cells: its header, its width, and the rows that belong to it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesdsl.diagnostics import counted, listed, quoted
from bayesdsl.evaluator.columns import loosely
from bayesdsl.tables.table import Chunk, Table, column_keys

SAMPLE_ROWS = 200
"""The header is looked for in this many rows."""


class Row(NamedTuple):
    place: int
    cells: Sequence[str]
    problem: str | None = None


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def used_width(cells: Sequence[str]) -> int:
    """Without the empty cells at its end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


@dataclass(frozen=True)
class Layout:
    header: Row
    above: list[Row]
    width: int
    """Columns that have a name or a value."""
    padded_width: int
    """With the empty columns that follow those."""
    merit: tuple[float, ...]
    """To choose between ways of splitting the same text."""

    @property
    def headers(self) -> list[str]:
        names = [cell.strip() for cell in self.header.cells[: self.width]]
        return names + [""] * (self.width - len(names))

    def note_title(self, table: Table) -> None:
        if self.above:
            first = " ".join(filter(None, self.above[0].cells))
            table.notes.append(
                f"took {table.place(self.header.place)} as the header, and skipped "
                f"{counted(len(self.above), 'row')} above it: {quoted(first)}"
            )


def find_layout(sample: Iterable[Row], wanted: Collection[str]) -> Layout | None:
    """The header is the first row that names most of `wanted` and is as full as the table."""
    rows = [row for row in sample if not is_blank(row.cells)]
    if not rows:
        return None
    names = {loosely(name) for name in wanted} - {""}
    usual = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in rows]
    usually_filled = sorted(filled)[len(filled) // 2]

    def merit(at: int) -> tuple[int, bool]:
        cells = rows[at].cells
        # A header may lack the name of an index column, or a last separator.
        is_full = len(cells) >= usual - 1 and filled[at] >= max(usually_filled - 1, min(usual, 2))
        return len(names.intersection(map(loosely, cells))) if names else 0, is_full

    at = max(range(len(rows)), key=merit)
    header, body = rows[at], rows[at + 1 :]
    size = len(header.cells)
    agreeing = [row for row in body if len(row.cells) == size]
    width = max(used_width(row.cells) for row in (header, *agreeing))
    # A separator too many is harmless only if every row has it; else it may be a shifted row.
    spare = body and all(used_width(row.cells) <= width for row in body)
    padded_width = max(size, min(len(row.cells) for row in body)) if spare else size
    fitting = sum(width <= len(row.cells) <= padded_width for row in body)
    agreement = (fitting + 1) / (len(body) + 1) if size > 1 else 0
    return Layout(header, rows[:at], width, padded_width, (merit(at)[0], agreement, size))


class Gatherer:
    """Makes chunks of the rows below a header."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.schema = dict.fromkeys(column_keys(layout.width), pl.String)
        self._blank: list[int] = []

    def chunk(self, rows: Iterable[Row]) -> Chunk:
        width = self.layout.width
        kept: list[Sequence[str]] = []
        places: list[int] = []
        problems: dict[int, str] = {}
        for place, cells, problem in rows:
            # In a single column, "" is how programs write a missing value.
            if is_blank(cells) and not (cells == [""] and self.layout.padded_width == 1):
                if len(cells) >= width or width == 1:
                    self._blank.append(place)
                continue
            if problem or len(cells) != width:
                if problem := problem or self._ragged(cells):
                    problems[len(kept)] = problem
                cells = [*cells[:width], *[""] * (width - len(cells))]
            kept.append(cells)
            places.append(place)
        columns = list(zip(*kept, strict=True)) or [()] * width
        frame = pl.DataFrame(dict(zip(self.schema, columns, strict=True)), self.schema)
        return Chunk(empty_as_null(frame), np.array(places, np.intp), problems)

    def _ragged(self, cells: Sequence[str]) -> str | None:
        width = self.layout.width
        if used_width(cells) <= width <= len(cells) <= self.layout.padded_width:
            return None
        has = f"this row has {counted(len(cells), 'cell')}, but the header has {width}"
        if len(cells) < width:
            lacking = listed(map(quoted, self.layout.headers[len(cells) :]), most=3)
            return f"{has}: it begins {quoted(cells[0])} and has none for {lacking}"
        extra = listed(map(quoted, cells[width:]))
        return (
            f"{has}, which leaves {extra} over; a cell that holds the separator "
            "(as a decimal comma or a thousands mark may) needs quotes"
        )

    def note_blanks(self, table: Table) -> None:
        """Only those that could also be read as a row in which nothing was observed."""
        if self._blank:
            table.notes.append(
                f"skipped {counted(len(self._blank), 'blank row')}, the first at "
                f"{table.place(self._blank[0])}; write NA in a row that should count"
            )


def empty_as_null(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(pl.when(pl.all() != "").then(pl.all()))
