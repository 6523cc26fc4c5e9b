"""Fast forms of the likelihood, each for many features at once.

A kernel may give NaN or an infinity where it is unsure. Such rows are worked out again by the
plain definition, so only common cases need to be fast and none needs to be wrong.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bayesdsl.arrays import Array
from bayesdsl.distributions.base import Family
from bayesdsl.distributions.joint import JointNormal
from bayesdsl.distributions.loglinear import LOG_LINEAR
from bayesdsl.evaluator.batch import Batch, Schema, Selection, selection
from bayesdsl.evaluator.network import log_densities
from bayesdsl.expressions.nodes import Context

CANCELLATION = 2e3
"""The largest term that a fast form may add only to take away again. It costs about 1e-12."""

_MERGED_CELLS = 1 << 14
_VALUES_AT_ONCE = 1 << 16


class Kernel(Protocol):
    def add_to(self, total: Array, batch: Batch, context: Context) -> None:
        """Adds its features' log likelihood to `total`, which is (states, rows)."""


def _stacked(laws: Sequence[Sequence[Family]]) -> Family:
    """One distribution whose parameters are (features, states, 1)."""
    fields = np.array([[law.fields for law in row] for row in laws], dtype=float)
    return type(laws[0][0])(*np.moveaxis(fields, -1, 0)[..., None])


class StackedKernel:
    """Features that have one family in the same states, by that family's own log density."""

    def __init__(
        self, features: Selection, states: Sequence[int], laws: Sequence[Sequence[Family]]
    ) -> None:
        self.features, self.states = features, selection(states)
        self.laws = _stacked(laws)
        self.step = max(1, _VALUES_AT_ONCE // (len(laws) * len(states)))

    def add_to(self, total: Array, batch: Batch, context: Context) -> None:
        x = np.ascontiguousarray(batch.numbers[self.features])
        for start in range(0, batch.size, self.step):
            rows = slice(start, start + self.step)
            values = self.laws.log_density(x[:, None, rows])
            missing = np.isnan(x[:, rows])
            if missing.any():
                feature, row = np.nonzero(missing)
                values[feature, :, row] = 0.0
            total[self.states, rows] += values.sum(axis=0)


class LogLinearKernel:
    """Features of one exponential family, as a matrix product with their statistics."""

    def __init__(self, features: Selection, laws: Sequence[Sequence[Family]]) -> None:
        self.features = features
        stacked = _stacked(laws)
        self.form = LOG_LINEAR[type(stacked)]
        typical = self.form.typical(stacked)
        centre = np.median(typical, axis=1, keepdims=True)
        weights = np.array(np.broadcast_arrays(*self.form.weights(stacked, centre)))
        terms = np.empty_like(weights)
        self.form.statistics(typical, centre, terms)
        terms *= weights
        self.is_accurate = (np.abs(terms).sum(axis=0) < CANCELLATION).all(axis=(1, 2))
        """For each feature."""
        self.centre = centre[:, 0]
        self.weights = np.ascontiguousarray(weights.reshape(-1, len(laws[0])).T)
        self.constants = (stacked.log_density(typical) - terms.sum(axis=0))[..., 0].T
        self.constant = self.constants.sum(axis=1, keepdims=True)

    def add_to(self, total: Array, batch: Batch, context: Context) -> None:
        x = batch.numbers[self.features]
        statistics = np.empty((self.weights.shape[1] // len(x), *x.shape))
        self.form.statistics(x, self.centre, statistics)
        first = statistics[0]
        if np.isnan(first.min()):
            missing = np.isnan(x, order="C")
            gaps = np.flatnonzero(missing)
            for statistic in statistics:
                statistic.ravel()[gaps] = 0.0
            total += self.constants @ (~missing).astype(float)
        else:
            total += self.constant
        total += self.weights @ statistics.reshape(-1, batch.size)


class JointNormalKernel:
    """One block of jointly normal features, whitened for every state in one matrix product."""

    def __init__(self, features: Selection, laws: Sequence[JointNormal]) -> None:
        self.features, self.laws = features, laws
        means = np.array([law.mean for law in laws])
        self.centre = np.median(means, axis=0)
        whiteners = np.array([law.whitener / law.sd.T for law in laws])
        offsets = whiteners @ (means - self.centre)
        reach = (np.abs(whiteners) @ np.abs(means - self.centre)).max()
        self.is_accurate = bool(reach < CANCELLATION)
        peaks = np.array([law.log_density(law.mean) for law in laws])
        self.is_shared = bool((whiteners == whiteners[0]).all() and reach**2 < CANCELLATION)
        if self.is_shared:
            # The square is then the same in every state, and the rest is linear in x.
            slopes = offsets[..., 0] @ whiteners[0]
            self.linear = np.hstack([slopes, peaks - 0.5 * (offsets**2).sum(axis=1)])
            whiteners, offsets, peaks = whiteners[:1], 0 * offsets[:1], 0 * peaks[:1]
        self.peaks = peaks
        size = len(self.centre)
        self.affine = np.concatenate([whiteners, -offsets], axis=2).reshape(-1, size + 1) / 2**0.5
        self.step = max(256, _VALUES_AT_ONCE // len(self.affine))

    def add_to(self, total: Array, batch: Batch, context: Context) -> None:
        x = batch.numbers[self.features]
        centred = np.empty((len(x) + 1, batch.size))
        np.subtract(x, self.centre, out=centred[:-1])
        centred[-1] = 1.0
        squares = np.empty((len(self.peaks), batch.size))
        for start in range(0, batch.size, self.step):
            rows = slice(start, start + self.step)
            white = (self.affine @ centred[:, rows]).reshape(len(self.peaks), len(x), -1)
            np.einsum("sfn,sfn->sn", white, white, out=squares[:, rows])
        values = (self.linear @ centred if self.is_shared else self.peaks) - squares
        if np.isnan(squares[0].min()):
            partial = np.flatnonzero(np.isnan(squares[0]))
            values[:, partial] = log_densities(self.laws, x[:, partial])
        total += values


class LookupKernel:
    """Tables of single features. Several small ones are merged, so that one look-up serves all."""

    def __init__(self, schema: Schema, tables: dict[str, Array]) -> None:
        """Each table is (states, levels), in logs."""
        self.groups: list[tuple[list[tuple[int, int]], Array]] = []
        for name, table in tables.items():
            # A missing level has the code -1, so it comes first, and adds nothing.
            padded = np.vstack([np.zeros(len(table)), table.T])
            digit = (schema.position[name], len(padded))
            if self.groups and self.groups[-1][1].size * len(padded) <= _MERGED_CELLS:
                digits, merged = self.groups.pop()
                merged = (merged[:, None] + padded).reshape(-1, len(table))
                self.groups.append(([*digits, digit], merged))
            else:
                self.groups.append(([digit], padded))

    def add_to(self, total: Array, batch: Batch, context: Context) -> None:
        shifted = batch.codes + 1
        by_row = np.zeros(total.shape[::-1])
        for ((first, _), *others), table in self.groups:
            index = shifted[first]
            for position, base in others:
                index *= base
                index += shifted[position]
            by_row += table.take(index, axis=0)
        total += by_row.T
