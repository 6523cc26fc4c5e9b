"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import click

from bayesdsl.cli import report
from bayesdsl.diagnostics import BayesError
from bayesdsl.evaluator import Evaluator
from bayesdsl.model import load

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".xlsx")


def pairs(items: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals and Path(item).suffix in _TABLE_SUFFIXES:
            raise click.BadParameter(
                f"{item!r} is not NAME=VALUE; for a table, write --data {item}"
            )
        if not (name and equals and value):
            raise click.BadParameter(f"{item!r} should be a name, =, and a value, as in length=55")
        if name in found:
            raise click.BadParameter(f"{name} is given twice")
        found[name] = value
    return found


def _pairs(_: click.Context, _param: click.Parameter, items: Iterable[str]) -> dict[str, str]:
    return pairs(items)


spec = click.argument("spec", type=click.Path(readable=False))
specs = click.argument(
    "specs", metavar="SPEC...", nargs=-1, required=True, type=click.Path(readable=False)
)
observation = click.argument("given", metavar="[NAME=VALUE]...", nargs=-1, callback=_pairs)
settings = click.option(
    "--set",
    "settings",
    metavar="PARAM=VALUE",
    multiple=True,
    callback=_pairs,
    help="Use another value for a param. May be repeated.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seed for simulation."
)
tolerance = click.option(
    "--tolerance",
    type=click.FloatRange(min=0, min_open=True),
    metavar="T",
    help="Where simulation is needed, go on until the uncertainty is at most T.",
)


def evaluator_for(spec: str, settings: Mapping[str, str]) -> Evaluator:
    if Path(spec).suffix in _TABLE_SUFFIXES:
        raise click.UsageError(f"{spec} looks like a table, but the spec comes first")
    return Evaluator(load(spec).with_params(settings))


def for_each(specs: Iterable[str], succeeds: Callable[[str], bool]) -> bool:
    """Whether all went well. One bad file does not stop the others."""
    all_well = True
    for path in specs:
        try:
            all_well &= succeeds(path)
        except (BayesError, OSError) as error:
            report(error)
            all_well = False
    return all_well
