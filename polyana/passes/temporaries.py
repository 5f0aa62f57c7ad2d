"""Replaces integer temporaries by their values, so that `k = 2*i + 1; A[k] = 0` is affine."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice

from polyana.ir.expressions import (
    BINARY_MATH,
    UNARY_MATH,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    subexpressions,
)
from polyana.ir.nodes import (
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    expressions_of,
    written_arrays,
)
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import is_float, type_of
from polyana.ir.uses import arrays_in

IMPLIED = "implied"
"""The name of a statement that the source only implies. It stays only if something reads it."""
_LARGEST_VALUE = 200  # nodes; a chain of `k = k + k` would otherwise double at every line

_Values = dict[str, Expr]


def inline_temporaries(program: Program, unseen: Collection[str] = ()) -> Program:
    """Substitute each scalar that is certain to hold an integer of indices and parameters.

    The assignment goes too, unless something may still read it. Nothing reads a local after the
    kernel, nor a scalar in `unseen`.
    """
    arrays = {array.name: array for array in program.arrays}
    values: _Values = {}
    body = _propagate(program.body, values, arrays)
    returns = tuple(rewrite_values(x, lambda part: _lookup(part, values)) for x in program.returns)
    live = {a.name for a in program.arrays if a.storage != "local" and a.name not in unseen}
    body = _sweep(body, live | arrays_in(*returns), arrays)[0]
    return replace(program, body=body, returns=returns)


def is_closed(expr: Expr) -> bool:
    """Whether `expr` is an integer that depends on indices and parameters alone."""
    for part in subexpressions(expr):
        match part:
            case Index() | Parameter() | Literal(int()):
                pass
            case Cast(dtype) if not is_float(dtype):
                pass
            case Op(name) if name != "/" and name not in UNARY_MATH and name not in BINARY_MATH:
                pass
            case _:
                return False
    return True


def _lookup(expr: Expr, values: _Values) -> Expr:
    return values.get(expr.array, expr) if isinstance(expr, Ref) else expr


def _assignments(statement: Statement) -> list[tuple[Ref, Expr]]:
    values = statement.values * (len(statement.targets) if len(statement.values) == 1 else 1)
    return list(zip(statement.targets, values))


def _is_temporary(target: Ref, value: Expr, arrays: Mapping[str, Array]) -> bool:
    return not target.subscripts and not is_float(arrays[target.array].dtype) and is_closed(value)


def is_small(value: Expr) -> bool:
    """Whether `value` may be copied to each of its uses."""
    return next(islice(subexpressions(value), _LARGEST_VALUE, None), None) is None


def _propagate(body: Body, values: _Values, arrays: Mapping[str, Array]) -> Body:
    """Substitute `values` in `body`, and update them to what is certain after it."""

    def substituted(expr: Expr) -> Expr:
        return rewrite_values(expr, lambda part: _lookup(part, values)) if values else expr

    def forget(names: Collection[str]) -> None:
        for name in names:
            values.pop(name, None)

    nodes: list[Node] = []
    for node in body:
        if values:
            calls = [x for x in subexpressions(*expressions_of(node)) if isinstance(x, Opaque)]
            forget([ref.array for call in calls for ref in call.writes])
        match node:
            case Statement():
                if values:
                    (node,) = rewrite_values((node,), lambda part: _lookup(part, values))
                    assert isinstance(node, Statement)
                for target, value in _assignments(node):
                    values.pop(target.array, None)
                    if _is_temporary(target, value, arrays) and is_small(value):
                        dtype = arrays[target.array].dtype
                        if dtype not in (None, "int32", type_of(value, arrays)):
                            value = Cast(str(dtype), value)
                        values[target.array] = value
            case Loop():
                start, stop = substituted(node.start), substituted(node.stop)
                if values:
                    forget(written_arrays(node.body))
                inner = _propagate(node.body, dict(values), arrays)
                node = replace(node, start=start, stop=stop, body=inner)
            case If():
                test, then, otherwise = substituted(node.condition), dict(values), dict(values)
                first = _propagate(node.body, then, arrays)
                node = If(test, first, _propagate(node.orelse, otherwise, arrays), node.location)
                values.clear()
                values.update(_merge(test, then, otherwise))
        nodes.append(node)
    return tuple(nodes)


def _merge(test: Expr, then: _Values, otherwise: _Values) -> _Values:
    merged = {}
    for name in then.keys() & otherwise.keys():
        choice = Op("select", (test, then[name], otherwise[name]))
        if then[name] == otherwise[name]:
            merged[name] = then[name]
        elif is_closed(test) and is_small(choice):
            merged[name] = choice
    return merged


def _sweep(body: Body, live: set[str], arrays: Mapping[str, Array]) -> tuple[Body, set[str]]:
    """`body` without the temporaries that nothing reads, and what is live before it."""
    nodes: list[Node] = []
    live = set(live)
    for node in reversed(body):
        match node:
            case Statement() if node.targets:
                pairs = [
                    (target, value)
                    for target, value in _assignments(node)
                    if target.array in live
                    or not (node.name == IMPLIED or _is_temporary(target, value, arrays))
                ]
                if not pairs:
                    continue
                targets, values = zip(*pairs)
                node = replace(node, targets=targets, values=values[: len(node.values)])
                live -= {target.array for target in targets if not target.subscripts}
            case Loop():
                inner, before = _sweep(node.body, live | _exposed(node.body), arrays)
                node = replace(node, body=inner)
                live |= before
            case If():
                then, first = _sweep(node.body, live, arrays)
                otherwise, second = _sweep(node.orelse, live, arrays)
                implied = any(isinstance(x, Statement) and x.name == IMPLIED for x in node.body)
                if not then and not otherwise and (implied or is_closed(node.condition)):
                    continue
                node, live = If(node.condition, then, otherwise, node.location), first | second
        live |= arrays_in(*expressions_of(node))
        nodes.append(node)
    return tuple(reversed(nodes)), live


def _exposed(body: Body) -> set[str]:
    """The variables whose values from before `body` it may read."""
    exposed: set[str] = set()
    for node in reversed(body):
        match node:
            case Statement():
                exposed -= {target.array for target in node.targets if not target.subscripts}
            case Loop():
                exposed |= _exposed(node.body)
            case If():
                exposed |= _exposed(node.body) | _exposed(node.orelse)
        exposed |= arrays_in(*expressions_of(node))
    return exposed
