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
    CALL,
    PARAMETER,
    REF,
    SCALAR,
    UNARY_MATH,
    Cast,
    Expr,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    features,
    parts_with,
)
from polyana.ir.nodes import (
    ASSIGNMENT,
    IF,
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    expressions_of,
    features_of,
    with_body,
    with_results,
    written_arrays,
)
from polyana.ir.traversal import rewrite_own_values, rewrite_values
from polyana.ir.types import is_float, type_of
from polyana.ir.uses import arrays_in, assignments
from polyana.passes.folding import as_test, has_call, negation
from polyana.passes.scalars import IMPLIED
from polyana.passes.sums import tidied

_LARGEST_VALUE = 200  # nodes; a chain of `k = k + k` would otherwise double at every line
NOT_CLOSED = REF | features("span", "opaque", "real", "/", "while", *UNARY_MATH, *BINARY_MATH)

_Values = dict[str, Expr]


def inline_temporaries(
    program: Program, unseen: Collection[str] = (), saved: Collection[str] = ()
) -> Program:
    """Substitute each scalar that is certain to hold an integer of indices and parameters.

    The assignment goes too, unless something may still read it. Nothing reads a local after the
    kernel, nor a scalar in `unseen`.
    """
    arrays = {array.name: array for array in program.arrays}
    *nodes, last = Propagation(arrays, saved).body(with_results(program), {})
    returns = expressions_of(last)
    seen = {a.name for a in program.arrays if not a.shape and a.storage != "local"}
    sweeper = _Sweeper(arrays, saved)
    body = sweeper.swept(tuple(nodes), seen.difference(unseen) | sweeper.read(*returns))[0]
    return replace(program, body=body, returns=returns)


def is_closed(expr: Expr) -> bool:
    """Whether `expr` is an integer that depends on indices and parameters alone."""
    return not expr.features & NOT_CLOSED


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
        expr, lambda x: Literal(0) if isinstance(x, Ref) and x.array in arrays else x, REF
    )
    return is_closed(known)


def is_temporary(target: Ref, value: Expr, arrays: Mapping[str, Array]) -> bool:
    return not target.subscripts and not is_float(arrays[target.array].dtype) and is_closed(value)


def is_small(value: Expr) -> bool:
    """Whether `value` may be copied to each of its uses."""
    return value.size <= _LARGEST_VALUE


class Propagation:
    """Carries the values of temporaries forward. With `saved` scalars, it also tidies sums."""

    def __init__(self, arrays: Mapping[str, Array], saved: Collection[str] = ()) -> None:
        self.arrays, self.saved, self._uses = arrays, saved, _uses_of_scalars(saved)
        self._tested: set[str] = set()

    def body(self, body: Body, values: _Values) -> Body:
        """Substitute `values` in `body`, and update them to what is certain after it."""
        nodes: list[Node] = []
        for node in body:
            found = features_of(node)
            if not found & (ASSIGNMENT | IF | (self._uses if values else 0)):
                nodes.append(node)
                continue
            if values and found & CALL:
                calls = [x for x in parts_with(CALL, expressions_of(node)) if isinstance(x, Opaque)]
                _forget([ref.array for call in calls for ref in call.writes], values)
            if isinstance(node, Loop) and node.condition:
                _forget(arrays_in(node.condition) & written_arrays(node.body), values)
            if values:
                node = rewrite_own_values(node, lambda x: self._lookup(x, values), self._uses)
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
        return with_body(loop, body)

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


def _uses_of_scalars(saved: Collection[str]) -> int:
    return SCALAR | PARAMETER if saved else SCALAR


class _Sweeper:
    """Removes the assignments to temporaries that nothing reads."""

    def __init__(self, arrays: Mapping[str, Array], saved: Collection[str]) -> None:
        self.arrays, self._uses = arrays, _uses_of_scalars(saved)

    def read(self, *exprs: Expr) -> set[str]:
        """The variables that the expressions read: at least the scalars, saved ones included."""
        parts = [x for x in parts_with(self._uses, exprs) if isinstance(x, (Ref, Parameter))]
        return {x.array if isinstance(x, Ref) else x.name for x in parts}

    def swept(self, body: Body, live: set[str]) -> tuple[Body, set[str]]:
        """The new body, and what is live before it."""
        nodes: list[Node] = []
        live = set(live)
        for node in reversed(body):
            if not features_of(node) & (self._uses | IF):
                nodes.append(node)
                continue
            match node:
                case Statement() if features_of(node) & ASSIGNMENT:
                    pairs = [
                        (target, value)
                        for target, value in assignments((node,))
                        if target.array in live
                        or not (node.name == IMPLIED or is_temporary(target, value, self.arrays))
                    ]
                    if not pairs:
                        continue
                    targets, values = zip(*pairs)
                    if len(pairs) < len(node.targets):
                        node = replace(node, targets=targets, values=values[: len(node.values)])
                    live -= {target.array for target in targets if not target.subscripts}
                case Loop():
                    again = self._exposed(node.body) | self.read(node.condition or Literal(1))
                    inner, before = self.swept(node.body, live | again)
                    node = with_body(node, inner)
                    live |= before
                case If():
                    then, first = self.swept(node.body, live)
                    otherwise, second = self.swept(node.orelse, live)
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
            live |= self.read(*expressions_of(node))
            nodes.append(node)
        return tuple(reversed(nodes)), live

    def _exposed(self, body: Body) -> set[str]:
        """The variables whose values from before `body` it may read."""
        exposed: set[str] = set()
        for node in reversed(body):
            if not features_of(node) & self._uses:
                continue
            match node:
                case Statement():
                    exposed -= {target.array for target in node.targets if not target.subscripts}
                case Loop():
                    exposed |= self._exposed(node.body)
                case If():
                    exposed |= self._exposed(node.body) | self._exposed(node.orelse)
            exposed |= self.read(*expressions_of(node))
        return exposed


def _is_implied(node: Node) -> bool:
    return isinstance(node, Statement) and node.name == IMPLIED
