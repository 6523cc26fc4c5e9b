"""What someone would write without bayesdsl: `pandas`, `polars`, or `one VALUE...`."""

import pickle
import sys
from pathlib import Path

import numpy as np

model, losses = pickle.loads(Path("model.pickle").read_bytes())


def decided(rows):
    posterior = model.predict_proba(rows)
    risk = posterior @ losses.T
    columns = {"action": np.array([f"a{a}" for a in range(len(losses))])[risk.argmin(axis=1)]}
    columns |= {f"posterior_s{s}": column for s, column in enumerate(posterior.T)}
    return columns | {f"risk_a{a}": column for a, column in enumerate(risk.T)}


if sys.argv[1] == "pandas":
    import pandas as pd

    frame = pd.read_csv("in.csv")
    frame.assign(**decided(frame.to_numpy())).to_csv("pandas.csv", index=False)
elif sys.argv[1] == "polars":
    import polars as pl

    frame = pl.read_csv("in.csv")
    frame.hstack(pl.DataFrame(decided(frame.to_numpy()))).write_csv("polars.csv")
else:
    print(decided([list(map(float, sys.argv[2:]))])["action"][0])
