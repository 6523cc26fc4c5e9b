"""The rows that a spec is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesdsl.arrays import Array, Indices, Mask
from bayesdsl.evaluator.batch import MISSING


@dataclass(frozen=True)
class Sample:
    values: dict[str, Array]
    """By name: numbers with NaN, or the codes of levels with MISSING."""
    states: Indices
    places: Indices

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: Mask) -> "Sample":
        values = {name: column[rows] for name, column in self.values.items()}
        return Sample(values, self.states[rows], self.places[rows])


def count_cells(codes: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """How many rows have each combination of codes, among those that lack none."""
    known = np.all([each != MISSING for each in codes], axis=0)
    cells = np.ravel_multi_index([each[known] for each in codes], shape)
    return np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape).astype(float)
