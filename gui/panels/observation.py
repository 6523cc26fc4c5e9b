"""One observation: what is decided for it, why, and what to measure next."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TypeVar

from PySide6.QtWidgets import QFrame, QInputDialog, QLabel, QWidget

from bayesdsl.analysis import Explanation, Information
from bayesdsl.evaluator import Decision

from ..background import analysing, checking
from ..background.checking import Observation, Spec
from ..background.lanes import Lane
from ..live import Live
from ..theme import colours
from ..widgets import (
    Line,
    boxed,
    button,
    column,
    label,
    number,
    probability,
    row,
    say,
    scrolled,
    sentence,
    strip,
    tip,
)
from .bars import Bar, Bars
from .form import Form

T = TypeVar("T")


class Section(QWidget):
    """A heading, bars and a remark. It is greyed while a newer answer is on its way."""

    def __init__(self, hint: str, full_scale: float = 0.0) -> None:
        super().__init__()
        self.heading = label(tone="heading", wrap=True)
        self.heading.setToolTip(tip(hint))
        self.bars, self.remark = Bars(full_scale), label(tone="muted", wrap=True)
        self.setLayout(column(self.heading, self.bars, self.remark, gap=2))
        self.hide()

    def fill(self, heading: str, bars: list[Bar], remark: str = "") -> None:
        self.heading.setText(heading)
        self.bars.show_bars(bars)
        say(self.remark, remark)
        self.show()


class ObservationPanel(QWidget):
    def __init__(self, live: Live) -> None:
        super().__init__()
        self._live = live
        self._asked: tuple[Spec, Observation] | None = None
        self._fresh: set[str] = set()
        self.decision: Decision | None = None
        self._explanation: Explanation | None = None
        self._information: Information | str | None = None

        self.form = Form(live)
        self.clear_button = button("Clear", "Observe nothing", self.clear)
        self.save_button = button(
            "Save as test", "Keep this decision as a test (Ctrl+T)", self.save_as_test
        )
        self.action, self._basis, self._swatch = Line(), Line(tone="muted"), QLabel()
        font = self.action.font()
        font.setPointSizeF(font.pointSizeF() * 1.6)
        font.setBold(True)
        self.action.setFont(font)
        self._swatch.setFixedWidth(6)
        self._verdict = boxed(row(self._swatch, column(self._basis, self.action), gap=9))
        self.complaint, self.warning = (
            label(tone="bad", wrap=True),
            label(tone="caution", wrap=True),
        )
        self.posterior = Section("The probability of each state, given the observation.", 1.0)
        self.risk = Section("Each action's loss, averaged over the posterior. The best is taken.")
        self.evidence = Section(
            "The natural log of each likelihood ratio. With the prior's, they add up to the log "
            "odds of the most probable state against the next."
        )
        self.next = Section("How much the expected loss would fall if that one were measured.")
        rule = QFrame()
        rule.setObjectName("strip")
        rule.setFixedHeight(1)
        answers = column(
            *(self.complaint, self._verdict, self.warning),
            *(self.posterior, self.risk, self.evidence, self.next),
            margin=(12, 10),
            gap=10,
        )
        self._answers = boxed(answers)
        bar = strip(Line("Observation", "strong"), None, self.clear_button, self.save_button)
        self._forms = scrolled(self.form)
        self.setLayout(column(bar, self._forms, rule, scrolled(boxed(column(self._answers, None)))))
        self.setMinimumWidth(250)

        self.form.rebuilt.connect(self._fit_form)
        for signal in (live.changed, live.observed, live.cleared, self.form.misread):
            signal.connect(self._ask)
        live.checked.connect(self._grey_what_is_stale)
        self._refuse("")

    def clear(self) -> None:
        self.form.show_observation({})

    def save_as_test(self) -> None:
        live = self._live
        if not (self.save_button.isEnabled() and self.decision and live.outline):
            return
        names = (f"{self.decision.action} case {n}" for n in count(1))
        proposal = next(name for name in names if name not in live.outline.test_names)
        name, agreed = QInputDialog.getText(
            self, "Save as test", "Name of the test:", text=proposal
        )
        if agreed:
            change = partial(
                checking.add_test, name=name.strip() or proposal, observation=live.observation
            )
            live.edit(change, then=lambda: live.editor.go_to(live.editor.blockCount() - 1))

    def restyle(self) -> None:
        self._show_answers()

    def resizeEvent(self, event: object) -> None:
        self._fit_form()

    def _fit_form(self) -> None:
        """However many features there are, the decision stays in sight."""
        wanted = self.form.sizeHint().height() if self._live.outline else 0
        self._forms.setFixedHeight(min(wanted, self.height() * 36 // 100))

    def _ask(self) -> None:
        live = self._live
        if not live.spec or self.form.mistakes:
            self._asked = None
            live.workers.text.cancel("decision")
            self._refuse("\n".join(map(sentence, self.form.mistakes.values())))
            return
        if (asked := (live.spec, live.observation)) == self._asked:
            return
        self._asked, self._fresh = asked, set()

        def submit(
            lane: Lane,
            key: str,
            job: Callable[[Spec, Observation], T],
            take: Callable[[T], None],
            failed: Callable[[str], None],
            rank: int = 0,
        ) -> None:
            def done(answer: T) -> None:
                if asked == self._asked:
                    self._fresh.add(key)
                take(answer)
                self._show_answers()

            lane.submit(key, partial(job, *asked), done, failed, rank, live.is_dragging)

        text, analysis = live.workers.text, live.workers.analysis
        submit(text, "decision", checking.decide, self._take_decision, self._refuse)
        submit(
            analysis, "evidence", analysing.explain, self._take_explanation, self._lack_evidence, 1
        )
        submit(
            analysis,
            "next",
            analysing.value_measurements,
            self._take_information,
            self._lack_information,
            2,
        )
        self._grey_what_is_stale()

    def _take_decision(self, decision: Decision) -> None:
        self.decision = decision
        say(self.complaint, "")

    def _take_explanation(self, explanation: Explanation) -> None:
        self._explanation = explanation

    def _take_information(self, information: Information) -> None:
        self._information = information

    def _lack_evidence(self, reason: str) -> None:
        self._explanation = None
        self._show_answers()
        if self.decision:
            self.evidence.fill("Evidence", [], sentence(reason))

    def _lack_information(self, reason: str) -> None:
        self._information = reason
        self._show_answers()

    def _refuse(self, reason: str) -> None:
        self._live.workers.analysis.cancel("evidence", "next")
        self.decision = self._explanation = self._information = None
        say(self.complaint, reason and sentence(reason))
        self._show_answers()

    def _grey_what_is_stale(self) -> None:
        is_broken = bool(self._live.error)
        self._answers.setEnabled(not is_broken)
        self.save_button.setEnabled(self.decision is not None and not is_broken)
        for key, section in (("evidence", self.evidence), ("next", self.next)):
            section.setEnabled(key in self._fresh)

    def _show_answers(self) -> None:
        decision, explanation = self.decision, self._explanation
        self._grey_what_is_stale()
        self._verdict.setVisible(decision is not None)
        say(
            self.warning,
            sentence(explanation.warning) if explanation and explanation.warning else "",
        )
        if decision is None:
            self.action.setText("")
            for section in (self.posterior, self.risk, self.evidence, self.next):
                section.hide()
            return
        self._show_decision(decision)
        if explanation:
            self._show_evidence(explanation)
        if self._information is None or not decision.unobserved:
            self.next.hide()
        elif isinstance(self._information, str):
            self.next.fill("Worth measuring next", [], sentence(self._information))
        else:
            self._show_information(self._information)

    def _show_decision(self, decision: Decision) -> None:
        live = self._live
        actions, states = live.palette
        self._basis.setText("Decision" if live.observation else "Decision, with nothing observed")
        self.action.setText(decision.action)
        self.action.setToolTip(tip(decision.action))
        style = f"background: {actions.get(decision.action, 'gray')}; border-radius: 3px"
        if style != self._swatch.styleSheet():
            self._swatch.setStyleSheet(style)
        posteriors = decision.posterior.items()
        bars = [Bar(s, p, probability(p), states.get(s, "gray"), p) for s, p in posteriors]
        self.posterior.fill("Posterior", bars)
        sign = -1 if live.outline and live.outline.is_utility else 1
        bars = [
            Bar(a, sign * r, number(sign * r), actions.get(a, "gray"), -r, a == decision.action)
            for a, r in decision.risk.items()
        ]
        heading = "Expected utility: highest wins" if sign < 0 else "Risk: lowest wins"
        self.risk.fill(heading, bars)

    def _show_evidence(self, why: Explanation) -> None:
        states = self._live.palette.states
        weights = [("prior", why.prior_weight)]
        weights += [(", ".join(each.features), each.weight) for each in why.evidence]
        bars = [
            Bar(name, w, f"{w:+.3g}", states.get(why.state if w > 0 else why.rival, "gray"), abs(w))
            for name, w in weights
        ]
        remarks = []
        if why.runner_up is not None and why.margin is not None:
            remarks.append(f"Next best is {why.runner_up}, behind by {number(why.margin, 3)}.")
        if flip := why.nearest_flip:
            side = "above" if flip.value > flip.present else "below"
            side = "past" if flip.value == flip.present else side
            remarks.append(f"With {flip.param} {side} {number(flip.value)}, {flip.action} wins.")
        self.evidence.fill(f"Evidence for {why.state} over {why.rival}", bars, " ".join(remarks))

    def _show_information(self, worth: Information) -> None:
        look = colours()
        bars = [
            Bar(name, v.value, number(v.value, 3), look.accent, v.value, name == worth.next)
            for name, v in worth.value_of_information.items()
        ]
        if worth.next is None:
            costs = any(worth.cost.values())
            remark = "None is worth its cost." if costs else "None alone would lower the risk."
        elif cost := worth.cost[worth.next]:
            remark = f"Measure {worth.next}: it gains most, after its cost of {number(cost)}."
        else:
            remark = f"Measure {worth.next}: it gains most."
        self.next.fill("Worth measuring next", bars, remark)
