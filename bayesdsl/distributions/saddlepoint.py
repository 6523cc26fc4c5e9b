"""The Poisson term that the gamma, beta and counting families are all built from."""

import numpy as np

from bayesdsl.arrays import Array, floats, special

_LARGE = 1e4


def log_poisson(k: Array, mean: Array, log_mean: Array | None = None) -> Array:
    """log(mean^k exp(-mean) / k!) for real k >= 0. Pass `log_mean` where the mean may underflow."""
    log_mean = np.log(mean) if log_mean is None else log_mean
    plain = np.where(k == 0, 0.0, k * log_mean) - mean - special.gammaln(k + 1)
    if not np.any(k > _LARGE):
        return floats(plain)
    # The plain terms grow as k log k and cancel. Stirling's series cancels them on paper instead.
    excess = (mean - k) / k
    near = -k * (excess - np.log1p(excess)) - 0.5 * np.log(2 * np.pi * k) - 1 / (12 * k)
    return floats(np.where((k > _LARGE) & (np.abs(excess) < 0.5), near, plain))


def log_binomial(a: Array, b: Array, p: Array, q: Array) -> Array:
    """log((a + b)! / (a! b!) p^a q^b) for real a, b >= 0, where q = 1 - p."""
    n = a + b
    log_n = np.log(n)
    return floats(
        log_poisson(a, n * p, log_n + np.log(p))
        + log_poisson(b, n * q, log_n + np.log(q))
        - log_poisson(n, n)
    )
