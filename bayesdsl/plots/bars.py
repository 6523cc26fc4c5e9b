"""The posterior and the risks of one observation, when there is no axis to move along."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesdsl.analysis.situation import Situation
from bayesdsl.arrays import Array, floats
from bayesdsl.plots import captions
from bayesdsl.plots.chart import Chart
from bayesdsl.plots.marks import Fill, Frame, Label, Mark, boxes
from bayesdsl.plots.scales import Scale
from bayesdsl.plots.theme import state_numbers
from bayesdsl.plots.view import View

_MOST_LABELLED = 24


def posterior_bars(situation: Situation, view: View) -> Chart:
    model = situation.model
    names = Scale.of_levels("state", model.states)
    texts = [captions.figure(value) for value in situation.prior]
    x, marks = _bars("posterior probability", situation.prior, state_numbers(model), texts)
    caption = captions.assumptions(model, situation.given, situation.held)
    return Chart(view, Frame(captions.titled(model, "posterior"), caption, x, names), marks)


def risk_bars(situation: Situation, view: View) -> Chart:
    model = situation.model
    decision = situation.evaluator.decide(situation.given | situation.held)
    words, sign = captions.risk_words(model)
    values = sign * floats(list(decision.risk.values()))
    texts = [
        (captions.figure(value) if np.isfinite(value) else "forbidden")
        + ", the best" * (action == decision.action)
        for action, value in zip(model.actions, values, strict=True)
    ]
    x, marks = _bars(words, values, range(len(values)), texts)
    caption = captions.sentences(
        captions.assumptions(model, situation.given, situation.held),
        f"The decision is {decision.action}.",
    )
    title = captions.titled(model, f"{words} of each action")
    return Chart(view, Frame(title, caption, x, Scale.of_levels("action", model.actions)), marks)


def _bars(
    label: str, values: Array, colours: Sequence[int], texts: Sequence[str]
) -> tuple[Scale, list[Mark]]:
    lengths = np.where(np.isfinite(values), values, 0.0)
    half = min(0.36, 0.07 * len(values))
    marks: list[Mark] = []
    for row, (length, colour, text) in enumerate(zip(lengths, colours, texts, strict=True)):
        marks.append(Fill(boxes(0, length, row - half, row + half), colour))
        if len(values) <= _MOST_LABELLED:
            marks.append(Label(max(length, 0), row, text, (1, 0)))
    x = Scale.around(label, np.append(lengths, 0))
    return replace(x, high=float(x.at(1.22))), marks
