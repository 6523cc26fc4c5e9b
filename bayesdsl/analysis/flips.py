"""The decision as one param or input moves, and the exact values at which it changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesdsl.analysis.boundaries import survey
from bayesdsl.analysis.situation import Situation
from bayesdsl.arrays import Array, Indices
from bayesdsl.diagnostics import BayesError
from bayesdsl.evaluator import Evaluator
from bayesdsl.evaluator.outliers import Outliers
from bayesdsl.evaluator.results import NO_ACTION
from bayesdsl.model.excerpt import excerpt, features_moved_by


@dataclass(frozen=True)
class Flip:
    value: float
    below: str
    """The action just below that value."""
    above: str


class Dial:
    """A situation with one of its params or inputs left to turn."""

    def __init__(self, situation: Situation, name: str) -> None:
        self.situation, self.name = situation, name
        self.refusal: BayesError | None = None
        """Why the first value that could not be used could not."""
        self._tried: dict[float, tuple[int, Array]] = {}

    @cached_property
    def counts(self) -> bool:
        """Whether only whole numbers will do, as for the trials of a binomial."""
        situation = self.situation
        param = situation.model.params.get(self.name)
        present = param.value if param else (situation.given | situation.held)[self.name]
        if not isinstance(present, float) or not present.is_integer():
            return False
        probe = self._narrowed[0] if param else Dial(situation, self.name)
        return not any(probe.at(present + step) for step in (1e-6, -1e-6))

    def at(self, value: float | str) -> Situation | None:
        """None where the value makes the spec or the observation invalid."""
        situation, model = self.situation, self.situation.model
        try:
            if self.name in model.params:
                return Situation(Evaluator(model.with_params({self.name: value})), situation.given)
            return Situation(situation.evaluator, {**situation.given, self.name: value})
        except BayesError as error:
            self.refusal = self.refusal or error
            return None

    def _decide(self, values: Array, _line: Indices) -> tuple[Indices, Array]:
        """Actions and (actions, values) risks, with nothing more observed."""
        values = np.floor(values.ravel() + 0.5) if self.counts else values.ravel()
        if self.name in self.situation.model.inputs:
            weighing = self.situation.weigh({self.name: values}, len(values))
            return weighing.action.astype(np.intp), weighing.risk
        actions, risks = zip(*map(self._blind, values.tolist()), strict=True)
        return np.array(actions), np.transpose(risks)

    @cached_property
    def _narrowed(self) -> tuple["Dial", Array]:
        """A dial on just the features that the param moves, and the log odds from the others."""
        situation = self.situation
        moved = features_moved_by(situation.model, self.name)
        kept = {
            name
            for n in situation.evaluator.networks
            if moved.intersection(n.names)
            for name in n.names
        }
        others = [n for n in situation.evaluator.networks if n.names[0] not in kept]
        model = excerpt(situation.model, kept)
        given = {name: v for name, v in situation.given.items() if name in model.observables}
        flat = np.zeros((len(model.states), 1))
        log_odds = Outliers(others, situation.observed, np.arange(1), flat).log_odds[:, 0]
        return Dial(Situation(model, given), self.name), log_odds

    def _blind(self, value: float) -> tuple[int, Array]:
        if value not in self._tried:
            self._tried[value] = NO_ACTION, np.full(self.situation.rule.actions, np.nan)
            dial, log_odds = self._narrowed
            if turned := dial.at(value):
                blind = turned.rule.with_log_odds(turned.rule.log_prior + log_odds).blind()
                if blind[1].min() < np.inf:
                    self._tried[value] = blind
        return self._tried[value]

    def flips(self, grid: Array) -> list[Flip]:
        """Where only whole numbers will do, a flip lies halfway between two of them."""
        found = survey(self._decide, np.unique(grid)[:, None], np.arange(1)).boundaries
        actions = self.situation.model.actions
        return [
            Flip(float(f"{at:.14g}"), actions[below], actions[above])
            for at, below, above in zip(found.at, found.before, found.after, strict=True)
            if NO_ACTION not in (below, above)
        ]
