"""Tells from their uses which of a Python function's scalar inputs are integers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from polyana.ir.expressions import (
    BITWISE,
    COMPARISONS,
    DIVISIONS,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
    subexpressions,
)
from polyana.ir.nodes import Program, While, nodes_in, with_results
from polyana.ir.uses import arrays_in, assignments, expressions_in, positions, sources_of
from polyana.passes.folding import conjuncts

_KEEP_INTEGERS = {"+", "-", "*", "neg", "abs", "min", "max", "pow"} | DIVISIONS | BITWISE
_KEEP_INTEGERS |= {"maximum", "minimum", "clip", "absolute", "power", "square"}


def used_as_integers(program: Program) -> set[str]:
    """The scalars that a bound, a subscript or a test on indices is made of."""
    sources: dict[str, list[Expr]] = defaultdict(list)
    for target, value in assignments(program.body):
        sources[target.array].append(value)
    shapes = [extent for array in program.arrays for extent in array.shape if extent]
    parts = expressions_in(with_results(program))
    tests = [x for x in parts if isinstance(x, Op) and x.name in COMPARISONS]
    # An input that is assigned may come to hold data, as a local may.
    local = {x.name for x in program.arrays if x.storage == "local" or x.name in sources}
    linear = _linear_locals(sources, local)
    places = positions(program)
    pending = [*places, *shapes]
    for test in tests:
        if all(_is_linear(x, local - linear) for x in test.operands) and _counts(test, sources):
            pending += test.operands
    loops = [node for node in nodes_in(program.body) if isinstance(node, While)]
    steering = sources_of(arrays_in(*places), program.body) & linear if loops else set()
    for loop in loops:
        for test in (x for x in tests if x in conjuncts(loop.condition)):
            if arrays_in(test) & steering and all(
                _is_linear(x, local - linear) for x in test.operands
            ):
                pending += test.operands  # the bound of a counter, as in `while i < n: A[i] = ...`
    found: set[str] = set()
    while pending:
        for name in integer_operands(pending.pop()):
            if name not in found:
                found.add(name)
                pending += sources[name]
    return found


def integer_operands(expr: Expr) -> Iterator[str]:
    """The scalars that must be integers if `expr` is one."""
    match expr:
        case Ref(name, ()):
            yield name
        case Op(name, operands) if name in _KEEP_INTEGERS or name in ("select", "where"):
            for operand in operands[name not in _KEEP_INTEGERS :]:
                yield from integer_operands(operand)


def _is_linear(expr: Expr, data: set[str]) -> bool:
    """Whether it would be affine if its inputs were integers. In `i * dx < L` they are not."""
    match expr:
        case Index() | Parameter() | Literal(int()):
            return True
        case Ref(name, ()):
            return name not in data
        case Op("*", (a, b)) if not isinstance(a, Literal) and not isinstance(b, Literal):
            return False
        case Op(name, operands) if name in _KEEP_INTEGERS:
            return all(_is_linear(operand, data) for operand in operands)
    return False


def _linear_locals(sources: dict[str, list[Expr]], local: set[str]) -> set[str]:
    linear = set(local)
    while True:
        data = local - linear
        spoilt = {x for x in linear if not all(_is_linear(value, data) for value in sources[x])}
        if not spoilt:
            return linear
        linear -= spoilt


def _counts(test: Expr, sources: dict[str, list[Expr]]) -> bool:
    """Whether an index or a size goes into the test, directly or through temporaries."""
    seen: set[str] = set()
    pending = [test]
    while pending:
        for part in subexpressions(pending.pop()):
            if isinstance(part, Index | Parameter):
                return True
            if isinstance(part, Ref) and part.array not in seen:
                seen.add(part.array)
                pending += sources[part.array]
    return False
