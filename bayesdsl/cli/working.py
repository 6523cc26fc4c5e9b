"""One decision, with its working laid out as a textbook would."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bayesdsl.cli.output import assignments, from_log, number, print_json, print_table, say, warn
from bayesdsl.diagnostics import listed
from bayesdsl.evaluator import Decision, Evaluator

if TYPE_CHECKING:
    from bayesdsl.analysis import Explanation


def show_decision(
    evaluator: Evaluator, given: Mapping[str, str], explain: bool, as_json: bool
) -> None:
    decision = evaluator.decide(given)
    explanation = None
    if explain:
        from bayesdsl import analysis

        explanation = analysis.explain(evaluator, given)
    if as_json:
        print_json(vars(decision) | ({"explanation": explanation} if explanation else {}))
    else:
        _show_working(evaluator, given, decision)
        if explanation:
            _show_explanation(explanation)
    if explanation and explanation.warning:
        warn(explanation.warning)


def _show_working(evaluator: Evaluator, given: Mapping[str, str], decision: Decision) -> None:
    model = evaluator.model
    if model.title:
        say(model.title)
    say(f"observed: {assignments(given) or 'nothing'}")
    if decision.unobserved:
        say(f"not observed: {listed(decision.unobserved)}")
    say()
    by_state = (
        [state, number(prior), from_log(decision.log_likelihood[state]), number(posterior)]
        for (state, prior), posterior in zip(
            decision.prior.items(), decision.posterior.values(), strict=True
        )
    )
    print_table([["state", "prior", "likelihood", "posterior"], *by_state])
    say()
    say(f"  evidence {from_log(decision.log_evidence)}, MAP error {number(decision.map_error)}")
    say()
    sign, heading = (-1, "expected utility") if model.losses.is_utility else (1, "risk")
    by_action = (
        [action, number(sign * risk), "<- best" if action == decision.action else ""]
        for action, risk in decision.risk.items()
    )
    print_table([["action", heading], *by_action])
    say()
    say(f"decision: {decision.action}")


def _show_explanation(explanation: "Explanation") -> None:
    weights = [("prior", explanation.prior_weight)]
    weights += sorted(
        ((", ".join(each.features), each.weight) for each in explanation.evidence),
        key=lambda each: -abs(each[1]),
    )
    weights.append(("posterior", sum(weight for _, weight in weights)))
    rows = ([source, f"{weight:+.4g}", from_log(weight)] for source, weight in weights)
    say()
    print_table([[f"{explanation.state} against {explanation.rival}", "log odds", "odds"], *rows])
    say()
    if explanation.margin is not None:
        say(f"runner-up: {explanation.runner_up}, behind by {number(explanation.margin)}")
    if flip := explanation.nearest_flip:
        change = f"{flip.param} from {number(flip.present)} past {number(flip.value)}"
        say(f"nearest flip: moving {change} would choose {flip.action}")
    else:
        say("nearest flip: none was found by moving one param")
