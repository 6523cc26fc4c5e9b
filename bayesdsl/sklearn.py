"""A spec as a scikit-learn classifier. Needs the `sklearn` extra."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from bayesdsl.arrays import Array
from bayesdsl.diagnostics import BayesError, counted, listed
from bayesdsl.evaluator import Evaluator
from bayesdsl.fitting import fit
from bayesdsl.model import Model, load
from bayesdsl.tables.deciding import decide_chunk
from bayesdsl.tables.frames import as_series
from bayesdsl.tables.observations import open_observations, state_levels
from bayesdsl.tables.table import BadRows

__all__ = ["BayesClassifier"]

_STATE = "(state)"


class BayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Wraps a spec, or fits one. `predict` gives states, and `decide` gives actions.

    `spec` is a path or a Model, and `params` sets its params. It is used as it is or, with `refit`,
    its features get new numbers from the training rows. Without one, a spec is fitted with the
    other arguments, which are those of `bayesdsl.fit`.

    A data frame's columns match features by name. An array's are the spec's features and then its
    inputs, in order, or else x0, x1 and so on. Numbers are normal unless `families` says otherwise.
    """

    def __init__(
        self,
        spec: Model | str | os.PathLike[str] | None = None,
        *,
        refit: bool = False,
        params: Mapping[str, Any] | None = None,
        families: Mapping[str, str] | None = None,
        joint: Sequence[Sequence[str]] = (),
        shared_covariance: bool = False,
        uniform_prior: bool = False,
        smooth: float = 1.0,
    ) -> None:
        self.spec = spec
        self.refit = refit
        self.params = params
        self.families = families
        self.joint = joint
        self.shared_covariance = shared_covariance
        self.uniform_prior = uniform_prior
        self.smooth = smooth

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Sets `model_`, its text `spec_`, `classes_` and `actions_`."""
        y = column_or_1d(validate_data(self, y=y), warn=True)
        check_classification_targets(y)
        model = self.spec if isinstance(self.spec, Model | None) else load(self.spec)
        if model is None and self.params:
            raise BayesError("params are those of a spec, but no spec is given")
        model = model and model.with_params(self.params or {})
        table = self._table(X, model, reset=True)
        check_consistent_length(X, y)
        seen = np.unique(y)
        if model is None and len(seen) < 2:
            raise BayesError("y holds one class, but a spec needs two states")
        if model is None or self.refit:
            model = self._fitted({**table, _STATE: y}, model)
        self.model_, self.spec_ = model, model.source.text
        self.actions_ = np.array(model.actions, dtype=object)
        self.classes_, self._states = _classes(model, seen)
        self._evaluator = Evaluator(model)
        return self

    def _fitted(self, table: dict[str, Any], like: Model | None) -> Model:
        # A guess at levels or ids would differ from fold to fold, and refuse unseen numbers.
        numeric = [
            name
            for name, column in table.items()
            if name != _STATE and _holds_varied_numbers(column)
        ]
        families = dict(self.families or {})
        if like is None:
            families = dict.fromkeys(numeric, families.get("*", "normal")) | families
        fitted = fit(
            table,
            _STATE,
            like=like,
            families=families,
            joint=self.joint,
            shared_covariance=self.shared_covariance,
            uniform_prior=self.uniform_prior,
            smooth=self.smooth,
        )
        left_out = [f"left out {name}: {why}" for name, why in fitted.left_out.items()]
        for message in (*left_out, *fitted.warnings):
            warnings.warn(message, stacklevel=3)
        return fitted.model

    def _table(self, X: Any, model: Model | None, reset: bool) -> dict[str, Any]:
        is_frame = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        if is_frame and len(X) and len(X.columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return {name: X[name] for name in X.columns}
        array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        names = getattr(self, "feature_names_in_", None)
        if names is None:
            names = [f"x{index}" for index in range(array.shape[1])]
            if self.spec is not None and model:
                names = list(model.observables)
        if len(names) != array.shape[1]:
            has = counted(array.shape[1], "column")
            raise BayesError(f"X has {has}, but the spec takes {listed(names) or 'none'}")
        return dict(zip(names, array.T, strict=True))

    def _decide(self, X: Any) -> tuple[Array, Array, Array]:
        """Posteriors, risks and the indices of actions."""
        check_is_fitted(self)
        table, parts = self._table(X, self.model_, reset=False), []
        with open_observations(self._evaluator, table) as observations:
            for part in observations:
                parts.append(decide_chunk(observations, part))
                BadRows(observations.table, False).add(part.chunk.places, parts[-1].problems)
        return (
            np.concatenate([each.posterior for each in parts]),
            np.concatenate([each.risk for each in parts]),
            np.concatenate([each.action_index for each in parts]),
        )

    def predict_proba(self, X: Any) -> Array:
        """Posteriors, in the order of `classes_`."""
        return np.asarray(self._decide(X)[0][:, self._states])

    def predict(self, X: Any) -> Array:
        """Each row's most probable state, whatever the losses."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[most_probable])

    def predict_risk(self, X: Any) -> Array:
        """Expected losses, in the order of `actions_`."""
        return self._decide(X)[1]

    def decide(self, X: Any) -> Array:
        """Each row's action of least expected loss."""
        chosen = self._decide(X)[2]
        return np.asarray(self.actions_[chosen])


def _holds_varied_numbers(column: Any) -> bool:
    series = as_series("", column)
    if not series.dtype.is_numeric():
        return False
    return series.cast(float).drop_nans().drop_nulls().n_unique() > 1


def _classes(model: Model, seen: Array) -> tuple[Array, Array]:
    """The states as y spells them, sorted, and where each lies among the model's."""
    levels = state_levels(model)
    spelled = {levels.read(label): label for label in seen}
    if len(spelled) < len(seen):
        raise BayesError(f"some of the classes {listed(seen)} are spellings of one state")
    if len(spelled) == len(model.states):
        return seen, np.array(list(spelled))
    kind = object if seen.dtype.kind in "OU" else seen.dtype
    classes = np.array([spelled.get(i, state) for i, state in enumerate(model.states)], kind)
    return np.sort(classes), np.argsort(classes)
