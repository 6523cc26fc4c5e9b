"""Bayes decisions from a small text file: priors, likelihoods and losses in, actions out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from bayesdsl.diagnostics import BayesError, Diagnostic, ObservationError, SpecError
    from bayesdsl.evaluator import Decision, Decisions, Evaluator
    from bayesdsl.linting import lint
    from bayesdsl.model import Model, load, loads
    from bayesdsl.syntax.formatter import format_spec

# Each name is imported on first use, so that no program waits for parts it does not need.
_NAMES_IN = {
    "diagnostics": ("BayesError", "Diagnostic", "ObservationError", "SpecError"),
    "evaluator": ("Decision", "Decisions", "Evaluator"),
    "linting": ("lint",),
    "model": ("Model", "load", "loads"),
    "syntax.formatter": ("format_spec",),
}

__all__ = [
    "BayesError",
    "Decision",
    "Decisions",
    "Diagnostic",
    "Evaluator",
    "Model",
    "ObservationError",
    "SpecError",
    "format_spec",
    "lint",
    "load",
    "loads",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_IN.items():
            if name in names:
                globals()[name] = getattr(import_module(f"bayesdsl.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'bayesdsl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
