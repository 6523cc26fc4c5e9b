"""What could be typed next."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bayesdsl.expressions.operations import FUNCTIONS
from bayesdsl.model.check_tests import QUANTITIES
from bayesdsl.model.signatures import JOINT_NORMAL, SIGNATURES, Signature
from bayesdsl.syntax.scanner import STATEMENT_KEYWORDS, Token, scan

CURSOR = "\0"
"""In what a suggestion inserts: where typing goes on."""

_OPENER = re.compile(rf"^(?:{'|'.join(STATEMENT_KEYWORDS)})\b", re.MULTILINE)
_WORDS = ("rest", "inf", "pi", "if", "else", "and", "or", "not", "state", "action")
_IN_HEADS = {
    "param": ("in",),
    "input": ("in", "typical"),
    "prior": ("uniform", "weights"),
    "feature": ("given", "weights"),
    "loss": ("zero_one",),
}
_ATTRIBUTES = {"feature": ("unit", "column", "cost"), "input": ("unit", "column")}


class Suggestion(NamedTuple):
    word: str
    detail: str
    inserted: str


class Place:
    """Where the cursor is, as far as the statement before it tells."""

    def __init__(self, before: str) -> None:
        start = max((match.start() for match in _OPENER.finditer(before)), default=0)
        statement = before[start:]
        tokens = list(scan(statement))
        last = tokens[-1] if tokens and tokens[-1].span.end == len(statement) else None
        self.is_prose = bool(last and last.kind in ("COMMENT", "STRAY", "STRING", "NUMBER"))
        self.prefix = statement[tokens.pop().span.start :] if last and last.kind == "NAME" else ""
        self.tokens = [token for token in tokens if token.kind != "COMMENT"]
        self.texts = [token.text for token in self.tokens]
        self.keyword = self.texts[0] if self.texts else ""
        self.open: list[int] = []
        """Which tokens are brackets that are still open."""
        for at, text in enumerate(self.texts):
            if text in ("(", "[", "{"):
                self.open.append(at)
            elif text in (")", "]", "}") and self.open:
                self.open.pop()

    @property
    def starts_line(self) -> bool:
        return not self.tokens or self.tokens[-1].kind == "NEWLINE"

    @property
    def features(self) -> list[str]:
        """Those that the statement declares."""
        names: list[Token] = []
        depth = 0
        for token in self.tokens[1:] if self.keyword == "feature" else ():
            if token.text == "{" or (names and token.text in ("given", "weights") and not depth):
                break
            depth += (token.text == "(") - (token.text == ")")
            if token.kind == "NAME" and not depth:
                names.append(token)
        return [token.text for token in names]


def suggestions(place: Place, names: Mapping[str, str]) -> list[Suggestion]:
    """`names` are those that the spec declares, each with what it is."""
    if place.is_prose:
        return []
    prefix = place.prefix.casefold()
    fitting = (
        each for each in _candidates(place, names) if each.word.casefold().startswith(prefix)
    )
    distinct: dict[str, Suggestion] = {}
    for each in fitting:
        distinct.setdefault(each.word, each)
    return list(distinct.values())


def _candidates(place: Place, names: Mapping[str, str]) -> list[Suggestion]:
    previous = place.texts[-1] if place.texts else ""
    if place.starts_line and not place.open:
        return _keywords(STATEMENT_KEYWORDS, " ")
    if place.keyword == "test" and (place.starts_line or previous == "{"):
        return _keywords(("given", "set", "expect"), " ")
    if previous == "expect":
        return [Suggestion("action", "the decision", "action = ")] + [
            Suggestion(name, " given ".join(labels), f"{name}({CURSOR})" if labels else name)
            for name, labels in QUANTITIES.items()
        ]
    if parameters := _parameters(place):
        return parameters
    if len(place.texts) == 1 and previous in ("param", "let", "input", "feature", "states"):
        return []  # A new name is being made up.
    is_joint = len(place.features) > 1
    families = [_family(_signature(name, is_joint)) for name in SIGNATURES]
    declared = [Suggestion(name, kind, name) for name, kind in names.items()]
    functions = [Suggestion(name, "function", f"{name}({CURSOR})") for name in FUNCTIONS]
    if previous == "~":
        return families + [each for each in declared if each.detail == "let"]
    heads = [] if place.open else _keywords(_IN_HEADS.get(place.keyword, ()))
    takes_laws = place.keyword in ("feature", "let") and not place.starts_line
    return heads + declared + (families if takes_laws else []) + functions + _keywords(_WORDS)


def _keywords(words: tuple[str, ...], after: str = "") -> list[Suggestion]:
    return [Suggestion(word, "keyword", word + after) for word in words]


def _signature(name: str, is_joint: bool) -> Signature:
    return JOINT_NORMAL if is_joint and name == "normal" else SIGNATURES[name]


def _family(signature: Signature) -> Suggestion:
    groups = [" or ".join(group) for group in signature.required]
    detail = ", ".join(filter(None, [signature.unnamed, *groups, *signature.optional]))
    first = "" if signature.unnamed else f"{signature.names[0]}="
    return Suggestion(signature.name, f"({detail})", f"{signature.name}({first}{CURSOR})")


def _parameters(place: Place) -> list[Suggestion]:
    """The names not yet given, where an argument of a call begins."""
    recent = [token.text for token in place.tokens if token.kind != "NEWLINE"][-1:]
    if not place.open or place.texts[place.open[-1]] != "(" or recent not in (["("], [","]):
        return []
    bracket = place.open[-1]
    called, given = place.texts[bracket - 1], set(place.texts[bracket:])
    if place.keyword in _ATTRIBUTES and len(place.open) == 1:
        signature = Signature(called, (), _ATTRIBUTES[place.keyword])
    elif called == "zero_one":
        signature = Signature(called, (), ("reject",))
    elif called in SIGNATURES:
        signature = _signature(called, len(place.features) > 1)
    else:
        return []
    if signature.unnamed and recent == ["("]:
        return []
    groups = [*signature.required, *((name,) for name in signature.optional)]
    wanted = (name for group in groups if given.isdisjoint(group) for name in group)
    return [Suggestion(name, f"of {called}", f"{name}=") for name in wanted]
