"""Expressions whose names are resolved, and the context that gives them values.

Params and lets are already folded in: only inputs and features remain as variables.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayesdsl.arrays import Array, Mask
from bayesdsl.diagnostics import Span
from bayesdsl.expressions.operations import APPLIED, BINARY

NO_VARIABLES: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False, slots=True)
class Constant:
    value: Any
    """np.float64, or an array whose last axis has length 1."""
    variables = NO_VARIABLES
    depth = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape[:-1])


@dataclass(frozen=True, eq=False, slots=True)
class Variable:
    """An input or feature. With `by_level`, the number that each of its levels stands for."""

    name: str
    by_level: tuple[float, ...] | None = None
    shape = ()
    depth = 0

    @property
    def variables(self) -> frozenset[str]:
        return frozenset([self.name])


@dataclass(frozen=True, eq=False, slots=True)
class Compound:
    """A function of its operands or, given several operators' worth, a chain from left to right."""

    operation: str | tuple[str, ...]
    operands: tuple["Expr", ...]
    shape: tuple[int, ...]
    variables: frozenset[str]
    depth: int


Expr = Constant | Variable | Compound


def constant(value: float | Array) -> Constant:
    if isinstance(value, np.ndarray) and value.ndim > 1:
        value.flags.writeable = False
        return Constant(value)
    return Constant(np.float64(value.item() if isinstance(value, np.ndarray) else value))


def compound(
    operation: str | tuple[str, ...], operands: tuple[Expr, ...], shape: tuple[int, ...] = ()
) -> Expr:
    """The node, or its value where that is already known."""
    known = [operand.value for operand in operands if isinstance(operand, Constant)]
    if len(known) == len(operands):
        return constant(_apply(operation, known))
    variables = NO_VARIABLES.union(*(operand.variables for operand in operands))
    depth = 1 + max(operand.depth for operand in operands)
    return Compound(operation, operands, shape, variables, depth)


def _apply(operation: str | tuple[str, ...], values: list[Array]) -> Array:
    if isinstance(operation, str):
        return APPLIED[operation](*values)
    result = values[0]
    for operator, value in zip(operation, values[1:], strict=True):
        result = BINARY[operator](result, value)
    return result


def walk(expr: Expr) -> Iterator[Expr]:
    """Each distinct node once, however often a let repeats it."""
    seen, pending = {expr}, [expr]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Compound):
            fresh = [operand for operand in dict.fromkeys(node.operands) if operand not in seen]
            seen.update(fresh)
            pending += fresh


class Fault(NamedTuple):
    """Rows in which a value breaks a rule."""

    rows: Mask
    """Of length 1 when it holds for all rows."""
    describe: Callable[[int], str]
    span: Span | None = None
    hint: str | None = None
    variables: frozenset[str] = NO_VARIABLES
    """What the value was computed from."""


@dataclass
class Context:
    """Values of inputs and features over some rows; a level is given by its index.

    Checks note their faults here and carry on, so one bad row does not stop the others. A spec is
    checked by the same code, in a context of typical inputs.
    """

    values: Mapping[str, Array]
    faults: list[Fault] = field(default_factory=list)
    _known: dict[Expr, Array] = field(default_factory=dict, repr=False)

    def __call__(self, expr: Expr) -> Array:
        if isinstance(expr, Constant):
            value: Array = expr.value
            return value
        if isinstance(expr, Variable):
            value = self.values[expr.name]
            return value if expr.by_level is None else np.take(expr.by_level, value)
        if expr not in self._known:
            self._known[expr] = _apply(expr.operation, [self(part) for part in expr.operands])
        return self._known[expr]

    def require(
        self,
        holds: Mask | np.bool_,
        describe: Callable[[int], str],
        span: Span,
        variables: frozenset[str],
        hint: str | None = None,
    ) -> None:
        if holds is np.True_ or holds.all():
            return
        by_row = np.atleast_1d(holds)
        rows = np.asarray(~by_row.reshape(-1, by_row.shape[-1]).all(axis=0))
        self.faults.append(Fault(rows, describe, span, hint, variables))
