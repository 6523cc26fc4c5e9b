"""bayesdsl decide"""

import click

from bayesdsl.cli import options
from bayesdsl.cli.working import show_decision


@click.command("decide")
@options.spec
@options.observation
@click.option("--explain", is_flag=True, help="Say what weighed most, and what would change it.")
@options.settings
@options.as_json
def command(
    spec: str, given: dict[str, str], explain: bool, settings: dict[str, str], as_json: bool
) -> None:
    """Choose the action of least expected loss.

    A feature that is left out is integrated out.

    \b
      bayesdsl decide fish.bayes length=55 habitat=sea
    """
    show_decision(options.evaluator_for(spec, settings), given, explain, as_json)
