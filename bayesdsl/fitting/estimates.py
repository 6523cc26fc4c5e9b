"""Each family's parameters from a sample.

Variances divide by n - 1, and a uniform's ends are the unbiased ones. All else is by maximum
likelihood, in closed form or from a first guess.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesdsl.arrays import Array, Mask, floats
from bayesdsl.distributions import FAMILIES
from bayesdsl.fitting.likelihood import maximise, robust_spread, unknown

Values = dict[str, float]

WITH_CORNERS = ("uniform", "triangular", "laplace")

_MARGIN = 1e-5
"""Of a support's width: what keeps the outermost rows inside it once its ends are rounded."""
_MOST_KERNELS = 500


def sd_of(x: Array) -> float:
    """Also where the squares would overflow."""
    gaps = x - x.mean()
    largest = np.abs(gaps).max()
    return float(largest * np.std(gaps / largest, ddof=1)) if largest else 0.0


def _uniform(x: Array) -> Values:
    beyond = np.ptp(x) * max(1 / (len(x) - 1), _MARGIN)
    return {"low": x.min() - beyond, "high": x.max() + beyond}


def _triangular(x: Array) -> Values:
    beyond = np.ptp(x) / math.sqrt(len(x))
    low, high = x.min() - beyond, x.max() + beyond
    mode = low + 3 * (x.mean() - low) - (high - low)
    return {"low": low, "mode": np.clip(mode, x.min(), x.max()), "high": high}


def _gamma(x: Array) -> Values:
    shape = (x.mean() / sd_of(x)) ** 2
    return {"shape": shape, "scale": x.mean() / shape}


def _beta(x: Array) -> Values:
    sd = sd_of(x) * math.sqrt(1 - 1 / len(x))
    total = x.mean() / sd * (1 - x.mean()) / sd - 1
    return {"a": total * x.mean(), "b": total * (1 - x.mean())}


def _weibull(x: Array) -> Values:
    shape = math.pi / math.sqrt(6) / sd_of(np.log(x))
    return {"shape": shape, "scale": np.exp(np.log(x).mean() + np.euler_gamma / shape)}


def _negative_binomial(x: Array) -> Values:
    mean = _mean_count(x)
    return {"size": mean**2 / max(x.var() - mean, mean**2 / 1e3), "mean": mean}


def _mean_count(x: Array) -> float:
    """Nothing but zeros counts as half an event, which leaves other counts possible."""
    return float(max(x.sum(), 0.5) / len(x))


class _Estimator(NamedTuple):
    values: Callable[[Array], Values]
    is_guess: bool = False


_ESTIMATORS = {
    "normal": _Estimator(lambda x: {"mean": x.mean(), "sd": sd_of(x)}),
    "lognormal": _Estimator(lambda x: {"meanlog": np.log(x).mean(), "sdlog": sd_of(np.log(x))}),
    "uniform": _Estimator(_uniform),
    "exponential": _Estimator(lambda x: {"scale": x.mean()}),
    "rayleigh": _Estimator(lambda x: {"scale": x.max() * np.sqrt(np.mean((x / x.max()) ** 2) / 2)}),
    "laplace": _Estimator(lambda x: {"loc": np.median(x), "scale": abs(x - np.median(x)).mean()}),
    "poisson": _Estimator(lambda x: {"rate": _mean_count(x)}),
    "triangular": _Estimator(_triangular, True),
    "gamma": _Estimator(_gamma, True),
    "beta": _Estimator(_beta, True),
    "weibull": _Estimator(_weibull, True),
    "rice": _Estimator(lambda x: {"nu": 0.8 * x.mean(), "scale": sd_of(x)}, True),
    "cauchy": _Estimator(lambda x: {"loc": np.median(x), "scale": robust_spread(x) / 2}, True),
    "student_t": _Estimator(
        lambda x: {"df": 5, "loc": np.median(x), "scale": robust_spread(x) / 1.5}, True
    ),
    "negative_binomial": _Estimator(_negative_binomial, True),
}


def first_guess(family: str, x: Array) -> Values:
    return {name: float(value) for name, value in _ESTIMATORS[family].values(x).items()}


def estimate(family: str, x: Array) -> Values:
    """`x` is within the family's reach and, for a continuous family, not all one value."""
    guess = first_guess(family, x)
    if not _ESTIMATORS[family].is_guess or not x.any():
        return guess
    distinct, counts = np.unique(x, return_counts=True)

    def log_density(values: list[float]) -> Array:
        fields = dict(zip(guess, floats(values), strict=True))
        if "mode" in fields:
            fields["mode"] = np.clip(fields["mode"], fields["low"], fields["high"])
        return FAMILIES[family](**fields).log_density(distinct)

    unknowns = [unknown(name, x, FAMILIES[family].is_discrete) for name in guess]
    is_smooth = family not in WITH_CORNERS
    best, _ = maximise(log_density, unknowns, list(guess.values()), counts, is_smooth)
    return with_margins(dict(zip(guess, best, strict=True)))


def with_margins(values: Values) -> Values:
    """A search leaves the ends of a support on the outermost rows."""
    if "low" not in values:
        return values
    low, high = values["low"], values["high"]
    margin = _MARGIN * (high - low)
    inner = {"mode": min(max(values["mode"], low), high)} if "mode" in values else {}
    return values | inner | {"low": low - margin, "high": high + margin}


def chance(successes: float, trials: float, smooth: float) -> float:
    return (successes + smooth) / (trials + 2 * smooth)


def binomial_chance(x: Array, trials: float) -> float:
    """Half a success, or half a failure, stands in for none."""
    total = trials * len(x)
    return float(np.clip(x.sum(), 0.5, total - 0.5) / total)


def respelled(family: str, values: Values) -> Values:
    """With the other ways to give the same parameters."""
    if family == "normal":
        return values | {"var": values["sd"] * values["sd"]}
    if family in ("exponential", "gamma"):
        return values | {"rate": 1 / values["scale"]}
    if family == "negative_binomial":
        return values | {"p": values["size"] / (values["size"] + values["mean"])}
    return values


def out_of_reach(family: str, x: Array) -> tuple[Mask, str]:
    """The values that a family cannot be fitted to, and what it takes. NaN is never one."""
    if family in FAMILIES and FAMILIES[family].is_discrete:
        return (x < 0) | (np.floor(x) < x), "whole numbers from 0 up"
    if family == "beta":
        return (x <= 0) | (x >= 1), "values between 0 and 1, ends excluded"
    if family == "exponential":
        return x < 0, "values from 0 up"
    if family in ("lognormal", "gamma", "weibull", "rayleigh", "rice"):
        return x <= 0, "values above 0"
    return np.isinf(x), "finite numbers"


class Kernels(NamedTuple):
    points: Array
    weights: Array
    kernel_sd: float


def kernels(x: Array, kernel_sd: float | None = None) -> Kernels:
    """Silverman's bandwidth. Many points are gathered on a grid far finer than a kernel."""
    if kernel_sd is None:
        kernel_sd = 0.9 * min(sd_of(x), robust_spread(x) / 1.34) * len(x) ** -0.2
    points, weights = np.unique(x, return_counts=True)
    if len(points) > _MOST_KERNELS:
        cells = np.round((x - np.median(x)) / (kernel_sd / 4))
        _, which, weights = np.unique(cells, return_inverse=True, return_counts=True)
        points = np.median(x) + np.bincount(which, x - np.median(x)) / weights
    return Kernels(points, weights, kernel_sd)
