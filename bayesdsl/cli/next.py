"""bayesdsl next"""

import click

from bayesdsl.analysis import value_of_information
from bayesdsl.cli import options
from bayesdsl.cli.output import number, print_json, print_table, progress_bar, say
from bayesdsl.cli.rules import risk_word, show_heading


@click.command("next")
@options.spec
@options.observation
@options.settings
@options.seed
@options.as_json
def command(
    spec: str, given: dict[str, str], settings: dict[str, str], seed: int, as_json: bool
) -> None:
    """Say which feature is worth measuring next.

    It looks one measurement ahead.
    """
    evaluator = options.evaluator_for(spec, settings)
    with progress_bar("valuing") as progress:
        found = value_of_information(evaluator, given, seed, progress)
    if as_json:
        print_json(found)
        return
    model, values = evaluator.model, found.value_of_information
    show_heading(model, found.given, found.held)
    net = {name: figure.value - found.cost[name] for name, figure in values.items()}
    rows = (
        [name, str(values[name]), number(found.cost[name], 7), number(net[name], 7)]
        for name in sorted(net, key=lambda name: -net[name])
    )
    print_table(
        [
            ["measuring", "value", "cost", "net"],
            *rows,
            ["the state itself", str(found.perfect_information)],
        ]
    )
    say()
    now = number(-found.risk if model.losses.is_utility else found.risk, 7)
    say(f"acting now: {found.action}, with {risk_word(model, 'risk')} {now}")
    nothing = "nothing is worth its cost" if values else "everything is observed"
    say(f"next: {f'measure {found.next}' if found.next else nothing}")
