"""Makes the indexed operation of one assignment to an array, and has it lowered."""

from __future__ import annotations

from dataclasses import replace

from polyana.budget import check_limit
from polyana.ir.expressions import (
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import If
from polyana.ir.traversal import rewrite_values, substituted
from polyana.passes.array_types import known_dtype, of_dtype
from polyana.passes.indexed import Axis, Indexed, Reduction, lower, within
from polyana.passes.sums import ONE, ZERO, add, collected, subtract, terms_of
from polyana.readers.python.builder import Builder
from polyana.readers.python.shapes import allocated
from polyana.readers.python.values import (
    Cell,
    Shape,
    any_cell,
)


def emit_nest(b: Builder, shape: Shape, target: Expr, value: Expr, guard: Expr | None) -> None:
    """Assign `value` to `target` at each cell of `shape`. Both are in terms of `any_cell`."""
    if isinstance(target, Ref):
        Nest(b, target).run(shape, value, guard)
        return
    # The target is one of two arrays, as after a swap.
    assert isinstance(target, Op)
    test, branches = target.operands[0], []
    for side, holds in ((1, test), (2, op("not", test))):

        def decided(x: Expr, side: int = side) -> Expr:
            chooses = isinstance(x, Op) and x.name == "select" and x.operands[0] == test
            return x.operands[side] if chooses and isinstance(x, Op) else x

        with b.block(holds) as nodes:
            emit_nest(
                b,
                tuple(map(b.facts.simplified, shape)),
                rewrite_values(target, decided),
                rewrite_values(value, decided),
                guard and rewrite_values(guard, decided),
            )
        branches.append(tuple(nodes))
    b.emit(If(test, branches[0], branches[1], b.location))


class Nest:
    """Names the loops of one assignment, and has them lowered.

    The loop over axis 1 of `B` is `B_1`, and one that a reduction adds is `B_k`. Where it can,
    an index runs over the subscripts themselves: from 1, not 0, for `B[1:-1]`.
    """

    def __init__(self, b: Builder, target: Ref) -> None:
        self.b, self.target, self.stem = b, target, b.stems[target.array]
        self.renamed: dict[Expr, Expr] = {}
        self.space: list[Axis] = []

    def run(self, shape: Shape, value: Expr, guard: Expr | None, in_order: bool = False) -> None:
        b, target = self.b, self.target
        check_limit("loop_depth", len(b.levels) - 1 + len(shape), "this depth of loops", b.location)
        formula = b.type_of(value)
        axes = []
        for at, (old, extent) in enumerate(zip(any_cell(len(shape)), shape)):
            places = [n for n, x in enumerate(target.subscripts) if old in subexpressions(x)]
            name = f"{self.stem}_{places[0] if places else at}"
            axes += self.axis(old, name, ZERO, extent, target.subscripts)
        reductions = self.reductions(value)
        match value:
            case Cast(dtype, Literal() as number) if dtype == b.arrays[target.array].dtype:
                value = number
        new = self.moved(target)
        assert isinstance(new, Ref)
        values, test = (self.moved(value),), guard and self.moved(guard)
        operation = Indexed(tuple(axes), (new,), values, reductions, test, b.location)
        b.emit(*lower(operation, b.facts, None if in_order else self.temporary))
        if not target.subscripts:
            b.types[target.array], b.origins[target.array] = formula, b.origin_of(value)

    def axis(self, old: Expr, name: str, start: Expr, stop: Expr, places: Cell) -> list[Axis]:
        """The loop that takes the place of an index; none if it has one value."""
        if subtract(stop, start) == ONE:
            self.renamed[old] = start
            return []
        shifts = [subtract(x, old) for x in places if terms_of(x).get(old) == 1]
        shift = next((x for x in shifts if _is_invariant(self.b, x)), ZERO)
        taken = [x.index for x in self.space]
        index = self.b.index_named(name if name not in taken else f"{name}{len(taken)}")
        self.renamed[old] = subtract(Index(index), shift)
        ends = [self.b.facts.simplified(add(self.moved(x), shift)) for x in (start, stop)]
        self.space.append(Axis(index, *ends))
        return self.space[-1:]

    def reductions(self, value: Expr) -> tuple[Reduction, ...]:
        """Those that a value holds, each after those that it needs itself."""
        b, found = self.b, list[Reduction]()
        for old in dict.fromkeys(x for x in subexpressions(value) if isinstance(x, Ref)):
            if old.array not in b.reductions or old in self.renamed:
                continue
            part = b.reductions[old.array]
            self.renamed |= {x: b.new_scalar(f"{self.stem}_acc") for x in part.accumulators}
            found += self.reductions(Op("+", (*part.initial, *part.updates)))
            found.append(self.reduction(part))
        return tuple(found)

    def reduction(self, part: Reduction) -> Reduction:
        b, outer, axes = self.b, len(self.space), []
        cells = [x for x in subexpressions(*part.updates) if isinstance(x, Ref)]
        places = tuple(x for ref in cells for x in ref.subscripts)
        for at, axis in enumerate(part.axes):
            name = f"{self.stem}_k{at if len(part.axes) > 1 else ''}"
            axes += self.axis(Index(axis.index), name, axis.start, axis.stop, places)
        updates, guard = tuple(map(self.moved, part.updates)), part.guard and self.moved(part.guard)
        del self.space[outer:]
        accumulators, initial = [], []
        for old, start in zip(part.accumulators, part.initial):
            new, formula = self.renamed[old], b.types[old.array]
            assert isinstance(new, Ref)
            accumulators.append(new)
            b.types[new.array], dtype = formula, known_dtype(formula)
            if isinstance(start, Literal) and not dtype:
                b.arrays[new.array] = replace(b.arrays[new.array], like=b.like(formula))
            typed = isinstance(start, Literal) and dtype
            initial.append(Cast(dtype, start, True) if typed and dtype else self.moved(start))
            if outer:
                b.levels[-1].private.remove(new.array)  # a loop of this assignment owns it
        if self.target.subscripts:
            alike = formula == b.type_of(self.target)
        else:  # a scalar takes the type of what it is given
            alike = b.arrays[accumulators[-1].array].like is None
        return Reduction(tuple(axes), tuple(accumulators), updates, tuple(initial), guard, alike)

    def moved(self, expr: Expr) -> Expr:
        """`expr` in the new indices, with tidy subscripts."""

        def tidied(part: Expr) -> Expr:
            if not isinstance(part, Ref):
                return part
            return Ref(part.array, tuple(map(subscript, part.subscripts)))

        def subscript(x: Expr) -> Expr:
            if not self.b.is_steady(x):
                return x  # collecting terms could change the type in which data are added
            cases = any(isinstance(y, Op) and y.name in _CASES for y in subexpressions(x))
            return self.b.facts.given(*within(self.space)).simplified(x) if cases else collected(x)

        return rewrite_values(substituted(expr, self.renamed), tidied)

    def temporary(self, target: str, dtype: str | None, shape: Shape) -> str:
        b, stem = self.b, f"{self.b.stems[target]}_new"
        if not shape:
            name = b.new_scalar(f"{b.stems[target]}_old").array
            b.types[name] = b.type_of(Ref(target))
            return name
        formula = of_dtype(dtype) if dtype else b.type_of(Ref(target))
        return b.new_array(stem, allocated(b, shape, stem), formula)


_CASES = ("min", "max", "select")


def _is_invariant(b: Builder, expr: Expr) -> bool:
    """Whether it is the same throughout the loops of an assignment."""
    unnamed = any(isinstance(x, Index) and x.name.startswith("<") for x in subexpressions(expr))
    return b.is_steady(expr) and not unnamed
