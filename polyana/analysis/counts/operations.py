"""How often each operation runs, as written: nothing is hoisted, shared or fused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from polyana.analysis.counts.amounts import no_bound, total
from polyana.analysis.model import Model, StatementModel
from polyana.analysis.regions import anonymous
from polyana.constraints.region import Region, intersect
from polyana.errors import PolyanaError
from polyana.ir.expressions import (
    BITWISE,
    LOGIC,
    Expr,
    Index,
    Op,
    Opaque,
    Parameter,
    Ref,
    children,
    subexpressions,
)
from polyana.ir.nodes import Array, expressions_of
from polyana.ir.types import is_float, type_of

_NOT_FLOPS = BITWISE | {"neg", "abs", "min", "max", "fmin", "fmax", "copysign"}
_NOT_FLOPS |= {"minimum", "maximum"}


class _Operation(NamedTuple):
    """One operation of the source, and the disjoint parts of a domain in which it runs."""

    name: str
    is_flop: bool
    depth: int
    region: Region
    exact: bool


def flop_count(model: Model, statements: Iterable[StatementModel]) -> Any:
    return _total(model, flops_in(model, statements), "the number of floating-point operations")


def flops_in(model: Model, statements: Iterable[StatementModel]) -> list[_Operation]:
    arrays = _typed_arrays(model)
    return [x for statement in statements for x in _operations(statement, arrays) if x.is_flop]


def operation_counts(model: Model) -> dict[str, Any]:
    by_name: dict[str, list[_Operation]] = {}
    arrays = _typed_arrays(model)
    for statement in model.statements:
        for operation in _operations(statement, arrays):
            by_name.setdefault(operation.name, []).append(operation)
    return {name: _total(model, x, f"the number of {name}") for name, x in sorted(by_name.items())}


def _total(model: Model, operations: list[_Operation], what: str) -> Any:
    times = Counter((part, x.depth) for x in operations for part in x.region)
    sets = [(anonymous((part,), depth, model.parameters), n) for (part, depth), n in times.items()]
    return total(model, sets, all(operation.exact for operation in operations), what)


def _typed_arrays(model: Model) -> Mapping[str, Array]:
    """A Python kernel's variables with the types that their use suggests, where it does."""
    from polyana.passes.inference import is_typed, with_types

    if not is_typed(model.program):
        with suppress(PolyanaError):
            return {array.name: array for array in with_types(model.program).arrays}
    return model.arrays


def _operations(statement: StatementModel, arrays: Mapping[str, Array]) -> Iterator[_Operation]:
    """Those on floats, and those on integer data outside subscripts. No type counts as float."""
    node, scope = statement.node, statement.scope
    pending = [
        (expr, statement.region, statement.exact, position >= len(node.values))
        for position, expr in enumerate(expressions_of(node))
    ]
    while pending:
        expr, region, exact, in_subscript = pending.pop()
        parts = children(expr)
        places = [(region, exact)] * len(parts)
        if isinstance(expr, Op) and expr.name in ("select", "and", "or"):
            for i in range(1, len(parts)):
                # Each later operand is evaluated only for one outcome of an earlier one.
                test = 0 if expr.name == "select" else i - 1
                allowed, known = scope.region(parts[test], _needs(expr.name, i))
                places[i] = intersect(places[test][0], allowed), places[test][1] and known
        elif (
            isinstance(expr, Op | Opaque) and expr.name not in LOGIC and _computes(expr, statement)
        ):
            dtype = type_of(expr, arrays)
            on_floats = is_float(dtype) or (dtype is None and not in_subscript)
            if on_floats or (not in_subscript and _uses(expr, Ref | Opaque)):
                is_flop = on_floats and expr.name not in _NOT_FLOPS
                for _ in range(max(1, len(expr.operands) - 1) if isinstance(expr, Op) else 1):
                    yield _Operation(expr.name, is_flop, len(scope.indices), region, exact)
        inner = in_subscript or isinstance(expr, Ref)
        pending += [(part, *place, inner) for part, place in zip(parts, places)]


def _needs(name: str, operand: int) -> bool:
    return operand == 1 if name == "select" else name == "and"


def _uses(expr: Expr, kinds: Any) -> bool:
    return any(isinstance(part, kinds) for part in subexpressions(expr))


def _computes(expr: Op | Opaque, statement: StatementModel) -> bool:
    """Whether it is one operation, and not a constant or a plain transfer of cells."""
    if isinstance(expr, Op):
        return _uses(expr, Ref | Opaque | Index | Parameter)
    touches = expr.reads or expr.writes
    if expr.exact if touches else not expr.operands:
        return False
    if touches or expr.dtype is None:
        line = statement.node.location.line
        raise no_bound("the number of operations", f"{expr.name} on line {line} is not modelled")
    return True
