"""Each family once: its parameters, their constraints, its density, tails and quantiles."""

from bayesdsl.distributions import continuous, discrete
from bayesdsl.distributions.base import Family

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (*continuous.FAMILIES, *discrete.FAMILIES)
}
