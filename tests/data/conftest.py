import csv
import io

import pytest
from click.testing import CliRunner

from bayesdsl.cli import main

PARCELS = """
states light, heavy
prior { light: 0.7, heavy: rest }
feature mass(column="Mass (g)") {
  light ~ normal(mean=900, sd=400)
  heavy ~ normal(mean=2000, sd=600)
}
feature wrap {
  state \\ wrap | none | paper | 3
  light        | 0.5  | 0.3   | 0.2
  heavy        | 0.1  | 0.3   | 0.6
}
feature fragile {
  light ~ bernoulli(p=0.4)
  heavy ~ bernoulli(p=0.1)
}
loss {
  action \\ state | light | heavy
  bike           | 0     | 5
  van            | 2     | 0
  reject         | 1     | 1
}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, which holds parcels.bayes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parcels.bayes").write_text(PARCELS, encoding="utf-8")
    return tmp_path


@pytest.fixture
def bayesdsl(folder):
    def run(*arguments, stdin=None, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def decide(bayesdsl, folder):
    """Decides a table's content with parcels.bayes. The result has the output's `rows`."""

    def run(content, *flags, name="t.csv", status=0):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        result = bayesdsl("decide", "parcels.bayes", "--data", name, *flags, status=status)
        result.rows = list(csv.DictReader(io.StringIO(result.stdout_bytes.decode(), newline="")))
        return result

    return run
