"""What a user can say about how a table is read and written."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from bayesdsl.diagnostics import BayesError, quoted

Progress = Callable[[float], None] | None
"""Called with the share of the work that is done. It may raise, to cancel."""

OUTPUT_FORMATS = ("csv", "tsv", "parquet", "jsonl")

MISSING_MARKS = frozenset(
    ("", "?", "NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL")
)


class TableError(BayesError):
    """A table that cannot be read or written. The message names the place."""


@dataclass(frozen=True)
class ReadOptions:
    """What cannot be told from a table itself."""

    missing: Sequence[str] = ()
    """More ways to write a missing cell."""
    not_missing: Sequence[str] = ()
    """Usual marks, such as NA, that are values in this table."""
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    """The decimal mark; the other one then groups thousands. Without it, doubt is an error."""
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name in ("missing", "not_missing"):
            given = getattr(self, name)
            marks = [given] if isinstance(given, str) else given
            object.__setattr__(self, name, tuple(str(mark).strip() for mark in marks))
        if self.decimal not in (".", ",", None):
            raise TableError(f"the decimal mark is '.' or ',', not {quoted(self.decimal)}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise TableError(
                f"unknown encoding {quoted(self.encoding)}; usual ones are utf-8, cp1252 and utf-16"
            ) from None

    @property
    def missing_marks(self) -> frozenset[str]:
        return MISSING_MARKS.difference(self.not_missing).union(self.missing, [""])
