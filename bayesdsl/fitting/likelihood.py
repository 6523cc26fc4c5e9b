"""Maximum likelihood by search, where there is no formula."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayesdsl.arrays import Array, floats, special
from bayesdsl.fitting.numerals import LOCATIONS

_WIDTHS = {"sd": 1, "scale": 1, "var": 2}
"""Parameters in the feature's own unit, with the power of it."""
_NARROWEST = 1e-3
"""Of the rows' spread. Without a floor, the best fit to tied values is a spike."""
_NEARLY_NORMAL = 1e4
_IMPOSSIBLE = 1e4
_REACH = 30.0


class Unknown(NamedTuple):
    """A parameter to find. The search moves it by steps that have no unit."""

    name: str
    spread: float
    """Of the rows, in the unit of a location."""
    is_location: bool

    def moved(self, start: float, step: float) -> float:
        if self.is_location:
            value = start + self.spread * step
            return abs(value) if self.name == "nu" else value
        if self.name == "p":
            return float(special.expit(special.logit(np.clip(start, 1e-9, 1 - 1e-9)) + step))
        value = max(start, self._least) * np.exp(np.clip(step, -_REACH, _REACH))
        most = _NEARLY_NORMAL if self.name in ("df", "size") else np.inf
        return float(np.clip(value, self._least, max(most, start)))

    @property
    def _least(self) -> float:
        return (_NARROWEST * self.spread) ** _WIDTHS[self.name] if self.name in _WIDTHS else 1e-300


def unknown(name: str, x: Array, is_count: bool = False) -> Unknown:
    spread = robust_spread(np.log(x[x > 0]) if name == "meanlog" else x)
    return Unknown(name, spread, name in LOCATIONS and not is_count)


def robust_spread(x: Array) -> float:
    """Above 0, whatever the values."""
    if not len(x):
        return 1.0
    low, high = np.quantile(x, [0.25, 0.75])
    return float(high - low or np.ptp(x) or abs(x[0]) or 1.0)


def maximise(
    log_density: Callable[[list[float]], Array],
    unknowns: Sequence[Unknown],
    start: Sequence[float],
    weights: Array | None = None,
    is_smooth: bool = True,
) -> tuple[list[float], float]:
    """The best values near `start`, and the mean log density that they give."""
    from scipy.optimize import minimize

    def values(steps: Array) -> list[float]:
        return [each.moved(*pair) for each, *pair in zip(unknowns, start, steps, strict=True)]

    def cost(steps: Array) -> float:
        terms = log_density(values(steps))
        possible = np.isfinite(terms)
        # An impossible row costs much but not everything, so that the search can see a way out.
        impossible = 0.0 if possible.all() else 1 + np.average(~possible, weights=weights)
        mean = np.average(np.where(possible, terms, 0.0), weights=weights)
        return float(_IMPOSSIBLE * impossible - mean)

    steps = np.zeros(len(start))
    if is_smooth:
        steps = minimize(
            cost, steps, method="L-BFGS-B", jac="3-point", options={"ftol": 1e-14, "gtol": 1e-9}
        ).x
    else:
        simplex = np.vstack([steps, 0.2 * np.eye(len(steps))])
        steps = minimize(
            cost,
            steps,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 1e-7, "fatol": 1e-11},
        ).x
    return values(floats(steps)), -cost(steps)
