"""Replaces integer temporaries by their values, so that `k = 2*i + 1; A[k] = 0` is affine.

A *saved* scalar is assigned in one place, and its uses are written as a `Parameter`. Expressions
over it are then closed even when it holds data, and are substituted like any other.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeGuard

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
from polyana.ir.traversal import rewrite_own_values, rewrite_values
from polyana.ir.types import is_float, type_of
from polyana.ir.uses import arrays_in, assignments
from polyana.passes.folding import as_test, has_call, larger_than, negation
from polyana.passes.scalars import IMPLIED
from polyana.passes.sums import tidied

_LARGEST_VALUE = 200  # nodes; a chain of `k = k + k` would otherwise double at every line

_Values = dict[str, Expr]


def inline_temporaries(
    program: Program, unseen: Collection[str] = (), saved: Collection[str] = ()
) -> Program:
    """Substitute each scalar that is certain to hold an integer of indices and parameters.

    The assignment goes too, unless something may still read it. Nothing reads a local after the
    kernel, nor a scalar in `unseen`.
    """
    arrays = {array.name: array for array in program.arrays}
    results = Statement((), program.returns)
    *nodes, last = Propagation(arrays, saved).body((*program.body, results), {})
    returns = expressions_of(last)
    live = {a.name for a in program.arrays if a.storage != "local" and a.name not in unseen}
    body = _sweep(tuple(nodes), live | _names_in(*returns), arrays)[0]
    return replace(program, body=body, returns=returns)


def is_closed(expr: Expr) -> bool:
    """Whether `expr` is an integer that depends on indices and parameters alone."""
    for part in subexpressions(expr):
        match part:
            case Index() | Parameter() | Literal(int()):
                pass
            case Cast(dtype) if not is_float(dtype):
                pass
            case Op(name) if name not in _NOT_CLOSED:
                pass
            case _:
                return False
    return True


_NOT_CLOSED = UNARY_MATH | BINARY_MATH | {"/", "while"}


def integer_scalars(program: Program) -> set[str]:
    """The scalars of an integer type, and those with no type that only ever get an integer."""
    scalars = [x for x in program.arrays if not x.shape]
    found = {x.name for x in scalars if x.dtype and "int" in x.dtype}
    untyped = {x.name for x in scalars if not x.dtype and x.storage == "local"}
    pairs = [(ref.array, x) for ref, x in assignments(program.body) if ref.array in untyped]
    while wrong := {x for x, value in pairs if not is_integer(value, untyped)} & untyped:
        untyped -= wrong
    return found | untyped


def is_integer(expr: Expr, arrays: Collection[str]) -> bool:
    """Whether it is an integer, given that the cells of these arrays are."""
    known = rewrite_values(
        expr, lambda x: Literal(0) if isinstance(x, Ref) and x.array in arrays else x
    )
    return is_closed(known)


def is_temporary(target: Ref, value: Expr, arrays: Mapping[str, Array]) -> bool:
    return not target.subscripts and not is_float(arrays[target.array].dtype) and is_closed(value)


def is_small(value: Expr) -> bool:
    """Whether `value` may be copied to each of its uses."""
    return not larger_than(_LARGEST_VALUE, value)


class Propagation:
    """Carries the values of temporaries forward. With `saved` scalars, it also tidies sums."""

    def __init__(self, arrays: Mapping[str, Array], saved: Collection[str] = ()) -> None:
        self.arrays, self.saved = arrays, saved
        self._tested: set[str] = set()

    def body(self, body: Body, values: _Values) -> Body:
        """Substitute `values` in `body`, and update them to what is certain after it."""
        nodes: list[Node] = []
        for node in body:
            if values:
                calls = [x for x in subexpressions(*expressions_of(node)) if isinstance(x, Opaque)]
                _forget([ref.array for call in calls for ref in call.writes], values)
            if isinstance(node, Loop) and node.condition:
                _forget(arrays_in(node.condition) & written_arrays(node.body), values)
            if values:
                node = rewrite_own_values(node, lambda part: self._lookup(part, values))
            if isinstance(node, Statement):
                self._record(node, values)
            elif isinstance(node, Loop):
                node = self._loop(node, values)
            elif isinstance(node, If):
                node = self._branches(node, values)
            nodes.append(node)
        return tuple(nodes)

    def _is_saved(self, expr: Expr) -> TypeGuard[Parameter]:
        return isinstance(expr, Parameter) and expr.name in self.saved

    def _lookup(self, expr: Expr, values: _Values) -> Expr:
        if self._is_saved(expr):
            return values.get(expr.name, expr)
        return values.get(expr.array, expr) if isinstance(expr, Ref) else expr

    def _record(self, statement: Statement, values: _Values) -> None:
        for target, value in assignments((statement,)):
            name = target.array
            values.pop(name, None)
            if is_temporary(target, value, self.arrays) and name not in self._tested:
                value = tidied(value) if self.saved else value
                dtype = self.arrays[name].dtype
                held = Ref(value.name) if self._is_saved(value) else value
                if dtype not in (None, "int32", type_of(held, self.arrays)):
                    value = Cast(str(dtype), value)
                if is_small(value):
                    values[name] = value

    def _loop(self, loop: Loop, values: _Values) -> Loop:
        if values:
            _forget(written_arrays(loop.body), values)
        # Guards go on naming the flags that end a loop, so that its exits can still be found.
        tested = self._tested
        self._tested = tested | arrays_in(loop.condition) if loop.condition else tested
        body = self.body(loop.body, dict(values))
        self._tested = tested
        return replace(loop, body=body)

    def _branches(self, node: If, values: _Values) -> If:
        test, then, otherwise = as_test(node.condition), dict(values), dict(values)
        node = If(
            test, self.body(node.body, then), self.body(node.orelse, otherwise), node.location
        )
        values.clear()
        if isinstance(test, Literal):
            values.update(then if test.value else otherwise)
            return node
        for name in then.keys() & otherwise.keys():
            a, b = then[name], otherwise[name]
            choice = Op("select", (test, a, b))
            if a == b:
                values[name] = a
            elif is_closed(test) and is_small(choice):
                values[name] = choice
        return node


def _forget(names: Collection[str], values: _Values) -> None:
    for name in names:
        values.pop(name, None)


def _names_in(*exprs: Expr) -> set[str]:
    """The variables that the expressions read, the saved ones included."""
    parts = (x for x in subexpressions(*exprs) if isinstance(x, Ref | Parameter))
    return {x.array if isinstance(x, Ref) else x.name for x in parts}


def _sweep(body: Body, live: set[str], arrays: Mapping[str, Array]) -> tuple[Body, set[str]]:
    """`body` without the temporaries that nothing reads, and what is live before it."""
    nodes: list[Node] = []
    live = set(live)
    for node in reversed(body):
        match node:
            case Statement() if node.targets:
                pairs = [
                    (target, value)
                    for target, value in assignments((node,))
                    if target.array in live
                    or not (node.name == IMPLIED or is_temporary(target, value, arrays))
                ]
                if not pairs:
                    continue
                targets, values = zip(*pairs)
                node = replace(node, targets=targets, values=values[: len(node.values)])
                live -= {target.array for target in targets if not target.subscripts}
            case Loop():
                again = _exposed(node.body) | _names_in(node.condition or Literal(1))
                inner, before = _sweep(node.body, live | again, arrays)
                node = replace(node, body=inner)
                live |= before
            case If():
                then, first = _sweep(node.body, live, arrays)
                otherwise, second = _sweep(node.orelse, live, arrays)
                test, live = node.condition, first | second
                implied = any(_is_implied(x) for x in node.body + node.orelse)
                if not then and not otherwise and (implied or is_closed(test)):
                    if not has_call(test):
                        continue
                    node = Statement((), (test,), node.location)
                elif implied and not then:
                    node = If(negation(test), otherwise, (), node.location)
                else:
                    node = If(test, then, otherwise, node.location)
        live |= _names_in(*expressions_of(node))
        nodes.append(node)
    return tuple(reversed(nodes)), live


def _is_implied(node: Node) -> bool:
    return isinstance(node, Statement) and node.name == IMPLIED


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
        exposed |= _names_in(*expressions_of(node))
    return exposed
