"""JSON Lines. It is read twice, since a key or a type may first appear on the last line."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from bayesdsl.diagnostics import quoted
from bayesdsl.tables.options import ReadOptions, TableError
from bayesdsl.tables.table import Chunk, Table, keyed
from bayesdsl.tables.text import Text, split_lines

_Record = dict[str, Any]

_EXACT_IN_A_FLOAT = 2**53
_TYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset([bool]): pl.Boolean,
    frozenset([int]): pl.Int64,
    frozenset([float]): pl.Float64,
    frozenset([int, float]): pl.Float64,
}


def read_json_lines(from_start: Callable[[], Text], options: ReadOptions) -> Table:
    text = from_start()
    types: dict[str, set[type]] = {}
    first_problem = None
    for block in text.blocks():
        for place, _, record, problem in _records(text, block):
            if problem and not first_problem:
                first_problem = f"{text.name}, line {place}: {problem}"
            for key, value in record.items():
                is_long = type(value) is int and abs(value) > _EXACT_IN_A_FLOAT
                types.setdefault(key, set()).add(str if is_long else type(value))
    if not types:
        raise TableError(first_problem or f"{text.name}: the file is empty")
    schema = {
        key: _TYPES.get(frozenset(seen - {type(None)}), pl.String) for key, seen in types.items()
    }
    return Table(text.name, "jsonl", list(schema), _chunks(from_start(), schema), options)


def _chunks(text: Text, schema: dict[str, type[pl.DataType]]) -> Iterator[Chunk]:
    for block in text.blocks():
        if rows := list(_records(text, block)):
            places, lines, records, problems = zip(*rows, strict=True)
            yield Chunk(
                keyed([_column([each.get(k) for each in records], t) for k, t in schema.items()]),
                np.array(places),
                {row: problem for row, problem in enumerate(problems) if problem},
                text.done,
                pl.Series(lines, dtype=pl.String),
            )


def _column(values: list[Any], dtype: type[pl.DataType]) -> pl.Series:
    if dtype is pl.String:
        values = [
            each if each is None or type(each) is str else json.dumps(each, ensure_ascii=False)
            for each in values
        ]
    return pl.Series(values, dtype=dtype, strict=False)


def _records(text: Text, block: str) -> Iterator[tuple[int, str, _Record, str | None]]:
    """Each row's line number, its text as valid JSON, its values, and what is wrong with it."""
    for line in map(str.strip, split_lines(block)):
        text.lines_read += 1
        if line:
            try:
                yield text.lines_read, *_record(line), None
            except (ValueError, RecursionError) as error:
                why = error.msg.lower() if isinstance(error, json.JSONDecodeError) else error
                problem = f"each line must be one JSON object, but this is {quoted(line)} ({why})"
                yield text.lines_read, "{}", {}, problem


def _without_repeats(pairs: list[tuple[str, Any]]) -> _Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


def _record(line: str) -> tuple[str, _Record]:
    record = _decode(line)
    if not isinstance(record, dict):
        raise ValueError("it has no keys")
    if "\\u" in line:
        json.dumps(record, ensure_ascii=False).encode()  # Half of a surrogate pair is no text.
    if "NaN" in line or "Infinity" in line:  # Python writes these, but they are not JSON.
        record = json.loads(line, parse_constant=lambda name: None if name == "NaN" else name)
        line = json.dumps(record, ensure_ascii=False)
    return line, record
