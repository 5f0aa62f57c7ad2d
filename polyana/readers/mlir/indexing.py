"""Affine maps and sets on their operands, and the operations that only compute indices."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.affine.expr import Add, AffineExpr, Binary, Constant, Dim, Mul, Symbol
from polyana.affine.linear import linearize
from polyana.budget import check_limit
from polyana.ir.expressions import Expr, Literal, Op, Opaque
from polyana.passes.folding import ONE, ZERO, extremum, on_integers
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.integers import delinearized, linearized
from polyana.readers.mlir.opaque import opaque
from polyana.readers.mlir.syntax.tree import DYNAMIC, INDEX, UNDEFINED, Map, Operation, Value

_TALL = 32


def applied(b: Builder, op: Operation, key: str, operands: Sequence[Value]) -> list[Expr]:
    """The results of the map or set in the attribute `key`."""
    found = b.file.attribute(op, key, Map)
    if (found.equalities is not None) != (key == "condition"):
        raise b.error(op, f"{op.name} needs an affine {'set' if key == 'condition' else 'map'}")
    if len(operands) != (wanted := found.dims + found.symbols):
        raise b.error(op, f"the {key} of {op.name} takes {wanted} operands, not {len(operands)}")
    return results_of(b, op, found, indices(b, op, operands))


def results_of(b: Builder, op: Operation, found: Map, values: Sequence[Expr]) -> list[Expr]:
    """Most subscripts and bounds recur, so they are converted once and then shared."""
    key = found, tuple(values)
    if (results := b.applications.get(key)) is None:
        dims, symbols = values[: found.dims], values[found.dims :]
        results = [_converted(_shallow(b, op, x), dims, symbols) for x in found.results]
        b.applications[key] = results
    return results


def _converted(node: AffineExpr, dims: Sequence[Expr], symbols: Sequence[Expr]) -> Expr:
    match node:
        case Dim(position):
            return dims[position]
        case Constant(value):
            return Literal(value)
        case Symbol(position) if node is not UNDEFINED:
            return symbols[position]
        case Add(lhs, Mul(_, Constant(factor)) as rhs) if factor < 0:
            return on_integers("-", *(_converted(x, dims, symbols) for x in (lhs, -rhs)))
        case Binary():
            operands = (_converted(x, dims, symbols) for x in (node.lhs, node.rhs))
            return on_integers(node.keyword, *operands)
    return Opaque("undefined", dtype="int64")


def _shallow(b: Builder, op: Operation, expr: AffineExpr) -> AffineExpr:
    """The IR is walked by recursion, so a tall expression is flattened, or else refused."""
    if expr.order[1] > _TALL:
        expr = linearize(expr).to_expr() if expr.is_pure_affine else expr
        check_limit("nesting", expr.order[1], "the depth of this expression", b.location(op))
    return expr


def indices(b: Builder, op: Operation, values: Sequence[Value]) -> tuple[Expr, ...]:
    for value in values:
        if value.type.name != "index" and value.type.kind != "other":
            raise b.error(op, f"{value.name} has the type {value.type.name}, not index")
    return b.scalars(values)


def condition(b: Builder, op: Operation) -> Expr:
    """Where the operands of an `affine.if` are in its set."""
    rows = applied(b, op, "condition", op.operands)
    equalities = b.file.attribute(op, "condition", Map).equalities or ()
    tests = [Op("==" if equal else ">=", (row, ZERO)) for row, equal in zip(rows, equalities)]
    return Op("and", tuple(tests)) if len(tests) > 1 else tests[0] if tests else ONE


def mixed(
    b: Builder, op: Operation, keys: Sequence[str], skip: int, stop: int | None = None
) -> list[list[Expr]]:
    """Lists of constants and values. The values are the operands from `skip` to `stop`."""
    lists = [b.file.integers(op, key) for key in keys]
    dynamic = list(indices(b, op, op.operands[skip:stop]))[::-1]
    if len(dynamic) != sum(entries.count(DYNAMIC) for entries in lists):
        raise b.error(op, f"the operands of {op.name} do not match its {keys[0]}")
    return [[dynamic.pop() if n == DYNAMIC else Literal(n) for n in entries] for entries in lists]


def _apply(b: Builder, op: Operation) -> None:
    results = applied(b, op, "map", op.operands)
    if not results or (op.name == "affine.apply" and len(results) > 1):
        raise b.error(op, f"{op.name} cannot take a map with {len(results)} results")
    b.define(op, op.results[0], extremum(op.name.removeprefix("affine."), *results))


def _basis(b: Builder, op: Operation, count: int, skip: int) -> list[Expr]:
    """The extents of all but the first of `count` indices; the first one's is only a hint."""
    (basis,) = mixed(b, op, ["static_basis"], skip)
    if not count or len(basis) not in (count - 1, count):
        raise b.error(op, f"a basis of {len(basis)} does not fit {count} indices")
    check_limit("nesting", 2 * count, "the size of this basis", b.location(op))
    return basis[len(basis) - count + 1 :]


def _linearize(b: Builder, op: Operation) -> None:
    if op.results[0].type != INDEX:
        return opaque(b, op)
    count = len(op.operands) - b.file.integers(op, "static_basis").count(DYNAMIC)
    position = linearized(indices(b, op, op.operands[:count]), _basis(b, op, count, count))
    b.define(op, op.results[0], position)


def _delinearize(b: Builder, op: Operation) -> None:
    if op.operands[0].type.kind == "vector":
        return opaque(b, op)
    parts = delinearized(indices(b, op, op.operands[:1])[0], _basis(b, op, len(op.results), 1))
    for result, part in zip(op.results, parts):
        b.define(op, result, part)


RULES = {
    **dict.fromkeys(["affine.apply", "affine.min", "affine.max"], Rule(_apply, 0, 1)),
    "affine.linearize_index": Rule(_linearize, 1, 1),
    "affine.delinearize_index": Rule(_delinearize, 1),
}
