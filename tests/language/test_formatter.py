"""The formatter on clean, respaced and damaged text, and the checks on damaged text."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesdsl.diagnostics import Source, SpecError
from bayesdsl.linting import lint
from bayesdsl.model import loads
from bayesdsl.syntax.formatter import format_spec
from bayesdsl.syntax.parser import parse

EXAMPLES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted((Path(__file__).parents[2] / "examples").glob("*.bayes"))
}
PIECES = [
    *"()[]{},:|\\~*+-/^=<>%#\"'\n\r\t \0é−“\u00a0\u200b\u2028\ud800",
    *["rest", "inf", "state", "action", "given", "weights", "if", "else", "not", "expect", "+-"],
    *["0", "-1", "1e308", "1e-320", "[1, 2]", '"a"', "0/0", "normal(mean=0, sd=1)", " # note\n"],
]
repeatable = settings(max_examples=300, derandomize=True, deadline=None, database=None)


def check_formatting(text):
    def tree_and_comments(text):
        parsed = parse(Source(text))
        comments = [token.text.rstrip() for token in parsed.tokens if token.kind == "COMMENT"]
        return re.sub(r"Span\(.*?\)", "", repr(parsed.statements)), comments

    formatted = format_spec(text)
    assert tree_and_comments(formatted) == tree_and_comments(text)
    assert format_spec(formatted) == formatted


def test_layout():
    untidy = """

param  p=1/3 in[0,1]#a
let q=-p*( 2+p )^2/3   # b


input s in{ x,y }typical x
prior{a:p,b:rest}
feature f( unit = “m” ){a~normal( mean = -1,sd=1 )

  # c
      "b c"~0.5*d+
 0.5*d}
loss{

action\\state|a|魚
go|1|100
}
test "t"{
expect risk(go)=1±0.1
}
"""
    assert (
        format_spec(untidy)
        == """\
param p = 1/3 in [0, 1]     #a
let q = -p * (2 + p)^2 / 3  # b

input s in {x, y} typical x
prior { a: p, b: rest }
feature f(unit="m") {
  a     ~ normal(mean=-1, sd=1)

  # c
  "b c" ~ 0.5 * d +
    0.5 * d
}
loss {
  action \\ state | a | 魚
  go             | 1 | 100
}
test "t" {
  expect risk(go) = 1 +- 0.1
}
"""
    )


@pytest.mark.parametrize("name", EXAMPLES)
def test_spacing_does_not_change_the_result(name):
    lines = EXAMPLES[name].splitlines()
    cramped = (
        line if re.search('["#]', line) else re.sub(r" *([|~,=]) *", r"\1", line) for line in lines
    )
    assert format_spec("\r\n".join(line.strip() for line in cramped)) == EXAMPLES[name]


def test_text_that_does_not_parse_is_refused():
    with pytest.raises(SpecError, match=r"my\.bayes:1:7"):
        format_spec("prior { a: 1", "my.bayes")


@st.composite
def damaged_specs(draw):
    pieces = re.findall(r"(?s)[\w.]+|.", EXAMPLES[draw(st.sampled_from(list(EXAMPLES)))])
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(pieces)))
        new = draw(st.lists(st.sampled_from(PIECES) | st.sampled_from(pieces), max_size=2))
        pieces[at : at + draw(st.integers(0, 3))] = new
    return "".join(pieces)


@repeatable
@given(damaged_specs() | st.lists(st.sampled_from(PIECES)).map(" ".join))
def test_damaged_text_is_read_or_refused_with_a_place(text):
    try:
        lint(loads(text))
    except SpecError as error:
        assert all(re.match(r"<spec>:\d+:\d+: error: ", str(each)) for each in error.diagnostics)


@repeatable
@given(damaged_specs())
def test_formatting_keeps_the_tree_and_the_comments_and_is_idempotent(text):
    with suppress(SpecError):
        check_formatting(text)
