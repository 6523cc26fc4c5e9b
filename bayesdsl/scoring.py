"""What a rule would have cost on rows whose true states are known."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesdsl.arrays import Array, Indices, floats, quietly
from bayesdsl.evaluator import Evaluator
from bayesdsl.evaluator.batch import MISSING, Batch
from bayesdsl.evaluator.results import Weighing
from bayesdsl.model import Model
from bayesdsl.tables.observations import open_observations
from bayesdsl.tables.options import Progress, ReadOptions
from bayesdsl.tables.table import BadRows, all_but

_Z = 1.959963984540054
"""Intervals are of 95%."""
_BINS = 10


@dataclass(frozen=True, eq=False)
class Calibration:
    """Rows binned by their posterior of each state. Arrays are (states, bins); NaN if empty."""

    states: tuple[str, ...]
    rows: Indices
    predicted: Array
    """The mean posterior in a bin."""
    observed: Array
    """The share of its rows that were in that state."""

    @property
    @quietly
    def interval(self) -> tuple[Array, Array]:
        """Wilson's, for `observed`."""
        share, slack = self.observed, _Z**2 / self.rows
        reach = np.sqrt(slack * share * (1 - share) + slack**2 / 4)
        low, high = ((share + slack / 2 + side) / (1 + slack) for side in (-reach, reach))
        return np.clip(low, 0, share), np.clip(high, share, 1)


@dataclass(frozen=True)
class Score:
    """A rule's record on labelled rows. A loss is a loss even where the spec gives utilities."""

    rows: int
    mean_loss: float
    interval: tuple[float, float]
    """Of 95%, for the mean loss on other rows like these."""
    predicted_risk: float
    """The mean loss that the spec itself expects on these rows."""
    blind_action: str
    """The single action that would have cost least."""
    blind_loss: float
    log_loss: float
    """The mean of -ln P(true state | row)."""
    rejected: float | None
    """The share of rows given the action `reject`, if there is one."""
    counts: Mapping[str, Mapping[str, int]]
    """Rows by true state, then by action."""
    calibration: Calibration
    unlabelled: int = 0
    """Rows left out for having no state."""
    bad_rows: int = 0
    first_problem: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_as_predicted(self) -> bool:
        low, high = self.interval
        rounding = 1e-9 * abs(self.predicted_risk)
        return low - rounding <= self.predicted_risk <= high + rounding


