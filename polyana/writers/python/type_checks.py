"""What a Python kernel needs of its inputs' types, which only a run shows.

Each need becomes an `assert`, which Numba compiles and the Python reader passes over.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from polyana.ir.expressions import Expr, Op, Ref, children, subexpressions
from polyana.ir.nodes import Program, Statement, nodes_in
from polyana.ir.uses import assignments
from polyana.writers.python.accumulators import type_of_value

_WRAPPING = ("+", "-", "*", "neg", "~", "<<")
_TRUNCATING = ("if", "uf", "bf", "bi", "bu")


class TypeCheck(NamedTuple):
    """`test` has a place for an array of each formula's type. `holds` takes those types."""

    formulas: tuple[Expr, ...]
    test: str
    holds: Callable[..., bool]
    message: str


def of_reassociation(program: Program) -> Iterator[TypeCheck]:
    """`m[0] += x` is no sum if each store truncates."""
    converting = {x.name for x in program.arrays if x.shape and (x.like or x.storage != "local")}
    converting |= {x.name for x in program.arrays if x.dtype}
    for target, value in assignments(program.body) if program.reassociated else ():
        if target.array in converting & {*program.reassociated} and target in subexpressions(value):
            yield TypeCheck(
                (type_of_value(target, program), type_of_value(value, program)),
                f"{{}}.dtype.kind + {{}}.dtype.kind not in {_TRUNCATING}",
                lambda held, given: held.kind + given.kind not in _TRUNCATING,
                f"each update of {target.array} is cut down to its type, so their order matters",
            )


def of_numba(program: Program, lines: Container[int]) -> Iterator[TypeCheck]:
    """Numba wraps `A + B` in the arrays' type, but widens `A[i] + B[i]`.

    `lines` are those of the source that operate on whole arrays.
    """

    def visit(expr: Expr, target: Ref | None) -> Iterator[TypeCheck]:
        """With a `target`, the value gets there by operations that agree with its wrapping."""
        wraps = isinstance(expr, Op) and expr.name in (*_WRAPPING, "pow", "power", "square")
        target = target if isinstance(expr, Op) and expr.name in _WRAPPING else None
        parts = () if isinstance(expr, Ref) else children(expr)
        inner = [check for part in parts for check in visit(part, target)]
        yield from inner
        if wraps and not inner and any(isinstance(x, Ref) for x in subexpressions(expr)):
            stored = (type_of_value(target, program),) if target and target.subscripts else ()
            yield TypeCheck(
                (type_of_value(expr, program), *stored),
                "{}.itemsize >= min(4, {}.itemsize)" if stored else "{}.itemsize >= 4",
                _is_wide_enough,
                "as loops, Numba would not wrap this arithmetic on integers of 8 or 16 bits; "
                "widen the arrays with astype",
            )

    for node in nodes_in(program.body):
        if isinstance(node, Statement) and node.location.line in lines:
            for target, value in assignments((node,)):
                yield from visit(value, target)


def _is_wide_enough(*dtypes: Any) -> bool:
    return bool(dtypes[0].itemsize >= min([4, *(x.itemsize for x in dtypes[1:])]))
