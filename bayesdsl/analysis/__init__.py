"""Questions about the whole rule, answered from the model alone."""

from bayesdsl.analysis.curves import PriorCurve, Roc, prior_curve, roc
from bayesdsl.analysis.explanation import Explanation, explain
from bayesdsl.analysis.figure import AnalysisError, Figure
from bayesdsl.analysis.information import Information, value_of_information
from bayesdsl.analysis.least_favourable import Minimax, minimax
from bayesdsl.analysis.limited import Limited, neyman_pearson
from bayesdsl.analysis.sampling import sample
from bayesdsl.analysis.sensitivity import Sweep, Tornado, sweep, tornado
from bayesdsl.analysis.summary import Analysis, analyze

__all__ = [
    "Analysis",
    "AnalysisError",
    "Explanation",
    "Figure",
    "Information",
    "Limited",
    "Minimax",
    "PriorCurve",
    "Roc",
    "Sweep",
    "Tornado",
    "analyze",
    "explain",
    "minimax",
    "neyman_pearson",
    "prior_curve",
    "roc",
    "sample",
    "sweep",
    "tornado",
    "value_of_information",
]
