"""Each spec in bad/ lies beside the message that it must give."""

from pathlib import Path

import pytest

from bayesdsl import limits
from bayesdsl.diagnostics import SpecError
from bayesdsl.model import load, loads

BAD = sorted(Path(__file__).with_name("bad").glob("*.bayes"))
HEAD = "states a, b\nprior uniform\n"


def refusal(text, name="<spec>"):
    with pytest.raises(SpecError) as raised:
        loads(text, name)
    return raised.value


@pytest.mark.parametrize("path", BAD, ids=lambda path: path.stem)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_message(path, line_end):
    text = path.read_text(encoding="utf-8").replace("\n", line_end)
    expected = path.with_suffix(".txt").read_text(encoding="utf-8")
    assert f"{refusal(text, path.name)}\n" == expected


def numbered(template, count, separator="\n"):
    return separator.join(template.format(i=i, next=i + 1) for i in range(count))


TOO_MUCH = {
    "brackets": (f"let x = {'[' * 5000}1{']' * 5000}", "nested more than 100"),
    "powers": ("let x = " + "1^" * 5000 + "1", "nested more than 100"),
    "conditions": ("let x = " + "1 if 0 else " * 3000 + "1", "nested more than 100"),
    "lets": (
        "input x0 typical 1\n" + numbered("let x{next} = x{i} + 1", 2000),
        "nested more than 100",
    ),
    "truncations": (
        f"feature x {{ * ~ {'truncated(' * 2000}normal(mean=0, sd=1){', low=0)' * 2000} }}",
        "nested more than 50",
    ),
    "aliases": (
        "let d0 = normal(mean=0, sd=1)\nfeature x { * ~ d2000 }\n"
        + numbered("let d{next} = d{i}", 2000),
        "nested more than 50",
    ),
    "doubling a bad distribution": (
        "let d0 = normal(mean=0, sd=-1)\nfeature x { * ~ d20 }\n"
        + numbered("let d{next} = 0.5 * d{i} + 0.5 * d{i}", 20),
        "sd must be",
    ),
    "matrix": (
        f"let v = [{'1, ' * 2001}]\nlet m = [{'v, ' * 2001}]",
        "at most 4,000,000 entries",
    ),
    "joint normal": (
        f"feature {numbered('x{i}', 2001, ', ')} {{ * ~ normal(mean=0, sd=1) }}",
        "at most 2,000 features",
    ),
    "axes": (
        numbered("input p{i} in {{only}} typical only", 70)
        + f"\nfeature x given {numbered('p{i}', 70, ', ')} {{ * ~ poisson(rate=1) }}",
        "at most 30 axes",
    ),
    "all tables": (
        numbered("input p{i} in {{0, 1, 2, 3, 4, 5, 6, 7}} typical 0", 6)
        + "\n"
        + numbered("feature x{i} given p0, p1, p2, p3, p4, p5 {{ * ~ poisson(rate=1) }}", 40),
        "limit of 20,000,000 cells",
    ),
    "errors": (numbered("let x{i} = ?", 5000), "stopped after 200 errors"),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_limit(case):
    text, message = TOO_MUCH[case]
    assert message in str(refusal(HEAD + text))


def test_size_limit():
    assert "at most 20,000,000 characters" in str(refusal(" " * (limits.SPEC_SIZE + 1)))


def test_the_nearest_of_many_names_is_suggested():
    text = HEAD + numbered("param value{i} = 1", 500) + "\nlet x = valeu417"
    assert refusal(text).diagnostics[0].hint == "did you mean 'value417'?"


def test_a_data_file_is_one_error():
    assert len(refusal("species,mass\n" + "Adelie,3700\n" * 1000).diagnostics) == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_as_the_cause(tmp_path, encoding):
    path = tmp_path / "spec.bayes"
    path.write_text(HEAD + 'title "Café"', encoding=encoding)
    with pytest.raises(SpecError, match="not UTF-8"):
        load(path)
