"""Out-of-sample loss on Hofmann's German credit data, beside scikit-learn's GaussianNB.

    python benchmarks/german_credit.py german_credit.csv

The table is not shipped. It needs a column `class` of `good` and `bad`, as in Weka's copy. Both
methods get the same folds, and the costs that were published with the data.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB

from bayesdsl import loads
from bayesdsl.fitting import fit
from bayesdsl.scoring import score

FOLDS, REPEATS = 10, 5
COSTS = """
loss {
  action \\ state | bad | good
  accept         | 5   | 0
  refuse         | 0   | 1
}
"""


def main(path: str) -> None:
    table = pd.read_csv(path)
    one_hot = pd.get_dummies(table.drop(columns="class")).to_numpy(float)
    is_good = (table["class"] == "good").to_numpy()
    costs = np.array([[5, 0], [0, 1]])
    totals: dict[str, list[float]] = {"bayesdsl fit": [], "GaussianNB": [], "refuse all": []}
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    for train, test in folds.split(one_hot, is_good):
        model = loads(fit(table.iloc[train], "class").text + COSTS)
        ours = score(model, table.iloc[test], "class")
        totals["bayesdsl fit"].append(ours.mean_loss * ours.rows)
        posterior = GaussianNB().fit(one_hot[train], is_good[train]).predict_proba(one_hot[test])
        actions = (posterior @ costs.T).argmin(axis=1)
        totals["GaussianNB"].append(costs[actions, is_good[test].astype(int)].sum())
        totals["refuse all"].append(is_good[test].sum())
    for name, losses in totals.items():
        means = np.reshape(losses, (REPEATS, FOLDS)).sum(axis=1) / len(table)
        print(
            f"{name:13} {means.mean():.3f}  (repeats from {means.min():.3f} to {means.max():.3f})"
        )


if __name__ == "__main__":
    main(sys.argv[1])
