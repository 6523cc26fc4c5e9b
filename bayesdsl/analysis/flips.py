"""The decision as one param or input moves, and the exact values at which it changes."""

from dataclasses import dataclass

import numpy as np

from bayesdsl.analysis.boundaries import survey
from bayesdsl.analysis.situation import Situation
from bayesdsl.arrays import Array, Indices
from bayesdsl.diagnostics import BayesError
from bayesdsl.evaluator import Evaluator
from bayesdsl.evaluator.results import NO_ACTION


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

    def decide(self, values: Array, _line: Indices | None = None) -> tuple[Indices, Array]:
        """Actions and (actions, values) risks, with nothing more observed."""
        if self.name in self.situation.model.inputs:
            weighing = self.situation.weigh({self.name: values.ravel()}, values.size)
            return weighing.action.astype(np.intp), weighing.risk
        actions = np.full(values.size, NO_ACTION)
        risks = np.full((self.situation.rule.actions, values.size), np.nan)
        for index, value in enumerate(values.ravel().tolist()):
            if turned := self.at(value):
                action, risks[:, index] = turned.rule.blind()
                actions[index] = action if risks[action, index] < np.inf else NO_ACTION
        return actions, risks

    def flips(self, grid: Array) -> list[Flip]:
        found = survey(self.decide, np.unique(grid)[:, None], np.arange(1)).boundaries
        actions = self.situation.model.actions
        return [
            Flip(float(f"{at:.14g}"), actions[below], actions[above])
            for at, below, above in zip(found.at, found.before, found.after, strict=True)
            if NO_ACTION not in (below, above)
        ]
