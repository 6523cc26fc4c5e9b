"""One feature's values by state, and what stands in for a state that has too few."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesdsl.arrays import EPSILON, Array, Indices, floats
from bayesdsl.diagnostics import BayesError
from bayesdsl.distributions import FAMILIES
from bayesdsl.fitting.estimates import out_of_reach, sd_of

Warn = Callable[[str], None]

FLOOR = 0.01
"""Of a feature's own spread: the sd of a state in which it never varies."""


def varies(x: Array) -> bool:
    """By more than rounding."""
    return bool(len(x) and np.ptp(x) > 2 * EPSILON * np.abs(x).max())


@dataclass(frozen=True, eq=False)
class Grouped:
    name: str
    values: Array
    """NaN where missing."""
    groups: Indices
    """Each row's group: its state, or the line of a spec that describes it. -1 for none."""
    labels: Sequence[str]
    warn: Warn

    @cached_property
    def by_group(self) -> list[Array]:
        present = ~np.isnan(self.values)
        return [self.values[present & (self.groups == i)] for i in range(len(self.labels))]

    @cached_property
    def everything(self) -> Array:
        if not len(values := np.concatenate(self.by_group)):
            raise BayesError(f"{self.name} has no values to fit")
        return values

    @cached_property
    def pooled_sd(self) -> float:
        """Within the groups; 0 if it varies in none."""
        degrees = sum(len(x) - 1 for x in self.by_group if len(x))
        parts = [sd_of(x) * np.sqrt((len(x) - 1) / degrees) for x in self.by_group if varies(x)]
        return float(np.hypot.reduce(parts)) if parts else 0.0

    @cached_property
    def spread(self) -> float:
        """The feature's own scale, which is above 0."""
        overall = sd_of(self.everything) if varies(self.everything) else 0.0
        return self.pooled_sd or overall or float(abs(self.everything[0])) or 1.0

    def observed(self, group: int) -> Array:
        """A group's values, or everyone's if it has none."""
        if len(x := self.by_group[group]):
            return x
        self.warn(f"{self.name} has no values for {self.labels[group]}, so all rows stand in")
        return self.everything

    def sample(self, group: int, family: str) -> Array:
        """Values that a family can be fitted to: a pair around the value, if there is only one."""
        x, label = self.observed(group), self.labels[group]
        if family in FAMILIES and FAMILIES[family].is_discrete:
            if not x.any():
                self.warn(f"{self.name} is always 0 for {label}, so half an event is counted")
            return x
        if varies(x) or (family in ("exponential", "rayleigh") and x[0] > 0):
            return x
        value = float(x[0])
        if len(x) == 1:
            sd = self.spread
            self.warn(f"{self.name} has one value for {label}, so its spread is the other rows'")
        else:
            sd = FLOOR * self.spread
            self.warn(
                f"{self.name} is always {value:.15g} for {label}, "
                f"so its spread is set to {FLOOR:.0%} of the feature's"
            )
        step = max(sd / np.sqrt(2), 16 * EPSILON * abs(value))
        if family == "exponential" and not value:
            return floats([0, step])
        while out_of_reach(family, floats([value - step, value + step]))[0].any() and step:
            step /= 2
        return floats([value - step, value + step])
