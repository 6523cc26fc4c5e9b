"""Colours for one line of a spec, from the language's own scanner."""

from collections.abc import Iterator
from functools import cache

from PySide6.QtGui import QColor, QFont, QTextCharFormat, QTextLayout

from bayesdsl.syntax.scanner import STATEMENT_KEYWORDS, Token, scan

from ..theme import Colours
from .offsets import Offsets

_LONGEST = 600
"""Characters of a line that are coloured; a kde's points can run to many thousands."""

_LINE_OPENERS = (*STATEMENT_KEYWORDS, "given", "set", "expect")
_IN_FORMULAS = ("if", "else", "and", "or", "not", "rest", "state", "action")
_AFTER_OPENER = {
    "param": ("in",),
    "input": ("in", "typical"),
    "prior": ("uniform", "weights"),
    "feature": ("given", "weights"),
    "loss": ("zero_one",),
    "expect": ("given",),
}


def roles(line: str) -> Iterator[tuple[Token, str]]:
    """The tokens that are not plain, each with the name of its colour."""
    tokens = list(scan(line[:_LONGEST]))
    texts = [token.text for token in tokens]
    # Keywords are contextual: at the start of a row, `test` or `loss` is a label.
    is_row = "{" not in texts and any(mark in texts for mark in "|~:")
    opener = texts[0] if texts and texts[0] in _LINE_OPENERS and not is_row else ""
    keywords = (*_IN_FORMULAS, *_AFTER_OPENER.get(opener, ()))
    depth = 0
    for at, token in enumerate(tokens):
        following = texts[at + 1] if at + 1 < len(texts) else ""
        depth += (token.text == "(") - (token.text == ")")
        if token.kind == "COMMENT":
            yield token, "comment"
        elif token.kind == "STRING":
            yield token, "string"
        elif token.kind == "NUMBER" or token.text in ("inf", "pi"):
            yield token, "number"
        elif (at == 0 and opener) or token.text in keywords:
            yield token, "keyword"
        elif token.kind == "NAME" and following == "(" and opener not in ("feature", "input"):
            yield token, "function"
        elif token.text in ("|", "\\") or (token.kind == "NAME" and following == "=" and depth):
            yield token, "muted"


def formats(line: str, look: Colours) -> list[QTextLayout.FormatRange]:
    offsets, ranges = Offsets(line), []
    for token, role in roles(line):
        start, end = token.span.start, len(line) if role == "comment" else token.span.end
        ranges.append(stretch := QTextLayout.FormatRange())
        stretch.start = offsets.to_qt(start)
        stretch.length = offsets.to_qt(end) - stretch.start
        stretch.format = _format(role, look)
    return ranges


@cache
def _format(role: str, look: Colours) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setForeground(QColor(look.muted if role == "comment" else getattr(look, role)))
    if role == "keyword":
        style.setFontWeight(QFont.Weight.DemiBold)
    return style
