"""Spreadsheets. A sheet has at most about a million rows, and is loaded whole."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import islice

import fastexcel
import polars as pl

from bayesdsl.diagnostics import listed, quoted, suggestion
from bayesdsl.tables.grid import SAMPLE_ROWS, Gatherer, Layout, Row, find_layout
from bayesdsl.tables.options import ReadOptions, TableError
from bayesdsl.tables.table import Chunk, Table

_CHUNK_ROWS = 20_000
_ERROR_CELL = re.compile(rb"""(<(?:\w+:)?c\b[^<>]* t=)["']e["']""")
_DAMAGED = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_workbook(
    name: str, content: bytes, wanted: Collection[str], options: ReadOptions
) -> Table:
    try:
        book = fastexcel.read_excel(_with_errors_as_text(content))
        if options.sheet not in (None, *book.sheet_names):
            hint = suggestion(options.sheet or "", book.sheet_names, "sheets")
            raise TableError(f"{name}: there is no sheet {quoted(options.sheet)}; {hint}")
        found = []
        for sheet in [options.sheet] if options.sheet else book.sheet_names:
            cells = _cells(book, sheet, options.decimal)
            if layout := find_layout(islice(_rows(cells, 0), SAMPLE_ROWS), wanted):
                found.append((layout, sheet, cells))
    except _DAMAGED as error:
        why = str(error).partition("\n")[0]
        raise TableError(f"{name}: this cannot be read as a workbook ({why})") from None
    if not found:
        raise TableError(f"{name}: the sheet is empty; a table needs a header with its columns")
    layout, sheet, cells = max(found, key=lambda each: each[0].merit[0])
    table = Table(name, "xlsx", layout.headers, iter(()), options)
    if others := [quoted(other) for _, other, _ in found if other != sheet]:
        table.notes.append(
            f"read the sheet {quoted(sheet)}; --sheet chooses {listed(others, 'or')}"
        )
    layout.note_title(table)
    table.chunks = _chunks(table, cells, layout)
    return table


def _with_errors_as_text(content: bytes) -> bytes:
    """fastexcel reads #DIV/0! as an empty cell, which would pass for a missing value."""
    if not content.startswith(b"PK"):
        return content
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            may_have_errors = "worksheets/" in name and b"v>#" in part
            new.writestr(name, _ERROR_CELL.sub(rb'\1"str"', part) if may_have_errors else part)
    return changed.getvalue()


def _cells(book: fastexcel.ExcelReader, sheet: str, decimal: str | None) -> pl.DataFrame:
    """As text. A true number has all its digits, and the decimal mark of those typed as text."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    columns = []
    for text, number in zip(load("string"), load("float"), strict=True):
        # fastexcel rounds a number to nine decimals when it makes text of it.
        is_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(is_rounded, text).fill_null(""))
    if decimal == ",":
        # Only a true number, and no text, can be loaded as a truth value.
        columns = [
            text.str.replace(".", ",", literal=True).zip_with(truth.is_not_null(), text)
            for text, truth in zip(columns, load("boolean"), strict=True)
        ]
    return pl.DataFrame(columns)


def _rows(cells: pl.DataFrame, start: int) -> Iterator[Row]:
    return (Row(place, row) for place, row in enumerate(cells[start:].iter_rows(), start + 1))


def _chunks(table: Table, cells: pl.DataFrame, layout: Layout) -> Iterator[Chunk]:
    gatherer, start = Gatherer(layout), layout.header.place
    for at in range(start, max(len(cells), start + 1), _CHUNK_ROWS):
        chunk = gatherer.chunk(islice(_rows(cells, at), _CHUNK_ROWS))
        chunk.done = min((at + _CHUNK_ROWS) / len(cells), 1)
        yield chunk
    gatherer.note_blanks(table)
