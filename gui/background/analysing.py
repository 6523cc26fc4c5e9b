"""The jobs that can take seconds."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import NamedTuple

from bayesdsl import analysis, testing

from .checking import Observation, Spec, evaluator_for


class Rank(IntEnum):
    """The order in which they are done. The last two are the slowest on a large spec."""

    EVIDENCE = auto()
    TESTS = auto()
    SUMMARY = auto()
    INFORMATION = auto()
    FLIP = auto()


class Tested(NamedTuple):
    outcome: testing.Outcome
    settings: tuple[str, ...]
    """The params that the test sets for itself."""


class Summary(NamedTuple):
    risk: analysis.Figure
    error: analysis.Figure
    actions: tuple[str, ...]
    rates: Mapping[str, Mapping[str, analysis.Figure]]
    held: Observation
    """Every input, whether it was given or is at its typical value."""


def run_tests(spec: Spec) -> list[Tested]:
    model = evaluator_for(spec).model
    pairs = zip(testing.run_tests(model), model.tests, strict=True)
    return [Tested(outcome, tuple(test.settings)) for outcome, test in pairs]


def summarise(spec: Spec, inputs: Observation) -> Summary:
    evaluator = evaluator_for(spec)
    rule = analysis.analyze(evaluator, inputs)
    figures = (rule.bayes_risk, rule.bayes_error)
    held = {**rule.given, **rule.held}
    return Summary(*figures, evaluator.actions, rule.action_given_state, held)


def weigh_evidence(spec: Spec, observation: Observation) -> analysis.Explanation:
    """Without the search for a param that would flip the decision, which is the slow part."""
    return analysis.explain(evaluator_for(spec), observation, flips=False)


def explain(spec: Spec, observation: Observation) -> analysis.Explanation:
    return analysis.explain(evaluator_for(spec), observation)


def value_measurements(spec: Spec, observation: Observation) -> analysis.Information:
    return analysis.value_of_information(evaluator_for(spec), observation)
