"""The jobs on a user's table. It stays in the worker, and the window is sent a page at a time.

The window imports this too, so whatever loads polars is imported late.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesdsl import plots
from bayesdsl.diagnostics import BayesError
from bayesdsl.tables.options import ReadOptions

from .checking import Observation, Spec, evaluator_for

if TYPE_CHECKING:
    from bayesdsl.tables.observations import Rows
    from bayesdsl.tables.review import Review

PAGE = 100
_MOST_DOTS, _MOST_PLOTTED_CELLS = 5000, 500_000

Page = list[tuple[int, tuple[Any, ...]]]
"""Each row's place in the file, and its cells."""


@dataclass(frozen=True)
class Source:
    path: Path
    reading: ReadOptions = field(default_factory=ReadOptions)
    allows_absent: bool = False
    state: str | None = None
    """The column of true states; empty if there is none, and None to look for one."""
    visit: int = 0
    """Goes up to have the file read again."""


class Loss(NamedTuple):
    """As `Score` has them, which the window could not unpickle without loading polars."""

    rows: int
    mean: float
    interval: tuple[float, float]
    predicted: float
    blind_action: str
    blind: float


@dataclass(frozen=True)
class Overview:
    spec: Spec
    source: Source
    headers: tuple[str, ...]
    own_columns: int
    rows: int
    bad_rows: int
    action_counts: Mapping[str, int]
    state: str
    loss: Loss | None
    plotted: plots.Rows
    calibration: plots.Chart | None
    notes: tuple[str, ...]


class Exported(NamedTuple):
    rows: int
    bad_rows: int
    prefix: str


def overview(spec: Spec, source: Source) -> Overview:
    from bayesdsl.scoring import score

    review, evaluator = _review(spec, source), evaluator_for(spec)
    state = _state_column(review, evaluator.states) if source.state is None else source.state
    loss, calibration, notes = None, None, list(review.notes)
    if state:
        try:
            s = score(evaluator, source.path, state, keep_going=True, **_options(spec, source))
        except BayesError as error:
            notes.append(str(error))
        else:
            loss = Loss(
                s.rows, s.mean_loss, s.interval, s.predicted_risk, s.blind_action, s.blind_loss
            )
            chart = plots.prepare(evaluator, plots.View("calibration", calibration=s.calibration))
            calibration = replace(chart, view=plots.View("calibration"))
            if s.bad_rows > len(review.bad_rows):
                unknown = s.bad_rows - len(review.bad_rows)
                notes.append(f"rows left out of the loss for an unknown true state: {unknown:,}")
    rows = _rows(spec, source, state if loss else None)
    count = min(len(rows), _MOST_DOTS, _MOST_PLOTTED_CELLS // max(len(rows.values), 1))
    if count < len(rows):
        notes.append(f"the plot shows a random {count:,} of the rows")
    chosen = np.random.default_rng(0).choice(len(rows), count, replace=False)
    plotted = plots.Rows(
        {name: column[chosen] for name, column in rows.values.items()},
        None if rows.states is None else rows.states[chosen],
    )
    return Overview(
        spec=spec,
        source=source,
        headers=review.headers,
        own_columns=review.own_columns,
        rows=len(review),
        bad_rows=len(review.bad_rows),
        action_counts=review.action_counts,
        state=state,
        loss=loss,
        plotted=plotted,
        calibration=calibration,
        notes=tuple(notes),
    )


def page(spec: Spec, source: Source, only_bad: bool, number: int) -> Page:
    review, stretch = _review(spec, source), slice(number * PAGE, (number + 1) * PAGE)
    rows = review.bad_rows[stretch] if only_bad else stretch
    return list(zip(review.places[rows].tolist(), review.page(rows), strict=True))


def observation_at(spec: Spec, source: Source, place: int) -> Observation:
    rows, model = _rows(spec, source, None), evaluator_for(spec).model
    if place in rows.problems:
        raise BayesError(rows.problems[place])
    index = int(np.searchsorted(rows.places, place))
    observation: dict[str, float | str] = {}
    for name, column in rows.values.items():
        value, levels = float(column[index]), model.observables[name].levels
        if not (value < 0 if levels else np.isnan(value)):
            observation[name] = levels[int(value)] if levels else value
    return observation


def export(spec: Spec, source: Source, destination: Path) -> Exported:
    """Bad rows are kept, each with its reason."""
    from bayesdsl.tables.deciding import decide_file

    review, prefix = _review(spec, source), ""
    own, ours = set(review.headers[: review.own_columns]), review.headers[review.own_columns :]
    while any(prefix + name in own for name in ours):
        prefix += "bayes_"
    options: dict[str, Any] = _options(spec, source) | {"prefix": prefix, "keep_going": True}
    written = decide_file(evaluator_for(spec), source.path, destination, **options)
    return Exported(written.rows, written.bad_rows, prefix)


def headers(source: Source) -> list[str]:
    from bayesdsl.tables.opening import read_headers

    return read_headers(source.path, source.reading)


def fit(source: Source, ignore: list[str], uniform_prior: bool) -> tuple[str, list[str]]:
    """The spec's text, and any warnings."""
    from bayesdsl import fitting

    fitted = fitting.fit(
        source.path,
        source.state or "",
        ignore=ignore,
        uniform_prior=uniform_prior,
        keep_going=True,
        reading=source.reading,
    )
    return fitted.text, list(fitted.warnings)


def forget() -> None:
    _review.cache_clear()
    _rows.cache_clear()


def _options(spec: Spec, source: Source) -> dict[str, Any]:
    model = evaluator_for(spec).model
    optional = [name for name in model.features if name not in model.required]
    return {"absent": optional if source.allows_absent else (), "reading": source.reading}


@lru_cache(maxsize=1)
def _review(spec: Spec, source: Source) -> "Review":
    from bayesdsl.tables.review import review

    forget()  # Or two tables would be in memory at once.
    return review(evaluator_for(spec), source.path, **_options(spec, source))


@lru_cache(maxsize=1)
def _rows(spec: Spec, source: Source, state: str | None) -> "Rows":
    from bayesdsl.tables.observations import read_rows

    return read_rows(
        evaluator_for(spec), source.path, state, keep_going=True, **_options(spec, source)
    )


def _state_column(review: "Review", states: tuple[str, ...]) -> str:
    """The one column that holds the states' names, if just one does."""
    first_rows, found = review.page(slice(0, PAGE)), []
    for index, header in enumerate(review.headers[: review.own_columns]):
        if header == "state":
            return header
        if sum(row[index] in states for row in first_rows) > 0.9 * len(first_rows):
            found.append(header)
    return found[0] if len(found) == 1 else ""
