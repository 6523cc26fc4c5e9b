"""The examples, and the specs in the language reference and the tutorial."""

import re
from pathlib import Path

import pytest

from bayesdsl.linting import lint
from bayesdsl.model import loads
from bayesdsl.syntax.formatter import format_spec

ROOT = Path(__file__).parents[2]
SPECS = {path.name: path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("examples/*.bayes"))}


@pytest.mark.parametrize("name", SPECS)
def test_is_tidy_and_has_tests(name):
    model = loads(SPECS[name], name)
    assert lint(model) == []
    assert format_spec(SPECS[name]) == SPECS[name]
    assert model.tests
