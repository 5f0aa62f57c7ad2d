"""The steps that leave a request in the plan: `contract`, `pack` and `reassociate`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from polyana.analysis.accesses import uses_of
from polyana.analysis.model import AccessModel, Model, StatementModel
from polyana.analysis.privatization import is_one_cell
from polyana.analysis.reductions import update_of
from polyana.errors import InvalidArgumentError, UnknownNameError, UnsupportedError
from polyana.ir.expressions import Op, Parameter, Ref, subexpressions
from polyana.ir.nodes import WORLD
from polyana.ir.piecewise import Piecewise, Scope
from polyana.isl.storage import reached
from polyana.transform.plan import Plan, Span
from polyana.transform.steps.copies import movable
from polyana.transform.steps.lifetimes import is_filled, is_visible, last_writes, lost_to_caller
from polyana.transform.steps.references import (
    access_to,
    coordinates,
    extent_of,
    offset,
    rebuilt,
    redirected,
)
from polyana.transform.storage import Loss, Pack


def contract(plan: Plan, array: str) -> Plan:
    name, storage = movable(plan, array), plan.storage
    model, losses = _contractible(plan.model, name)
    if losses:
        return plan._replace(storage=storage._replace(losses=storage.losses + losses))
    return plan._replace(
        model=model, storage=storage._replace(contracted=(*storage.contracted, name))
    )


@lru_cache(maxsize=64)
def _contractible(model: Model, array: str) -> tuple[Model, tuple[Loss, ...]]:
    """The kernel with a subscript for each dimension of the variable, and the values lost.

    There are losses if the caller sees the variable.
    """
    accesses, variable = model.accesses[array], model.arrays[array]
    writes = [x for x in accesses if x.is_write]
    if not writes or variable.contents is not None:
        raise InvalidArgumentError(f"{array} is an input; only a temporary can be contracted")
    if is_visible(model, array):
        effect = f"a contracted {array} would not keep that value"
        found = (x for w in writes for x in lost_to_caller(model, w, last_writes(model, w), effect))
        if losses := sorted(found, key=lambda loss: not loss.witness.exact):
            return model, tuple(losses)
        raise InvalidArgumentError(f"the caller sees {array}; only a temporary can be contracted")
    if not any(x.strides for x in accesses):
        return model, ()
    cells, scope = [reached(x.relation(), None) for x in accesses], Scope((), model.parameters)
    dimensions = range(accesses[0].private_depth, accesses[0].rank)
    extents = [x for position in dimensions if (x := extent_of(cells, position, scope))]
    if len(extents) < len(dimensions):
        raise UnsupportedError(f"the cells of {array} have no affine bound")

    def change(statement: StatementModel, ref: Ref, _: bool) -> Ref:
        if ref.array != array or (access := access_to(statement, ref)) is None:
            return ref
        cell = zip(coordinates(access), extents)
        return Ref(array, tuple(offset(x, least, statement.scope) for x, (least, _) in cell))

    variable = replace(variable, shape=tuple(size for _, size in extents))
    body = redirected(model.program.body, model.statements, change)
    return rebuilt(model, body, variable), ()


def pack(
    plan: Plan,
    array: str,
    at: str,
    order: tuple[int, ...] | None,
    panels: tuple[tuple[int, int], ...] | None,
    read_only: bool,
) -> Plan:
    span, name = plan.loop(at), movable(plan, array, [at])
    accesses = accesses_in(plan, span, name)
    if not accesses:
        raise InvalidArgumentError(f"the loop {span.name} does not use {array}")
    check_copyable(plan.model, accesses)
    dimensions = list(range(accesses[0].rank - accesses[0].private_depth))
    if order is not None and sorted(order) != dimensions:
        raise InvalidArgumentError(
            f"order must list each dimension of {array} once, as {dimensions[::-1]} does, "
            f"not {list(order)}"
        )
    for dimension, _ in panels or ():
        if dimension not in dimensions:
            raise InvalidArgumentError(
                f"{array} has no dimension {dimension} to cut into panels; choose from {dimensions}"
            )
    # Later steps may add dimensions in front, so these count from the last one.
    rank, axis = len(dimensions), plan.axes[span.name]
    request = Pack(
        name,
        tuple(x - rank for x in order or ()),
        tuple((x - rank, width) for x, width in panels or ()),
        read_only,
    )
    packs = (*(x for x in axis.packs if x.array != name), request)
    return plan.with_axes({span.name: axis._replace(packs=packs)})


def accesses_in(plan: Plan, loop: Span, array: str) -> list[AccessModel]:
    inside = {row.statement for row in plan.rows_of(loop)}
    return [x for x in plan.model.accesses.get(array, ()) if x.statement.number in inside]


def check_copyable(model: Model, accesses: Sequence[AccessModel]) -> None:
    """Refuse to pack if a copy could read a cell that has no value yet.

    Where data decides which cells are used, every possible one is copied.
    """
    for access in accesses:
        limits_of(access, 0)
        if not is_sure(access, 0) and not is_filled(model, access.array, accesses[0].statement):
            raise UnsupportedError(
                f"which cells of {access.array} have values depends on data, so they cannot be "
                "packed; give all of them a value first"
            )


def is_sure(access: AccessModel, depth: int, tiles: Sequence[str] = ()) -> bool:
    """Whether each instance touches its one cell, once the outer `depth` loops have come to it.

    A loop that steps by one of the sizes of `tiles` is not affine, but it skips no cell.
    """
    statement = access.statement
    if access.exact or not is_one_cell(access):
        return is_one_cell(access)
    steps = [Parameter(name) for name in tiles]
    if not all(x.has_affine_bounds or x.node.scale in steps for x in statement.loops[depth:]):
        return False
    tests = [test for test, _ in statement.guards if not statement.scope.region(test)[1]]
    if not tests:
        use = uses_of(statement).get((access.ref, access.is_write))
        return bool(use and use.certain)
    parts = list(subexpressions(tests[0]))
    skips = any(isinstance(x, Op) and x.name in ("and", "or", "select") for x in parts)
    return not access.is_write and access.ref in parts and not skips


def limits_of(access: AccessModel, depth: int, tiles: Sequence[str] = ()) -> list[Piecewise]:
    """The extents at which a copy must stop, since a skipped access may be out of range."""
    statement = access.statement
    if any(x.ref == access.ref and is_sure(x, depth, tiles) for x in statement.accesses):
        return []
    shape = statement.scope.arrays[access.array].shape
    sizes = [size for extent in shape if (size := extent and statement.scope.value(extent))]
    if access.strides or len(sizes) < len(shape):
        raise UnsupportedError(
            f"{statement.node.location}: the cells of {access.array} that are used depend on data, "
            "so it can be packed only if its shape is declared"
        )
    return sizes


def reassociate(plan: Plan, array: str) -> Plan:
    model, storage = plan.model, plan.storage
    if array not in model.arrays or array == WORLD:
        raise UnknownNameError("variable", array, [x for x in model.accesses if x != WORLD])
    if not any(_is_reduced(model, name) for name in storage.family(array)):
        others = [name for name in model.accesses if _is_reduced(model, name)]
        raise InvalidArgumentError(
            f"no statement accumulates into {array} with +, *, min or max; "
            + (f"choose from {', '.join(others)}" if others else "this kernel has no reduction")
        )
    names = tuple(dict.fromkeys((*storage.reassociated, array)))
    return plan._replace(storage=storage._replace(reassociated=names))


def _is_reduced(model: Model, array: str) -> bool:
    return any(x.is_write and update_of(model, x) for x in model.accesses.get(array, ()))
