"""Reductions: updates of a cell by `+`, `*`, min or max, whose order does not matter.

Floats are taken to add and multiply associatively, which is why using a reduction is opt-in.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import AccessModel, LoopModel, Model, StatementModel
from polyana.ir.expressions import Cast, Expr, Op, Opaque, Ref, subexpressions
from polyana.ir.types import is_float, type_of
from polyana.ir.uses import arrays_in

_OPERATORS = {"+": "+", "-": "+", "*": "*", "min": "min", "max": "max"}
_OPERATORS |= {"fmin": "min", "fmax": "max", "minimum": "min", "maximum": "max"}
_COPY = ""
_MOST_HOPS = 64  # scalars that a value may pass through, which keeps the recursion shallow


class Reduction(NamedTuple):
    """The `statements` of a loop combine values into `array` with `operator`."""

    operator: str
    array: str
    statements: tuple[str, ...]


class Update(NamedTuple):
    """`store` writes what `load` has read from the same cell, combined with other values.

    They are in one statement, or the value passes through private scalars that nothing else sees.
    """

    operator: str
    load: AccessModel
    store: AccessModel

    @property
    def accesses(self) -> tuple[AccessModel, AccessModel]:
        return self.load, self.store


def reductions_among(
    model: Model,
    iterations: Mapping[int, object],
    carried: Sequence[DependenceModel],
    dependences: Sequence[DependenceModel],
    in_one_run: Callable[[DependenceModel], bool],
) -> list[list[Update]]:
    """The updates of one array by one operator that nothing else in a loop interferes with.

    `iterations` gives the loop's statements, by number, with what tells their iterations apart.
    The loop carries `carried`, which are among the `dependences` on that array.
    """
    by_operator: dict[str, list[Update]] = {}
    for store in dict.fromkeys(x for d in dependences for x in (d.source, d.sink) if x.is_write):
        update = update_of(model, store)
        if (
            update
            and iterations.get(update.load.statement.number) == iterations[store.statement.number]
        ):
            by_operator.setdefault(update.operator, []).append(update)
    found = []
    for updates in by_operator.values():
        own = {access for update in updates for access in update.accesses}
        mixed = (d for d in dependences if (d.source in own) != (d.sink in own))
        if any(d.source in own for d in carried) and not any(map(in_one_run, mixed)):
            found.append(sorted(updates, key=lambda update: update.store.statement.number))
    return found if len(found) == 1 else []  # a variable can be in one clause only


def loop_reductions(
    model: Model,
    loop: LoopModel,
    carried: Sequence[DependenceModel],
    inside: Callable[[], Sequence[DependenceModel]],
) -> tuple[Reduction, ...]:
    """Those of a loop of the kernel. `inside` gives the dependences between its statements."""
    # An update overwrites what an earlier one wrote, which rules out most loops at once.
    stores = {d.source: None for d in carried if d.source.is_write and d.sink.is_write}
    found = []
    for array in dict.fromkeys(store.array for store in stores if update_of(model, store)):
        own = [d for d in inside() if d.source.array == array]
        own = [d for d in own if d.depth is None or d.depth >= loop.depth]
        iterations = {statement.number: loop for statement in loop.statements}
        across = [d for d in own if d.depth == loop.depth]
        for updates in reductions_among(model, iterations, across, own, lambda _: True):
            names = tuple(update.store.statement.name for update in updates)
            found.append(Reduction(updates[0].operator, array, names))
    return tuple(found)


def update_of(model: Model, store: AccessModel, hops: int = 0) -> Update | None:
    """The update that ends in this write, if it is one."""
    statement = store.statement
    if statement.node.targets != (store.ref,) or model.arrays[store.array].dtype == "bool":
        return None
    found = _guarded_extreme(model, store) or _Tracer(model, store).trace(statement, hops)
    if not found or found[0] == _COPY:
        return None
    operator, reader = found
    load = next(x for x in reader.accesses if x.ref == store.ref and not x.is_write)
    between = model.statements[reader.number : statement.number]
    changed = {x.array for other in between for x in other.accesses if x.is_write}
    return Update(operator, load, store) if changed.isdisjoint(arrays_in(store.ref)) else None


def _tests(statement: StatementModel) -> list[Expr]:
    bounds = [x for loop in statement.loops for x in (loop.node.start, loop.node.stop)]
    return bounds + [condition for condition, _ in statement.guards]


def _extreme(test: Expr, then: Expr, otherwise: Expr) -> str | None:
    """Whether `then if test else otherwise` is their "min" or their "max"."""
    if isinstance(test, Op) and test.name in ("<", "<=", ">", ">="):
        if test.operands == (then, otherwise):
            return "min" if "<" in test.name else "max"
        if test.operands == (otherwise, then):
            return "max" if "<" in test.name else "min"
    return None


def _guarded_extreme(model: Model, store: AccessModel) -> tuple[str, StatementModel] | None:
    """`if x > best: best = x`."""
    statement, (value,) = store.statement, store.statement.node.values
    if not statement.guards or not statement.guards[-1][1]:
        return None
    operator = _extreme(statement.guards[-1][0], value, store.ref)
    alone = store.ref not in subexpressions(value, *_tests(statement)[:-1])
    fits = type_of(value, model.arrays) in (None, model.arrays[store.array].dtype)
    return (operator, statement) if operator and alone and fits else None


def _join(first: str, second: str) -> str | None:
    return first or second if _COPY in (first, second) or first == second else None


class _Tracer:
    """Follows a stored value back to the one read of its own cell."""

    def __init__(self, model: Model, store: AccessModel) -> None:
        self.model, self.store = model, store
        self.dtype = model.arrays[store.array].dtype

    def trace(self, statement: StatementModel, hops: int) -> tuple[str, StatementModel] | None:
        """The operator that the statement applies to the cell, and the statement that reads it."""
        values = statement.node.values
        if len(statement.node.targets) != 1 or len(values) != 1 or hops > _MOST_HOPS:
            return None
        own, operands = self.store.ref, self.operands(values[0], _COPY)
        for ref, operator in sorted(operands, key=lambda operand: operand[0] != own):
            found = (_COPY, statement) if ref == own else self.through(ref, statement, hops + 1)
            if found and (joined := _join(operator, found[0])) is not None:
                uses = sum(x == ref for x in subexpressions(_plain(values[0]), *_tests(statement)))
                return (joined, found[1]) if uses == 1 else None
        return None

    def operands(self, expr: Expr, operator: str) -> list[tuple[Ref, str]]:
        """The cells that `expr` combines by one operator with the rest."""
        expr = _plain(expr)
        if isinstance(expr, Ref):
            return [(expr, operator)]
        if isinstance(expr, Cast) and self.converts_safely(expr, operator):
            return self.operands(expr.operand, operator)
        if isinstance(expr, Op) and expr.name in _OPERATORS:
            joined = _join(operator, _OPERATORS[expr.name])
            if joined and self.converts_safely(expr, joined):
                parts = expr.operands[:1] if expr.name == "-" else expr.operands
                return [found for part in parts for found in self.operands(part, joined)]
        return []

    def converts_safely(self, expr: Expr, operator: str) -> bool:
        """Integers may wrap under `+` and `*`, but neither truncate nor wrap under min and max."""
        dtype = type_of(expr, self.model.arrays)
        if self.dtype is None and isinstance(expr, Cast):
            return is_float(dtype)
        if dtype is None or self.dtype is None or dtype == self.dtype:
            return True
        if is_float(dtype) or is_float(self.dtype):
            return is_float(dtype) and is_float(self.dtype)
        if isinstance(expr, Cast):
            return False
        parts = expr.operands if isinstance(expr, Op) else ()
        return operator in "+*" or all(type_of(x, self.model.arrays) == self.dtype for x in parts)

    def through(
        self, scalar: Ref, user: StatementModel, hops: int
    ) -> tuple[str, StatementModel] | None:
        """The same, for a private scalar that is set once, updated, and then used by `user`."""
        accesses = self.model.accesses[scalar.array]
        first, middle, last = accesses[0], accesses[1:-1], accesses[-1]
        source = first.statement
        if scalar.subscripts or not first.private_depth or not first.is_write:
            return None
        if last.statement is not user or source is user or last.is_write:
            return None
        if (source.loops, source.guards) != (user.loops, user.guards):
            return None
        if self.model.arrays[scalar.array].dtype != self.dtype or not (
            found := self.trace(source, hops)
        ):
            return None
        operator: str | None = found[0]
        inner = [update_of(self.model, access, hops) for access in middle if access.is_write]
        for update in inner:
            operator = _join(operator, update.operator) if update and operator is not None else None
        seen = {access for update in inner if update for access in update.accesses}
        return (operator, found[1]) if operator is not None and seen == set(middle) else None


def _plain(expr: Expr) -> Expr:
    """A choice between the operands of its own comparison, as the min or max that it is."""
    if isinstance(expr, Op) and expr.name == "select" and (name := _extreme(*expr.operands)):
        calls = any(isinstance(part, Opaque) and part.writes for part in subexpressions(expr))
        return expr if calls else Op(name, expr.operands[1:])
    return expr
