"""Why a loop, a statement, an access or a dependence is not exact: which construct, and where."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import AccessModel, LoopModel, Model, StatementModel
from polyana.ir.expressions import Cast, Expr, Literal, Op, Opaque, Ref, Span, show, subexpressions
from polyana.ir.nodes import If, nodes_in
from polyana.ir.uses import arrays_in


class Reason(NamedTuple):
    """A construct that the analysis covers but cannot follow exactly, and its line.

    >>> print(Reason(7, "the subscript B[i] depends on data"))
    line 7: the subscript B[i] depends on data
    """

    line: int
    text: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.text}" if self.line else self.text


def reasons_of(
    model: Model, part: LoopModel | StatementModel | AccessModel | DependenceModel
) -> tuple[Reason, ...]:
    """Outermost first. There are none if it is exact."""
    if part.exact:
        return ()
    found: Iterable[Reason]
    if isinstance(part, LoopModel):
        found = _of_nest(model, (*part.outer, part), part.guards)
    elif isinstance(part, StatementModel):
        found = _of_nest(model, part.loops, part.guards)
    elif isinstance(part, AccessModel):
        found = *reasons_of(model, part.statement), *_of_access(part)
    else:
        # Between exact accesses, dataflow is inexact because of the other writes.
        ends = [x for x in (part.source, part.sink) if not x.exact]
        writes = [x for x in model.accesses[part.source.array] if x.is_write]
        found = (reason for x in ends or writes for reason in reasons_of(model, x))
    return tuple(dict.fromkeys(found))


def _of_nest(
    model: Model, loops: tuple[LoopModel, ...], guards: tuple[tuple[Expr, bool], ...]
) -> list[Reason]:
    found = [reason for loop in loops for reason in _of_loop(model, loop)]
    scope = loops[-1].scope.inside(loops[-1].node.index) if loops else model.statements[0].scope
    for test, holds in guards:
        if not scope.region(test, holds)[1]:
            branches = (x for x in nodes_in(model.program.body) if isinstance(x, If))
            line = next(x.location.line for x in branches if x.condition is test)
            test = _as_written(model, test)
            plain = Reason(line, f"the test {show(test)} {_fault(test)}")
            found += list(_jumps(model, test, "code is skipped")) or [plain]
    return sorted(found, key=lambda reason: reason.line)


def _of_loop(model: Model, loop: LoopModel) -> Iterator[Reason]:
    node, line = loop.node, loop.node.location.line
    for role, bound in (("start", node.start), ("bound", node.bound)):
        if bound is not None and loop.scope.value(bound) is None:
            bound = _as_written(model, bound)
            yield Reason(line, f"the {role} {show(bound)} of the loop {node.name} {_fault(bound)}")
    if node.scale:
        yield Reason(line, f"the step {show(node.scale)} of the loop {node.name} is not a constant")
    if node.condition:
        title = "the while loop" if node.name == "while" else f"the loop {node.name}"
        exits = _jumps(model, node.condition, f"{title} ends", loop.statements)
        yield from list(exits) or [Reason(line, f"{title} has no known end")]


def _jumps(
    model: Model, test: Expr, outcome: str, among: list[StatementModel] | None = None
) -> Iterator[Reason]:
    """The jumps behind a test of flags, which are local scalars that are set to 0 or 1."""
    flags = [name for name in sorted(arrays_in(test)) if _is_flag(model, name)]
    for name in flags if len(flags) == len(arrays_in(test)) else ():
        for jump in _writers(model, name):
            if jump.node.values == (Literal(1),) and (among is None or jump in among):
                when = ""
                for guard, holds in jump.guards[-1:]:
                    guard = _as_written(model, guard)
                    if isinstance(guard, Op) and guard.name == "not":
                        guard, holds = guard.operands[0], not holds
                    when = f" {'if' if holds else 'unless'} {show(guard)}"
                yield Reason(jump.node.location.line, outcome + (when or " by a jump"))


def _writers(model: Model, name: str) -> list[StatementModel]:
    return [access.statement for access in model.accesses.get(name, ()) if access.is_write]


def _is_flag(model: Model, name: str) -> bool:
    array, values = model.arrays[name], {x.node.values for x in _writers(model, name)}
    return array.storage == "local" and not array.shape and values == {(Literal(0),), (Literal(1),)}


def _as_written(model: Model, test: Expr) -> Expr:
    """A test or a bound that was saved in a scalar of its own, as the source has it."""
    if isinstance(test, Ref) and test.array.partition("_")[0] in ("test", "bound"):
        match [x.node.values for x in _writers(model, test.array)]:
            case [(Cast("bool", value),)] | [(value,)] if not test.subscripts:
                return value
    return test


def _of_access(access: AccessModel) -> Iterator[Reason]:
    statement, ref = access.statement, access.ref
    line = statement.node.location.line
    calls = [x for x in subexpressions(*statement.node.values) if isinstance(x, Opaque)]
    calls = [x for x in calls if ref in (x.writes if access.is_write else x.reads) and not x.exact]
    found = [_not_modelled(call) for call in calls]
    for subscript in ref.subscripts:
        if isinstance(subscript, Span):
            found += [f"any cell of {ref.array} may be touched"] * (not found)
        elif statement.scope.value(subscript) is None:
            found.append(f"the subscript {show(subscript)} of {ref.array} {_fault(subscript)}")
    if not found and statement.exact:
        found.append(f"a test that is not affine decides whether {show(ref)} is evaluated")
    return (Reason(line, text) for text in found)


def _not_modelled(call: Opaque) -> str:
    if call.name.startswith("linalg."):
        return f"{call.name} is not modelled; try mlir-opt --linalg-generalize-named-ops"
    return f"the call of {call.name} is not modelled"


def _fault(expr: Expr) -> str:
    reads = any(isinstance(part, Ref | Opaque) for part in subexpressions(expr))
    return "depends on data" if reads else "is not affine"