class Tally:
    """Running sums, so that no row has to be kept."""

    def __init__(self, model: Model) -> None:
        self.states, self.actions = model.states, model.actions
        self.rows = self.unlabelled = 0
        self._counts = np.zeros((len(self.states), len(self.actions)), np.intp)
        self._blind = np.zeros(len(self.actions))
        self._bins = np.zeros((3, len(self.states), _BINS))
        self._loss = self._squares = self._risk = self._surprise = 0.0
        self._least, self._most = math.inf, -math.inf

    @quietly
    def add(
        self, evaluator: Evaluator, batch: Batch, states: Indices, skip: Iterable[int] = ()
    ) -> dict[int, str]:
        """Counts all but the rows in `skip`. Gives the reason for each that cannot be decided."""
        readable = all_but(skip, batch.size)
        problems = {}
        for start in range(0, batch.size, evaluator.block_size):
            rows = slice(start, start + evaluator.block_size)
            block = batch.take(rows)
            weighing = evaluator.weigh(block)
            faulty = block.faulty_rows()
            for row in np.flatnonzero(faulty & readable[rows]).tolist():
                problems[start + row] = block.reason(row)
            decided, labelled = readable[rows] & ~faulty, states[rows] != MISSING
            self.unlabelled += int(np.count_nonzero(decided & ~labelled))
            if len(kept := np.flatnonzero(decided & labelled)):
                self._add_rows(weighing, kept, states[rows][kept])
        return problems

    def _add_rows(self, weighing: Weighing, rows: Indices, states: Indices) -> None:
        actions, table = weighing.action[rows].astype(np.intp), weighing.losses.losses
        own = rows if table.shape[-1] > 1 else np.zeros_like(rows)
        self._add_losses(table[actions, states, own])
        self._blind += table[:, states, own].sum(axis=1)
        at_stake = table[actions, :, own]
        at_stake = at_stake[np.isfinite(at_stake)]
        self._least, self._most = min(self._least, at_stake.min()), max(self._most, at_stake.max())
        self._risk += weighing.risk[actions, rows].sum()
        self._surprise -= weighing.log_posterior[states, rows].sum()
        cells = np.bincount(states * len(self.actions) + actions, minlength=self._counts.size)
        self._counts += cells.reshape(self._counts.shape)
        for state, posterior in enumerate(weighing.posterior[:, rows]):
            bins = np.minimum(posterior * _BINS, _BINS - 1).astype(np.intp)
            for sums, weights in zip(self._bins, (None, posterior, states == state), strict=True):
                sums[state] += np.bincount(bins, weights, _BINS)

    def _add_losses(self, losses: Array) -> None:
        """Squares are summed about the mean, as Chan, Golub and LeVeque merge them."""
        mean, size = losses.mean(), len(losses)
        self._squares += ((losses - mean) ** 2).sum()
        if self.rows:
            gap = mean - self._loss / self.rows
            self._squares += gap**2 * self.rows * size / (self.rows + size)
        self._loss += losses.sum()
        self.rows += size

    def _interval(self) -> tuple[float, float]:
        """Agresti and Coull's, for any losses: about two imagined rows at each extreme.

        Without them, a run with no mistake in it would claim that mistakes cannot happen.
        """
        mean = self._loss / self.rows
        if math.isinf(mean):
            return math.inf, math.inf
        extremes, imagined, size = floats([self._least, self._most]), _Z**2 / 2, self.rows + _Z**2
        centre = mean + imagined * (extremes - mean).sum() / size
        squares = self._squares + self.rows * (mean - centre) ** 2
        reach = _Z * math.sqrt(squares + imagined * ((extremes - centre) ** 2).sum()) / size
        low, high = np.clip([centre - reach, centre + reach], *extremes)
        return float(min(low, mean)), float(max(high, mean))

    @quietly
    def score(self, bad: BadRows, notes: Iterable[str] = ()) -> Score:
        """There must be at least one row."""
        rows, blind = self.rows, int(np.argmin(self._blind))
        by_action = dict(zip(self.actions, self._counts.sum(axis=0).tolist(), strict=True))
        binned, posteriors, hits = self._bins
        return Score(
            rows=rows,
            mean_loss=float(self._loss / rows),
            interval=self._interval(),
            predicted_risk=float(self._risk / rows),
            blind_action=self.actions[blind],
            blind_loss=float(self._blind[blind] / rows),
            log_loss=float(self._surprise / rows),
            rejected=by_action["reject"] / rows if "reject" in by_action else None,
            counts={
                state: dict(zip(self.actions, counts, strict=True))
                for state, counts in zip(self.states, self._counts.tolist(), strict=True)
            },
            calibration=Calibration(
                self.states, binned.astype(np.intp), posteriors / binned, hits / binned
            ),
            unlabelled=self.unlabelled,
            bad_rows=bad.count,
            first_problem=bad.first,
            notes=tuple(notes),
        )


def score(
    evaluator: Evaluator | Model,
    data: Any,
    state: str,
    *,
    absent: Iterable[str] = (),
    keep_going: bool = False,
    reading: ReadOptions | None = None,
    progress: Progress = None,
) -> Score:
    """The realised loss on a path, a data frame or a dict of columns, read a chunk at a time.

    `state` names the column of true states. A bad row raises TableError or, with `keep_going`,
    is left out and counted.
    """
    if not isinstance(evaluator, Evaluator):
        evaluator = Evaluator(evaluator)
    tally = Tally(evaluator.model)
    with open_observations(evaluator, data, state, absent, reading) as observations:
        table = observations.table
        bad = BadRows(table, keep_going)
        for part in observations:
            undecided = tally.add(evaluator, part.batch, part.states, part.problems)
            bad.add(part.chunk.places, part.problems | observations.with_columns_named(undecided))
            if progress:
                progress(part.chunk.done)
    if not tally.rows:
        raise bad.nothing_left("score")
    return tally.score(bad, table.notes)
