"""Evaluates an expression as a sign and a logarithm, so that exp(-x^2) survives x = 1000."""

from functools import partial, reduce

import numpy as np

from bayesdsl.arrays import Array, log1mexp, special
from bayesdsl.expressions.nodes import Compound, Context, Expr, walk

Signed = tuple[Array, Array]

_CAN_VANISH = ("exp", "sigmoid", "normal_cdf", ("^",))


def signed_log(expr: Expr, context: Context) -> Signed:
    """The sign of the value and the log of its size."""
    sign, size = _of_value(context(expr))
    out_of_range = ~(np.abs(size) < 660)
    for part in walk(expr):
        if isinstance(part, Compound) and part.operation in _CAN_VANISH and not part.shape:
            out_of_range = out_of_range | (np.abs(context(part)) < 1e-290)
    if not out_of_range.any():
        return sign, size
    # Plain arithmetic rounds less, so it stands wherever it stayed within the range of floats.
    far_sign, far_size = _LogEvaluator(context)(expr)
    return np.where(out_of_range, far_sign, sign), np.where(out_of_range, far_size, size)


def _of_value(value: Array) -> Signed:
    return np.sign(value), np.log(np.abs(value))


class _LogEvaluator:
    def __init__(self, context: Context) -> None:
        self.plain = context
        self.known: dict[Expr, Signed] = {}

    def __call__(self, expr: Expr) -> Signed:
        if expr not in self.known:
            found = self._compound(expr) if isinstance(expr, Compound) else None
            self.known[expr] = found or _of_value(self.plain(expr))
        return self.known[expr]

    def _compound(self, expr: Compound) -> Signed | None:
        first, *others = expr.operands
        match expr.operation:
            case "exp":
                return np.ones(()), self.plain(first)
            case "sigmoid":
                return np.ones(()), -np.logaddexp(0, -self.plain(first))
            case "normal_cdf":
                return np.ones(()), special.log_ndtr(self.plain(first))
            case "negative":
                return -self(first)[0], self(first)[1]
            case "abs":
                return np.abs(self(first)[0]), self(first)[1]
            case "sqrt":
                return np.sqrt(self(first)[0]), self(first)[1] / 2
            case ("^",):
                (sign, size), power = self(first), self.plain(others[0])
                return sign**power, np.where(power == 0, 0.0, size * power)
            case "min" | "max":
                return reduce(partial(_extreme, expr.operation == "max"), map(self, expr.operands))
            case "if":
                condition = self.plain(others[0])
                sign, size = (
                    np.where(condition != 0, then, otherwise)
                    for then, otherwise in zip(self(first), self(others[1]), strict=True)
                )
                return sign, np.where(np.isnan(condition), np.nan, size)
            case ("+" | "-" | "*" | "/", *_):
                result = self(first)
                for operator, operand in zip(expr.operation, others, strict=True):
                    result = _arithmetic(operator, result, self(operand))
                return result
        return None


def _extreme(greatest: bool, left: Signed, right: Signed) -> Signed:
    (sign_a, a), (sign_b, b) = left, right
    left_is_greater = np.where(sign_a == sign_b, sign_a * (a - b) > 0, sign_a > sign_b)
    take_left = (left_is_greater == greatest) | np.isnan(sign_a + a)
    take_left &= ~np.isnan(sign_b + b)
    return np.where(take_left, sign_a, sign_b), np.where(take_left, a, b)


def _arithmetic(operator: str, left: Signed, right: Signed) -> Signed:
    (sign_a, a), (sign_b, b) = left, right
    if operator in "*/":
        return sign_a * sign_b, a + b if operator == "*" else a - b
    sign_b = -sign_b if operator == "-" else sign_b
    larger = np.maximum(a, b)
    difference = np.where(larger == -np.inf, larger, larger + log1mexp(-np.abs(a - b)))
    size = np.where(sign_a == sign_b, np.logaddexp(a, b), difference)
    return np.where(a > b, sign_a, sign_b), size
