"""The levels that a column of labels holds."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesdsl.arrays import Indices
from bayesdsl.evaluator.batch import MISSING
from bayesdsl.syntax.scanner import normal_text
from bayesdsl.tables.cells import CellReader, factorize

_DECIMAL = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:(\.[0-9]*[1-9])0*|\.0*)?")
_LONGEST_CODE = 2
"""Up to this length case may be meant, as in the genotypes AA, Aa and aa."""


class Found(NamedTuple):
    levels: tuple[str, ...]
    codes: Indices
    merged: list[tuple[str, str]]
    """Spellings that differ from their level in case, each with the level."""

    def lookalikes(self) -> list[list[str]]:
        """Groups of levels that may be one, typed in several ways."""
        groups: dict[str, list[str]] = {}
        for level in self.levels:
            bare = " ".join(unicodedata.normalize("NFKC", level).rstrip(".,;").casefold().split())
            groups.setdefault(bare, []).append(level)
        return [group for group in groups.values() if len(group) > 1]

    @property
    def counts(self) -> Indices:
        return np.bincount(self.codes[self.codes != MISSING], minlength=len(self.levels))


def find_levels(column: pl.Series, cells: CellReader) -> Found:
    """Sorted. Of spellings that differ only in case, the commonest stands for all."""
    texts, which = factorize(column)
    labels = [None if cells.is_missing(text) else _label(cells.plain(text)) for text in texts]
    frequency: Counter[str] = Counter()
    for label, count in zip(
        labels, np.bincount(which + 1, minlength=len(texts) + 1)[1:], strict=True
    ):
        if label is not None:
            frequency[label] += int(count)
    standard: dict[str, str] = {}
    for label in sorted(frequency, key=lambda label: (-frequency[label], label)):
        standard.setdefault(_key(label), label)
    levels = sorted(standard.values(), key=_order)
    index = {_key(level): code for code, level in enumerate(levels)}
    codes = [MISSING if label is None else index[_key(label)] for label in labels]
    merged = [(label, level) for label in frequency if (level := standard[_key(label)]) != label]
    return Found(tuple(levels), np.array([*codes, MISSING])[which], merged)


def _label(text: str) -> str:
    """`3.0` is `3`, but `007` stays."""
    text = normal_text(text).strip()
    match = _DECIMAL.fullmatch(text)
    return match[1] + (match[2] or "") if match else text


def _key(label: str) -> str:
    return label.casefold() if len(label) > _LONGEST_CODE or label.lower() == "no" else label


def _order(label: str) -> tuple[float, str, str]:
    return float(label) if _DECIMAL.fullmatch(label) else np.inf, label.casefold(), label
