"""The steps that the C and Python readers share, from a literal translation to a kernel."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from polyana.ir.expressions import (
    COMPARISONS,
    LOGIC,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
    features,
    subexpressions,
)
from polyana.ir.nodes import (
    NOWHERE,
    Body,
    Loop,
    Node,
    Program,
    Statement,
    nodes_in,
    with_results,
    written_arrays,
)
from polyana.ir.traversal import rewrite_nodes, rewrite_refs, rewrite_values, substituted
from polyana.ir.uses import arrays_in, evaluated_in, positions, sources_of
from polyana.passes.exit_values import sink_exit_values
from polyana.passes.folding import choice, fold, folded
from polyana.passes.loaded import with_loaded_parameters
from polyana.passes.normalize import fresh_name, normalize
from polyana.passes.raising import raised
from polyana.passes.scalars import IMPLIED
from polyana.passes.temporaries import is_closed

_ON_INDICES = {"maximum": "max", "minimum": "min", "absolute": "abs", "where": "select"}
"""NumPy's functions that the analysis can follow where no data takes part."""
_UNTIDY = features("foldable", "select", "clip", *_ON_INDICES)


def written_by(program: Program) -> set[str]:
    return written_arrays(with_results(program))


def with_parameters(program: Program, names: Sequence[str]) -> Program:
    """Turn integer scalars into parameters.

    One that the kernel assigns gets a local copy if it steers a bound, a subscript or a shape,
    and otherwise stays the scalar that it is.
    """
    arrays, written = {array.name: array for array in program.arrays}, written_by(program)
    if written.intersection(names):
        extents = [extent for array in program.arrays for extent in array.shape if extent]
        steering = sources_of(arrays_in(*positions(program), *extents), program.body)
        names = [name for name in names if name not in written or name in steering]
    copies: dict[str, str] = {}
    for name in (name for name in names if name in written):
        copy = copies[name] = fresh_name(name, arrays)
        arrays[copy] = replace(arrays[name], name=copy, storage="local")
    if copies:
        program = rewrite_refs(program, lambda x: Ref(copies.get(x.array, x.array), x.subscripts))
        location = program.body[0].location if program.body else NOWHERE
        starts = [Statement((Ref(copies[x]),), (Ref(x),), location, IMPLIED) for x in copies]
        program = replace(program, body=(*starts, *program.body))
    leaves: dict[Expr, Expr] = {Ref(name): Parameter(name) for name in names}
    rest = tuple(array for array in arrays.values() if Ref(array.name) not in leaves)
    program = replace(program, parameters=tuple(names), arrays=rest)
    return substituted(program, leaves)


def resolve_scalars(
    program: Program, unseen: Collection[str] = (), assume_steps: bool = True
) -> Program:
    """Raise the program (`raised`), and fold the constants that this brings together."""

    def tidy(expr: Expr) -> Expr:
        if isinstance(expr, Op) and expr.name == "select" and is_closed(expr):
            return choice(*expr.operands)
        if isinstance(expr, Op) and expr.name == "clip" and _is_index_arithmetic(expr):
            value, low, high = expr.operands
            return Cast("int64", folded("min", folded("max", value, low), high), strong=True)
        if isinstance(expr, Op) and expr.name in _ON_INDICES and _is_index_arithmetic(expr):
            return Cast("int64", folded(_ON_INDICES[expr.name], *expr.operands), strong=True)
        return fold(expr)

    return rewrite_values(raised(program, unseen, assume_steps), tidy, _UNTIDY)


def _is_index_arithmetic(expr: Op) -> bool:
    """Whether the values that it chooses among are 64-bit integers of indices and parameters."""
    for part in subexpressions(*expr.operands[expr.name == "where" :]):
        narrow = isinstance(part, Cast | Literal) and part.dtype not in (None, "int64")
        if narrow or (isinstance(part, Op) and part.name in COMPARISONS | LOGIC):
            return False
    return is_closed(Op("+", expr.operands))


def finish(program: Program, data: Collection[str] = ()) -> Program:
    """Make parameters of loaded integers not in `data`, drop unused variables, and normalize."""
    program = with_loaded_parameters(program, data)
    body = sink_exit_values(program.body)
    used = written_by(program) | set(program.arguments)
    used |= arrays_in(*evaluated_in(body), *program.returns)
    arrays = tuple(array for array in program.arrays if array.name in used)
    return normalize(
        replace(program, body=_tidy_loops(body, used, program.parameters), arrays=arrays)
    )


def _tidy_loops(body: Body, used: set[str], parameters: Sequence[str]) -> Body:
    """No index keeps the name of a parameter: a formula could not tell them apart."""
    loops = [node for node in nodes_in(body) if isinstance(node, Loop)]
    indices = {loop.index for loop in loops}
    if indices.isdisjoint(parameters) and used.issuperset(x for y in loops for x in y.private):
        return body

    def visit(node: Node) -> Node:
        if isinstance(node, Loop):
            if node.index in parameters:
                node = _renamed(node, indices.union(parameters))
            private = tuple(name for name in node.private if name in used)
            return replace(node, private=private)
        return node

    return rewrite_nodes(body, visit)


def _renamed(loop: Loop, taken: set[str]) -> Loop:
    name = fresh_name(loop.index, taken)
    return replace(loop, index=name, body=substituted(loop.body, {Index(loop.index): Index(name)}))
