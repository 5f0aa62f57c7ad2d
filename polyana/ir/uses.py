"""Which names a kernel uses, and which variables feed which, whatever the order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from polyana.ir.expressions import (
    PARAMETER,
    REF,
    SCALAR,
    Expr,
    Parameter,
    Ref,
    parts_with,
    subexpressions,
)
from polyana.ir.nodes import (
    WORLD,
    Array,
    Body,
    If,
    Loop,
    Program,
    Statement,
    expressions_of,
    features_of,
    nodes_in,
    nodes_under,
    written_arrays,
)


def expressions_in(body: Body) -> Iterator[Expr]:
    """Every subexpression and target, in source order; a statement's reads come first."""
    for node in nodes_in(body):
        yield from subexpressions(*expressions_of(node))
        if isinstance(node, Statement):
            yield from node.targets


def evaluated_in(body: Body) -> list[Expr]:
    """The whole expressions that the nodes evaluate, at any depth."""
    return [x for node in nodes_in(body) for x in expressions_of(node)]


def arrays_in(*exprs: Expr) -> set[str]:
    return {part.array for part in parts_with(REF, exprs) if isinstance(part, Ref)}


def scalars_read(body: Body) -> set[str]:
    if not features_of(*body) & SCALAR:
        return set()
    parts = parts_with(SCALAR, evaluated_in(body))
    return {x.array for x in parts if isinstance(x, Ref) and not x.subscripts}


def parameters_in(*exprs: Expr) -> set[str]:
    return {part.name for part in parts_with(PARAMETER, exprs) if isinstance(part, Parameter)}


def loads_of(program: Program, *exprs: Expr) -> tuple[Ref, ...]:
    """The scalars that hold the loaded parameters in these expressions."""
    used = parameters_in(*exprs) if program.loaded else ()
    return tuple(Ref(name) for name in program.loaded if name in used)


def used_arrays(program: Program) -> set[str]:
    """The variables whose cells the kernel reads or writes."""
    return written_arrays(program.body) | arrays_in(*evaluated_in(program.body), *program.returns)


def used_parameters(program: Program) -> set[str]:
    """The parameters that a run needs, leaving aside those that only give a shape."""
    tests = *program.assumptions, *program.premises, *program.requirements
    return parameters_in(*evaluated_in(program.body), *program.returns, *tests)


def assignments(body: Body) -> Iterator[tuple[Ref, Expr]]:
    """Each target with the value that it receives."""
    for node in nodes_in(body):
        if isinstance(node, Statement):
            shared = len(node.values) == 1
            yield from zip(node.targets, node.values * len(node.targets) if shared else node.values)


def _closure(seeds: Iterable[str], edges: list[tuple[str, str]]) -> set[str]:
    found = set(seeds)
    while new := {end for start, end in edges if start in found} - found:
        found |= new
    return found


def _copies(body: Body) -> list[tuple[str, str]]:
    return [(read, ref.array) for ref, value in assignments(body) for read in arrays_in(value)]


def sources_of(names: Iterable[str], body: Body) -> set[str]:
    """`names`, and the variables that their values are computed from."""
    return _closure(names, [(written, read) for read, written in _copies(body)])


def computed_from(names: Iterable[str], body: Body) -> set[str]:
    """`names`, and the variables whose values are computed from theirs."""
    return _closure(names, _copies(body))


def positions(program: Program) -> list[Expr]:
    """The subscripts and loop bounds: what says where to go, not what to compute."""
    parts = [*expressions_in(program.body), *subexpressions(*program.returns)]
    subscripts = [x for part in parts if isinstance(part, Ref) for x in part.subscripts]
    loops = [node for node in nodes_in(program.body) if isinstance(node, Loop)]
    return subscripts + [x for loop in loops for x in (loop.start, loop.bound, loop.scale) if x]


def is_internal(array: Array) -> bool:
    """Whether the kernel provides the variable itself, as a local or a constant."""
    return array.storage == "local" or array.contents is not None


def shared_locals(program: Program) -> list[Array]:
    """The locals in use that no loop owns."""
    owned = {n for node in nodes_in(program.body) if isinstance(node, Loop) for n in node.private}
    wanted = used_arrays(program) - owned - {WORLD}
    return [a for a in program.arrays if a.name in wanted and is_internal(a)]


def written_first(scalar: str, body: Body) -> bool:
    """Whether the scalar is sure to be written before each read of it."""

    def safe(body: Body) -> bool:
        for node in body:
            if scalar in arrays_in(*expressions_of(node)):
                return False
            if isinstance(node, Statement):
                if Ref(scalar) in node.targets:
                    return True
            elif isinstance(node, If):
                if not (safe(node.body) and safe(node.orelse)):
                    return False
            elif not safe(nodes_under(node)):
                return False
        return True

    return safe(body)


def returned_arrays(program: Program) -> dict[int, Array]:
    """The results that are whole arrays, by position."""
    arrays = {Ref(array.name): array for array in program.arrays if array.shape}
    return {
        n: arrays[x] for n, x in enumerate(program.returns) if isinstance(x, Ref) and x in arrays
    }
