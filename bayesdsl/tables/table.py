"""An open table, whatever its format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from bayesdsl.arrays import Indices, Mask
from bayesdsl.diagnostics import listed, quoted, suggestion
from bayesdsl.evaluator.columns import loosely
from bayesdsl.syntax.scanner import normal_text
from bayesdsl.tables.options import ReadOptions, TableError


@dataclass
class Chunk:
    """Consecutive rows."""

    cells: pl.DataFrame
    """As they came, under `column_keys`: headers may be empty or repeated."""
    places: Indices
    """Each row's line, or its row number where a format has no lines."""
    problems: dict[int, str] = field(default_factory=dict)
    """Why a row could not be split into cells, by its index in the chunk."""
    done: float = 0.0
    """The share of the table read so far; 0 where its size is unknown."""
    verbatim: pl.Series | None = None
    """Each row's own text, for writing it to the format that it came from."""

    def __len__(self) -> int:
        return len(self.places)

    def split(self, most: int) -> Iterator["Chunk"]:
        for start in range(0, max(len(self), 1), most):
            rows = slice(start, start + most)
            problems = {
                r - start: why for r, why in self.problems.items() if start <= r < rows.stop
            }
            verbatim = None if self.verbatim is None else self.verbatim[rows]
            yield Chunk(self.cells[rows], self.places[rows], problems, self.done, verbatim)


@dataclass
class Table:
    name: str
    format: str
    headers: list[str]
    chunks: Iterator[Chunk]
    """At least one, which may have no rows."""
    options: ReadOptions
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    """What was passed over in reading. Complete only once every chunk has been read."""

    def place(self, number: int) -> str:
        return f"{'line' if self.format in ('csv', 'jsonl') else 'row'} {number}"

    def error(self, message: str, number: int | None = None) -> TableError:
        where = self.name if number is None else f"{self.name}, {self.place(number)}"
        return TableError(f"{where}: {message}")

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for index, header in enumerate(self.headers):
            columns.setdefault(loosely(header), []).append(index)
        return columns

    def find(self, header: str) -> int:
        """The column that a user means: exactly, else ignoring case and spacing."""
        alike = self._alike.get(loosely(header), [])
        found = [i for i in alike if normal_text(self.headers[i]) == normal_text(header)] or alike
        if not found:
            hint = suggestion(header, self.headers, "columns")
            raise self.error(f"there is no column {quoted(header)}; {hint}")
        if len(found) > 1:
            numbers = listed(index + 1 for index in found)
            raise self.error(f"{quoted(header)} names columns {numbers}; rename all but one")
        return found[0]


class BadRows:
    """Stops at a table's first bad row or, with `keep_going`, counts them."""

    def __init__(self, table: Table, keep_going: bool) -> None:
        self.table, self.keep_going = table, keep_going
        self.count = 0
        self.first: str | None = None

    def add(self, places: Indices, problems: Mapping[int, str]) -> None:
        if problems and not self.first:
            row = min(problems)
            error = self.table.error(problems[row], int(places[row]))
            if not self.keep_going:
                raise error
            self.first = str(error)
        self.count += len(problems)

    def nothing_left(self, purpose: str) -> TableError:
        message = f"there is no row with a state to {purpose}"
        return self.table.error(f"{message}; {self.first}" if self.first else message)


def all_but(rows: Iterable[int], size: int) -> Mask:
    kept = np.ones(size, bool)
    kept[list(rows)] = False
    return kept


def column_keys(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def keyed(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(index)) for index, column in enumerate(columns)])
