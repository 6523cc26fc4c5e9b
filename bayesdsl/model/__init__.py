"""The frozen intermediate model, and the checks that build it from the syntax tree."""

from bayesdsl.model.model import Model, load, loads, read_spec

__all__ = ["Model", "load", "loads", "read_spec"]
