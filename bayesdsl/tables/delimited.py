"""CSV and its kin.

polars splits a block only if it is plainly regular, because it pads short rows and cannot tell a
row's line. Any other block goes row by row through the csv module.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesdsl.tables.grid import SAMPLE_ROWS, Gatherer, Layout, Row, empty_as_null, find_layout
from bayesdsl.tables.options import ReadOptions, TableError
from bayesdsl.tables.table import Chunk, Table, column_keys
from bayesdsl.tables.text import LONGEST_LINE, Text, split_lines

# The first wins a tie, so that "1,5" in a table of one column stays one cell.
_SEPARATORS = "\t,;|"
_SAMPLE_SIZE = 1 << 16
_ONLY_SPACE = r"^[\s\x1c-\x1f]*$"  # All that str.strip takes for space.
_BAD_QUOTES = 'a quote is out of place; within a quoted cell, write "" for a quote'


class Dialect(NamedTuple):
    separator: str
    is_spaced: bool
    """Whether a space follows each separator, and so is no part of a cell."""


def read_delimited(text: Text, wanted: Collection[str], options: ReadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    head = list(_head(text))
    found = []
    for separator in _SEPARATORS:
        rows = _rows(head, (), Dialect(separator, True), 0, _Tally())
        if layout := find_layout(rows, wanted):
            found.append((layout, separator))
    if len(found) < len(_SEPARATORS):
        raise TableError(f"{text.name}: the file is empty; a table needs a header with its columns")
    layout, separator = max(found, key=lambda pair: pair[0].merit)
    header_line = head[layout.header.place - 1].rstrip().rstrip(separator)
    is_spaced = 0 < header_line.count(separator) == header_line.count(f"{separator} ")
    table = Table(text.name, "csv", layout.headers, iter(()), options, separator)
    if layout.header.problem:
        raise table.error(layout.header.problem, layout.header.place)
    layout.note_title(table)
    header_end = layout.header.place + sum(map(_line_breaks, layout.header.cells))
    first_block = "".join([*head[header_end:], next(text.blocks(), "")])
    text.lines_read = header_end
    table.chunks = _chunks(table, text, first_block, layout, Dialect(separator, is_spaced))
    return table


def _head(text: Text) -> Iterator[str]:
    """Enough lines to find the header in."""
    size = 0
    for line in islice(text.lines(), SAMPLE_ROWS):
        text.lines_read += 1
        yield line
        if (size := size + len(line)) > _SAMPLE_SIZE and text.lines_read >= 20:
            return


def _line_breaks(cell: str) -> int:
    return cell.count("\n") + cell.count("\r") - cell.count("\r\n")


@dataclass
class _Tally:
    """What splitting finds besides the rows."""

    lines: int = 0
    runaway: Row | None = None
    """A row whose quote is not closed, so that the rows after it cannot be told apart."""
    swallowing: int | None = None
    """The first line of a row whose quoted cell holds what look like other rows."""


def _rows(
    lines: list[str], more: Iterable[str], dialect: Dialect, before: int, tally: _Tally
) -> Iterator[Row]:
    """The rows that begin in `lines`. The last may run on into `more`."""
    separator = dialect.separator
    reader = csv.reader(
        chain(lines, more), delimiter=separator, skipinitialspace=dialect.is_spaced, strict=True
    )
    while (start := reader.line_num) < len(lines):
        try:
            row = Row(before + start + 1, next(reader))
        except csv.Error:
            problem = _BAD_QUOTES
            if reader.line_num > start + 1:
                problem = (
                    "a quote opens here and is not closed where a cell ends, "
                    f"so that this row runs on to line {before + reader.line_num}"
                )
            row = Row(before + start + 1, lines[start].rstrip("\r\n").split(separator), problem)
            if reader.line_num > start + 1:
                tally.runaway = tally.runaway or row
        if reader.line_num > start + 1 and not row.problem and tally.swallowing is None:
            inside = sum(cell.count(separator) for cell in row.cells if _line_breaks(cell))
            if inside >= max(len(row.cells) - 1, 1) * (reader.line_num - start - 1):
                tally.swallowing = row.place
        tally.lines = reader.line_num
        yield row


def _chunks(
    table: Table, text: Text, first_block: str, layout: Layout, dialect: Dialect
) -> Iterator[Chunk]:
    gatherer, tally = Gatherer(layout), _Tally()
    for block in chain([first_block], text.blocks()):
        cells = _split_regular(block, layout, dialect)
        if cells is None:
            lines, tally.lines = split_lines(block).readlines(), 0
            chunk = gatherer.chunk(_rows(lines, text.lines(), dialect, text.lines_read, tally))
            text.lines_read += tally.lines
            if tally.runaway:
                raise table.error(str(tally.runaway.problem), tally.runaway.place)
        else:
            chunk = Chunk(cells, text.lines_read + 1 + np.arange(len(cells)))
            text.lines_read += len(cells)
        chunk.done = text.done
        yield chunk
    gatherer.note_blanks(table)
    if tally.swallowing:
        table.notes.append(
            f"a quoted cell that opens on line {tally.swallowing} holds lines that look like rows; "
            "if they are, remove the quote"
        )


def _split_regular(block: str, layout: Layout, dialect: Dialect) -> pl.DataFrame | None:
    """The cells, if every line is one full row that is not blank."""
    separator, width = dialect.separator, layout.padded_width
    if "\r" in block:
        block = block.replace("\r\n", "\n").replace("\r", "\n")
    block += "" if block.endswith("\n") else "\n"
    is_quoted = '"' in block
    bare = _without_quoted_cells(block, separator) if is_quoted else block
    if bare is None or block.startswith(("\ufeff", "\n")):
        return None
    encoded = block.encode()
    schema = dict.fromkeys(column_keys(width), pl.String)
    try:
        cells = pl.read_csv(encoded, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    # polars refuses a long row, so if the total is right there is no short one either.
    characters = np.frombuffer(bare.encode() if is_quoted else encoded, np.uint8)
    if np.count_nonzero(characters == ord(separator)) != len(cells) * (width - 1):
        return None
    if dialect.is_spaced:
        if is_quoted:
            return None
        cells = cells.select(pl.all().str.strip_chars_start(" "))
    if is_quoted or dialect.is_spaced:
        cells = empty_as_null(cells)
    if any(column.null_count() < len(cells) for column in cells.get_columns()[layout.width :]):
        return None
    return None if _has_blank_row(cells) else cells[:, : layout.width]


def _without_quoted_cells(block: str, separator: str) -> str | None:
    """None unless every quote belongs to a quoted cell on one line."""
    mark = re.escape(separator) if separator != "\t" else r"\t"
    cell = rf'(?:(?:"[^"\n]*")+|[^"\n{mark}]*)'
    whole = pl.Series([block])
    if not whole.str.contains(rf"\A(?:{cell}[\n{mark}])*\z").item():
        return None
    return str(whole.str.replace_all('"[^"]*"', "").item())


def _has_blank_row(cells: pl.DataFrame) -> bool:
    blank = np.arange(len(cells))
    for column in cells.iter_columns():
        empty = column.gather(blank).str.contains(_ONLY_SPACE).fill_null(True)
        if not len(blank := blank[empty.to_numpy()]):
            return False
    return True
