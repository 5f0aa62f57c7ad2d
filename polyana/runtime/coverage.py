"""What a comparison of two runs can miss, so that a miss does not pass for agreement."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations

from polyana.ir.expressions import COMPARISONS, Literal, Op, Ref, show
from polyana.ir.nodes import Body, If, Loop, Node, Program, Statement, nodes_in, written_arrays
from polyana.ir.traversal import rewrite_nodes
from polyana.ir.uses import arrays_in, expressions_in, shared_locals, written_first
from polyana.runtime.pairing import Pairing, Side
from polyana.runtime.reach import Reach, reach, runs_a_loop

_UNSET = 113
_CHOICES = COMPARISONS | {"min", "max", "fmin", "fmax", "minimum", "maximum", "clip", "where"}


def tests_data(program: Program) -> bool:
    """Whether what it does may change at a threshold that ordinary data never reaches."""
    parts = [x for x in expressions_in(program.body) if isinstance(x, Op)]
    choices = [x for x in parts if x.name in _CHOICES]
    conditions = [x.operands[0] for x in parts if x.name == "select"]
    return bool(arrays_in(*choices, *conditions) or _guarded(program))


def _guarded(program: Program) -> set[str]:
    """What is written under a test on data."""
    tests = [x for x in nodes_in(program.body) if isinstance(x, If) and arrays_in(x.condition)]
    return written_arrays(tuple(tests))


def hidden(pairing: Pairing) -> set[str]:
    """The variables that one of the kernels keeps to itself."""
    return {
        array.name
        for side in pairing.sides
        for array in side.program.arrays
        if array.storage == "local" and array.name not in side.keys.values()
    }


def stand_in(side: Side, position: int, other: Side) -> str | None:
    """The variable in which a kernel that returns nothing leaves this result, as C's do."""
    value = side.program.returns[position]
    names = [value.array] if isinstance(value, Ref) and not value.subscripts else []
    names = [name for name in names if name not in side.keys] + [f"result_{position}"]
    written = set() if other.program.returns else other.written()
    return next((name for name in names if name in written), None)


def unmatched_result(pairing: Pairing) -> str:
    """A reason that names a result of one kernel which the other lacks, or else ""."""
    for which, (side, other) in zip(("first", "second"), permutations(pairing.sides)):
        for position, value in enumerate(() if other.program.returns else side.program.returns):
            compared = isinstance(value, Ref) and not value.subscripts and value.array in side.keys
            if not compared and stand_in(side, position, other) is None:
                return f"only the {which} kernel returns {show(value)}, so it was not compared"
    return ""


def nothing_ran(pairing: Pairing) -> str:
    if any(runs_a_loop(side.program, side.parameters) for side in pairing.sides):
        return ""
    return "no loop of either kernel runs a statement at these sizes"


def with_marked_scalars(program: Program) -> Program:
    """Give each scalar of C that is read before it is written a value that will show.

    Left alone it would probably be 0, which hides the fault.
    """
    unset = {a.name for a in program.arrays if a.storage == "local" and a.dtype and not a.shape}
    unset -= {a.name for a in program.arrays if a.contents is not None}

    def marked(names: Iterable[str], body: Body, after: Body = ()) -> Body:
        read = [x for x in names if x in unset and not written_first(x, body + after)]
        return (*(Statement((Ref(name),), (Literal(_UNSET),)) for name in read), *body)

    def change(node: Node) -> Node:
        return (
            replace(node, body=marked(node.private, node.body)) if isinstance(node, Loop) else node
        )

    shared, body = [a.name for a in shared_locals(program)], rewrite_nodes(program.body, change)
    return replace(program, body=marked(shared, body, (Statement((), program.returns),)))


def why_nothing_changed(pairing: Pairing) -> str:
    """Why no cell changed, or "" if that is simply what the kernels do at these sizes."""
    for side in pairing.sides:
        if all(x == Reach() for x in reach(side.program, side.parameters).values()):
            continue
        if names := side.written() & hidden(pairing):
            return f"{min(names)} is local to one kernel, and nothing else changed"
        if names := _guarded(side.program):
            return f"{min(names)} is written under a test, and no data that was tried changed it"
    return ""
