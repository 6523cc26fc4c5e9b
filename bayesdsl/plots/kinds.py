"""The kinds of plot: which suit a model, and how each is made."""

from collections.abc import Collection
from dataclasses import replace

from bayesdsl.analysis.situation import Situation
from bayesdsl.arrays import quietly
from bayesdsl.diagnostics import BayesError, listed, quoted, suggestion
from bayesdsl.evaluator import Evaluator
from bayesdsl.evaluator.encoding import is_missing, known_name
from bayesdsl.model import Model
from bayesdsl.plots import bars, choosing
from bayesdsl.plots.chart import Chart
from bayesdsl.plots.plane import plane_regions
from bayesdsl.plots.profiles import Profile
from bayesdsl.plots.slices import Slice
from bayesdsl.plots.view import View

KINDS = {
    "regions": "which action is taken where, over one or two features or inputs",
    "densities": "one feature's distribution in each state",
    "posterior": "each state's probability, along a feature or input",
    "risk": "each action's expected loss, along a feature or input",
}


def _obstacle(model: Model, kind: str, given: Collection[str]) -> str | None:
    """Why a kind does not apply, if it does not."""
    free = [name for name in model.features if name not in given]
    if kind == "regions" and not choosing.candidates(model, given):
        return "it needs a feature or an input that is not given"
    if kind == "densities" and not free:
        return "it needs a feature that is not given"
    return None


def kinds_for(model: Model, given: Collection[str] = ()) -> list[str]:
    """The kinds that apply with these names observed, the most telling first."""
    kinds = [kind for kind in KINDS if not _obstacle(model, kind, given)]
    if kinds[0] != "regions":
        kinds.sort(key=lambda kind: kind != "risk")
    return kinds


def axis_choices(model: Model, kind: str) -> list[str]:
    """What `x` may be for a kind, and `y` too for `regions`."""
    if kind in ("regions", "posterior", "risk"):
        return list(model.observables)
    return list(model.features) if kind == "densities" else []


@quietly
def prepare(evaluator: Evaluator, view: View | None = None) -> Chart:
    """Does all the computing for a plot. Raises BayesError if the view does not suit the model."""
    view, model = view or View(), evaluator.model
    given = {known_name(model, n): v for n, v in view.given.items() if not is_missing(v)}
    on_axes = [name for name in (view.x, view.y) if name]
    held = [name for name in given if name not in on_axes]
    kind = view.kind or kinds_for(model, held)[0]
    if kind not in KINDS:
        raise BayesError(f"there is no plot {quoted(kind)}; {suggestion(kind, KINDS, 'kinds')}")
    if obstacle := _obstacle(model, kind, held):
        others = listed(kinds_for(model, held), "or")
        raise BayesError(f"cannot plot {kind}: {obstacle}; try {others}")
    if view.y and kind != "regions":
        raise BayesError(f"a {kind} plot has no y to choose; only regions has")
    view = replace(view, kind=kind, given=given)
    return _over_observations(evaluator, view)


def _over_observations(evaluator: Evaluator, view: View) -> Chart:
    model = evaluator.model
    x, y = (known_name(model, name) if name else None for name in (view.x, view.y))
    if x and x == y:
        raise BayesError(f"{x} cannot be on both axes")
    if view.kind == "densities" and x in model.inputs:
        raise BayesError(f"{x} is an input, so it has no distribution; try posterior or risk")
    if not x:
        situation = Situation(evaluator, {n: v for n, v in view.given.items() if n != y})
        names = choosing.candidates(model, {*view.given, y or ""}, inputs=view.kind != "densities")
        count = 2 if view.kind == "regions" and not y else 1
        chosen = [*choosing.most_telling(situation, model, names, count), *filter(None, [y])]
        if not chosen:
            return (bars.risk_bars if view.kind == "risk" else bars.posterior_bars)(situation, view)
        x, y = chosen[0], chosen[1] if len(chosen) > 1 else None
    through = Slice(evaluator, replace(view, x=x, y=y))
    if y:
        return plane_regions(through)
    chart: Chart = getattr(Profile(through), str(view.kind))()
    return chart
