"""From labelled rows to a spec that a person can read and edit."""

from bayesdsl.fitting.fitted import Fitted, fit

__all__ = ["Fitted", "fit"]
