"""What a memref value stands for: cells of one buffer, or some unknown part of several."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from polyana.ir.expressions import Expr, Index, Literal, Op, Ref, Span, subexpressions
from polyana.ir.traversal import rewrite_values
from polyana.passes.folding import ONE, constant, on_integers

_MOST_LANES = 64


def axis(position: int) -> Index:
    """Stands for a view's own subscript. No loop can have this name."""
    return Index(f"#{position}")


def axes(rank: int) -> tuple[Expr, ...]:
    return tuple(map(axis, range(rank)))


class View(NamedTuple):
    """`subscripts` of the buffer in terms of the view's axes; None where they are the same.

    An extent that is None is the buffer's own. In a view of raw bytes, `width` is the number
    that one element takes.
    """

    array: str
    shape: tuple[Expr | None, ...]
    subscripts: tuple[Expr, ...] | None = None
    width: int = 0

    @property
    def arrays(self) -> tuple[str, ...]:
        return (self.array,)

    @property
    def inputs(self) -> tuple[Expr, ...]:
        """The loaded values that the view depends on."""
        parts = subexpressions(*(self.subscripts or ()), *filter(None, self.shape))
        return tuple(dict.fromkeys(x for x in parts if isinstance(x, Ref) and not x.subscripts))

    def at(self, indices: Sequence[Expr]) -> tuple[Expr, ...]:
        """The buffer's subscripts for some of the view's."""
        if self.subscripts is None:
            return tuple(indices)

        def change(node: Expr) -> Expr:
            if isinstance(node, Index) and node.name[0] == "#":
                return indices[int(node.name[1:])]
            if isinstance(node, Op) and node.name in ("+", "*", "floordiv", "mod"):
                return on_integers(node.name, *node.operands)
            return node

        return tuple(rewrite_values(subscript, change) for subscript in self.subscripts)

    def box(self, starts: Sequence[Expr], lengths: Sequence[Expr]) -> tuple[Ref, ...] | None:
        """Exactly the cells of a block of elements, if a few references can state them."""
        mapping = axes(len(starts)) if self.subscripts is None else self.subscripts
        spans: dict[int, Expr] = {0: Literal(self.width)} if self.width else {}
        lanes = {}
        for position, length in reversed(list(enumerate(lengths))):
            if constant(length) == 1:
                continue
            moved = [k for k, x in enumerate(mapping) if axis(position) in subexpressions(x)]
            stride = _stride(mapping[moved[0]], position) if len(moved) == 1 else None
            if stride and stride == constant(spans.get(moved[0], ONE)):
                spans[moved[0]] = on_integers("*", spans.get(moved[0], ONE), length)
            else:
                lanes[position] = constant(length) or _MOST_LANES + 1
        if prod(lanes.values()) > _MOST_LANES:
            return None
        refs = []
        for lane in product(*map(range, lanes.values())):
            shifts = dict(zip(lanes, lane))
            first = [on_integers("+", x, Literal(shifts.get(k, 0))) for k, x in enumerate(starts)]
            cell = [Span(x, spans[k]) if k in spans else x for k, x in enumerate(self.at(first))]
            refs.append(Ref(self.array, tuple(cell)))
        return tuple(refs)


def _stride(subscript: Expr, position: int) -> int | None:
    """How far `subscript` moves with each step along an axis, if that is a constant."""
    if axis(position) not in subexpressions(subscript):
        return 0
    match subscript:
        case Index():
            return 1
        case Op("+" | "-" as name, (lhs, rhs)):
            a, b = _stride(lhs, position), _stride(rhs, position)
            return None if a is None or b is None else a + b if name == "+" else a - b
        case Op("*", (lhs, Literal(int(factor)))):
            a = _stride(lhs, position)
            return None if a is None else a * factor
    return None


class Unresolved(NamedTuple):
    """Any part of any of `arrays`; `WORLD` among them stands for all that has escaped.

    `inputs` are the values that chose it.
    """

    arrays: tuple[str, ...]
    inputs: tuple[Expr, ...] = ()


Handle = View | Unresolved
