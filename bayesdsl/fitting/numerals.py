"""How many digits a fitted number keeps, and how it is written."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from bayesdsl.arrays import Array
from bayesdsl.syntax.scanner import write_number

DIGITS = 7
LOCATIONS = ("mean", "loc", "meanlog", "nu", "low", "mode", "high")

_LINE_WIDTH = 88


def number(value: float) -> str:
    return write_number(value, DIGITS)


def location(value: float, spread: float) -> str:
    """To about a millionth of the spread, however far it lies from 0."""
    if not (0 < abs(value) < math.inf and 0 < spread < math.inf):
        return number(value)
    extra = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) - 1
    return write_number(value, min(DIGITS + max(extra, 0), 17))


def share(value: float, least_left: float = 1.0) -> str:
    """With enough digits that what it leaves of 1, or `least_left` if that is less, keeps some."""
    return location(value, min(1 - value, least_left))


def count(value: float) -> str:
    return write_number(value, 15)


def parameter(name: str, values: Mapping[str, float]) -> str:
    """One of a family's parameters, all of which are in `values`."""
    if name == "n":
        return count(values[name])
    if name == "p":
        return share(values[name])
    return location(values[name], _spread(values)) if name in LOCATIONS else number(values[name])


def _spread(values: Mapping[str, float]) -> float:
    if "high" in values:
        return values["high"] - values["low"]
    if "var" in values and "sd" not in values:
        return math.sqrt(values["var"])
    return next((values[name] for name in ("sd", "sdlog", "scale") if name in values), 0.0)


def digits_for(corr: Array) -> int:
    """The nearer a matrix is to singular, the more its last digits matter."""
    least_eigenvalue = np.linalg.eigvalsh(corr)[0]
    return min(DIGITS + max(-math.floor(math.log10(least_eigenvalue)) - 2, 0), 17)


def vector(items: Iterable[str], indent: str = "") -> str:
    """On one line if it is short, else filling lines of its own."""
    lines = [""]
    for item in items:
        if len(lines[-1]) + len(item) > _LINE_WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    if len(lines) == 1:
        return f"[{lines[0][:-2]}]"
    return "".join(["[\n", *(f"{indent}  {line[:-1]}\n" for line in lines), f"{indent}]"])
