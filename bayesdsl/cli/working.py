"""One decision, with its working laid out as a textbook would."""

from collections.abc import Mapping

from bayesdsl.cli.output import assignments, from_log, number, print_json, print_table, say
from bayesdsl.diagnostics import listed
from bayesdsl.evaluator import Decision, Evaluator


def show_decision(
    evaluator: Evaluator, given: Mapping[str, str], explain: bool, as_json: bool
) -> None:
    decision = evaluator.decide(given)
    if as_json:
        print_json(decision)
    else:
        _show_working(evaluator, given, decision)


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
