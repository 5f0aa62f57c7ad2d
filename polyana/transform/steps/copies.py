"""The steps that give iterations their own copies of a variable: `privatize` and `expand`.

Both rewrite the kernel and judge, once, that in the kernel's own order every read still gets the
value of the same write. Later steps then have only the new kernel's dependences to keep. A value
that is read elsewhere, or seen afterwards, is saved to the original by a statement of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from polyana.affine.expr import Dim, Symbol
from polyana.affine.linear import Linear
from polyana.analysis.formulas import expr_of
from polyana.analysis.model import AccessModel, LoopModel, Model, StatementModel
from polyana.analysis.regions import dim_form
from polyana.errors import InvalidArgumentError, UnknownNameError, UnsupportedError
from polyana.ir.expressions import Expr, Index, Opaque, Ref, op, show, subexpressions
from polyana.ir.nodes import WORLD, Array, Body, If, Loop, Node, Statement, expressions_of
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes, rewrite_values
from polyana.ir.uses import arrays_in, assignments
from polyana.isl.schedule_cells import occupied
from polyana.isl.storage import image, ranges, reached
from polyana.passes.normalize import fresh_name
from polyana.transform.forms import has_named_size
from polyana.transform.plan import Plan, Row, Span, nested, shared_depth
from polyana.transform.steps import lifetimes
from polyana.transform.steps.references import (
    extent_of,
    like,
    offset,
    rebuilt,
    redirected,
    under,
)
from polyana.transform.storage import Loss


class _Copies(NamedTuple):
    """Which statements use copies, and the forms that select theirs.

    `loop` is the kernel's loop that holds just those statements, if there is one. With `private`
    the copies are declared in it; otherwise the forms become subscripts.
    """

    keys: tuple[tuple[int, tuple[Linear, ...]], ...]
    loop: LoopModel | None = None
    private: bool = False


class _Rewritten(NamedTuple):
    """A kernel that uses copies called `name`. `saves` maps each new statement to its origin."""

    model: Model
    name: str
    saves: dict[str, str]
    losses: tuple[Loss, ...]


def privatize(plan: Plan, array: str, at: str | None) -> Plan:
    name = movable(plan, array, [] if at is None else [at])
    readings = _default(plan, name) if at is None else _readings(plan, name, [at], True)
    return _with_copies(plan, name, readings, contracted=True)


def expand(plan: Plan, array: str, along: Sequence[str]) -> Plan:
    name = movable(plan, array, along)
    return _with_copies(plan, name, _readings(plan, name, along, False), contracted=False)


def movable(plan: Plan, array: str, loops: Sequence[str] = ()) -> str:
    """The name of the variable that a step should move, or an error if it cannot move.

    After an earlier step that may be a copy of `array`; one that the `loops` use is preferred.
    """
    model = plan.model
    known = [name for name in model.accesses if name != WORLD]
    if not (family := [name for name in plan.storage.family(array) if name in known]):
        raise UnknownNameError("variable", array, known)
    for name in family:
        if name in model.program.loaded:
            raise UnsupportedError(f"loop bounds or subscripts rest on {name}, so it cannot move")
        for statement in dict.fromkeys(x.statement for x in model.accesses[name]):
            parts = [*expressions_of(statement.node), *(test for test, _ in statement.guards)]
            for call in subexpressions(*parts):
                if isinstance(call, Opaque) and name in arrays_in(*call.reads, *call.writes):
                    raise UnsupportedError(
                        f"{statement.node.location}: {call.name} uses {name} where it is, "
                        "so it cannot move"
                    )
    if loops:
        rows = [row for loop in loops for row in plan.rows_of(plan.loop(loop))]
        family = [name for name in family if any(_uses(plan, row, name) for row in rows)] or family
    return family[-1]


def _uses(plan: Plan, row: Row, array: str) -> bool:
    return any(x.array == array for x in plan.model.statements[row.statement].accesses)


def _default(plan: Plan, array: str) -> Iterator[_Copies]:
    """The copies that `privatize` makes with no `at`: in the innermost loop around all uses.

    That is a loop of the kernel, unless fusion has made a deeper one.
    """
    first, *others = (x.statement for x in plan.model.accesses[array])
    loops = min([first.loops, *map(first.common_loops, others)], key=len)
    rows = [row for row in plan.rows if _uses(plan, row, array)]
    depth = min(shared_depth(rows[0], row) for row in rows)
    names = [name for name in rows[0].loops[:depth] if not plan.axes[name].jam]
    plain = [
        x for x in rows[0].values[:depth] if all(isinstance(a, Dim | Symbol) for a, _ in x.terms)
    ]
    if len(plain) > len(loops):
        yield _in_plan(plan, array, [plan.loop(name) for name in names])
    elif loops:
        yield _in_kernel(array, [*loops[-1].outer, loops[-1]], True)
    else:
        users = dict.fromkeys(row.loops[0] for row in rows if row.loops)
        hint = f"name one with at=, such as {' or '.join(users)}" if users else "it is in none"
        raise InvalidArgumentError(f"no loop holds all the uses of {array}; {hint}")


def _readings(plan: Plan, array: str, names: Sequence[str], private: bool) -> Iterator[_Copies]:
    """The copies for each meaning of the loops' names: the kernel's loops, then the plan's."""
    if not names:
        raise InvalidArgumentError("name at least one loop")
    spans = [plan.loop(name) for name in names]
    loops = [x for span in spans if (x := _kernel_loop(plan, span, array))]
    chain = max(loops, key=lambda loop: loop.depth, default=None)
    if chain and len(set(loops)) == len(spans) and {*loops} <= {*chain.outer, chain}:
        yield _in_kernel(array, [*chain.outer, chain] if private else loops, private)
    if private:
        around = [name for name in plan.around(spans[0]) if not plan.axes[name].jam]
        spans = [*map(plan.loop, around), *spans]
    yield _in_plan(plan, array, spans)


def _kernel_loop(plan: Plan, span: Span, array: str) -> LoopModel | None:
    """The kernel's loop that this one came from, if that holds all of this one's uses."""
    statements = plan.model.statements
    rows = [row for row in plan.rows_of(span) if _uses(plan, row, array)] or plan.rows_of(span)
    for loop in statements[rows[0].statement].loops:
        same = loop.node.name == span.name or rows[0].values[span.depth] == dim_form(loop.depth - 1)
        if same and all(loop in statements[row.statement].loops for row in rows):
            return loop
    return None


def _in_kernel(array: str, loops: Sequence[LoopModel], private: bool) -> _Copies:
    inner = max(loops, key=lambda loop: loop.depth)
    key = tuple(dim_form(loop.depth - 1) for loop in loops)
    users = [s for s in inner.statements if any(x.array == array for x in s.accesses)]
    if not users:
        raise InvalidArgumentError(f"the loop {inner.node.name} does not use {array}")
    return _Copies(tuple((s.number, key) for s in users), inner, private)


def _in_plan(plan: Plan, array: str, spans: Sequence[Span]) -> _Copies:
    inner = nested(plan, [span.name for span in spans])[-1]
    keys: dict[int, set[tuple[Linear, ...] | None]] = {}
    for position, row in enumerate(plan.rows):
        if _uses(plan, row, array):
            inside = inner.start <= position < inner.stop
            key = tuple(row.values[span.depth] for span in spans) if inside else None
            keys.setdefault(row.statement, set()).add(key)
    if any(len(found) > 1 for found in keys.values()):
        raise UnsupportedError(
            f"the pieces of a statement would need different copies of {array}; "
            "take this step before the split"
        )
    found = tuple((n, key) for n, (key,) in sorted(keys.items()) if key is not None)
    if not found:
        raise InvalidArgumentError(f"the loop {inner.name} does not use {array}")
    if any(has_named_size(form) for _, key in found for form in key):
        raise UnsupportedError(
            f"copies of {array} cannot follow tiles whose size is a name; name a loop inside them"
        )
    return _Copies(found)


def _with_copies(plan: Plan, array: str, readings: Iterator[_Copies], contracted: bool) -> Plan:
    """The plan with the first of the `readings` that loses no value, or else with the first."""
    copies = next(readings)
    new = _rewritten(plan.model, array, copies)
    if new.losses:
        try:
            if (other := next(readings, None)) and not _rewritten(plan.model, array, other).losses:
                copies, new = other, _rewritten(plan.model, array, other)
        except (InvalidArgumentError, UnsupportedError):
            pass  # the first reading's witness says more
    old = plan.storage
    storage = old._replace(
        copies=old.copies + ((new.name, array),) * (new.name != array),
        saves=(*old.saves, *new.saves.items()),
        contracted=old.contracted + (new.name,) * (contracted and not copies.private),
        losses=old.losses + new.losses,
    )
    return remodelled(plan, new.model, new.saves)._replace(storage=storage)


def remodelled(plan: Plan, model: Model, saves: dict[str, str]) -> Plan:
    """The same order for a rewritten kernel. A new statement runs next to its origin."""
    if not saves:
        return plan._replace(model=model)
    numbers, rows = {s.name: s.number for s in model.statements}, []
    for row in plan.rows:
        own = plan.model.statements[row.statement].name
        names = own, *(new for new, origin in saves.items() if origin == own)
        for name in sorted(names, key=numbers.__getitem__):
            piece = row.piece and name + row.piece.removeprefix(own)
            rows.append(row._replace(statement=numbers[name], piece=piece))
    return plan._replace(model=model, rows=tuple(rows))


@lru_cache(maxsize=64)
def _rewritten(model: Model, array: str, copies: _Copies) -> _Rewritten:
    keys, loop, variable = dict(copies.keys), copies.loop, model.arrays[array]
    accesses = model.accesses[array]
    if copies.private and loop and accesses[0].private_depth >= loop.depth:
        return _Rewritten(model, array, {}, ())
    losses: tuple[Loss, ...] = ()
    if not (loop and lifetimes.starts_afresh(model, array, loop)):
        found = lifetimes.losses(model, array, keys)
        losses = tuple(sorted(found, key=lambda loss: not loss.witness.exact))
    alone = all(x.statement.number in keys for x in accesses)
    alone = alone and not lifetimes.is_visible(model, array)
    name = array if alone else fresh_name(f"{array}_copy", model.arrays)

    copy = replace(variable, name=name, storage="local", contents=None, like=like(variable))
    copy = replace(copy, shape=_shape(model, variable, keys))
    starts: list[Expr] = []
    if not copies.private:
        starts, sizes = _extents(model, array, keys)
        copy = replace(copy, shape=(*sizes, *copy.shape))

    def change(statement: StatementModel, ref: Ref, _: bool = False) -> Ref:
        if ref.array != array or statement.number not in keys:
            return ref
        scope, key = statement.scope, keys[statement.number]
        own = [offset(expr_of(form, scope), start, scope) for form, start in zip(key, starts)]
        return Ref(name, (*own, *ref.subscripts))

    saves: dict[str, str] = {}
    saved = {} if alone or losses else _saves(model, array, copies, change, saves)
    body = redirected(model.program.body, model.statements, change, lambda s: saved.get(s, ()))
    body = _saves_first(body, {s.name for s in saved if _changes_its_test(s)})
    body = _declared(body, copy, array, _owner(accesses, copies))
    return _Rewritten(rebuilt(model, body, copy), name, saves, losses)


def _owner(accesses: Sequence[AccessModel], copies: _Copies) -> LoopModel | None:
    """The loop that declares the copies: the old one, or an outer one if its index is added."""
    if copies.private:
        return copies.loop
    depth = accesses[0].private_depth
    while depth and all(dim_form(depth - 1) in key for _, key in copies.keys):
        depth -= 1
    return accesses[0].statement.loops[depth - 1] if depth else None


def _declared(body: Body, copy: Array, array: str, owner: LoopModel | None) -> Body:
    sizes = subexpressions(*filter(None, copy.shape))
    known = (*owner.scope.indices, owner.node.index) if owner else ()
    if any(isinstance(x, Index) and x.name not in known for x in sizes):
        raise UnsupportedError(f"the size of {array} depends on an index, so it cannot move")

    def declare(node: Node) -> Node:
        if not isinstance(node, Loop):
            return node
        private = tuple(name for name in node.private if name != copy.name)
        owns = owner is not None and node.name == owner.node.name
        return replace(node, private=private + (copy.name,) * owns)

    return rewrite_nodes(body, declare)


def _extents(model: Model, array: str, keys: lifetimes.Keys) -> tuple[list[Expr], list[Expr]]:
    """For each form that selects a copy, its least value and the number of its values."""
    values = [image(model.statements[n].domain, key) for n, key in keys.items()]
    starts, sizes = [], []
    for position, form in enumerate(next(iter(keys.values()))):
        if (extent := extent_of(values, position, Scope((), model.parameters))) is None:
            index = show(expr_of(form, model.statements[next(iter(keys))].scope))
            raise UnsupportedError(
                f"{array} needs a cell for each value of {index}, which has no affine bound"
            )
        starts.append(extent[0])
        sizes.append(extent[1])
    return starts, sizes


def _shape(model: Model, variable: Array, keys: lifetimes.Keys) -> tuple[Expr, ...]:
    """The variable's shape. Where it declares no extent, the copy ends with the last cell used."""
    uses = [x.unsplit or x for x in model.accesses[variable.name] if x.statement.number in keys]
    shape, scope = [], Scope((), model.parameters)
    for position, declared in enumerate(variable.shape, uses[0].private_depth):
        if declared is None:
            cells = [reached(x.relation(), None) for x in uses]
            lows = [ranges(x, [dim_form(position)])[0][0] for x in cells if not x.is_empty()]
            plain = all(x is not None and x >= 0 for x in lows) and not any(x.strides for x in uses)
            if not (extent := plain and extent_of(cells, position, scope, from_zero=True)):
                raise UnsupportedError(f"the size of {variable.name} is not known; declare it")
            declared = extent[1]
        shape.append(declared)
    return tuple(shape)


def _saves(
    model: Model,
    array: str,
    copies: _Copies,
    change: Callable[[StatementModel, Ref], Ref],
    origins: dict[str, str],
) -> dict[StatementModel, Body]:
    """The code that goes with each statement to save values. Its names are added to `origins`."""
    needed = lifetimes.outgoing(model, array, dict(copies.keys))
    if needed and copies.loop:
        needed = lifetimes.at_one_read(model, needed, copies.loop) or needed
    saved: dict[StatementModel, Body] = {}
    for access, instances in needed.items():
        statement, ref = access.statement, access.ref
        if arrays_in(*ref.subscripts) & {array, *(x.array for x in statement.node.targets)}:
            raise UnsupportedError(f"{show(ref)} cannot be saved, since its subscripts change")
        name = fresh_name(f"{statement.name}_save", {*origins, *(s.name for s in model.statements)})
        origins[name] = statement.name
        is_early = access.is_write and _changes_its_test(statement)
        value = rewrite_values(
            _value_for(statement.node, ref) if is_early else ref,
            lambda x, own=statement: change(own, x) if isinstance(x, Ref) else x,
        )
        save = Statement((ref,), (value,), statement.node.location, name)
        code = under(occupied([instances], statement.domain), statement.scope, save)
        saved[statement] = saved.get(statement, ()) + code
    return saved


def _changes_its_test(statement: StatementModel) -> bool:
    """Whether it is like `if (x > m) m = x`. After it, the test no longer says whether it ran."""
    tested = arrays_in(*(test for test, _ in statement.guards))
    return any(x.is_write and x.array in tested for x in statement.accesses)


def _value_for(statement: Statement, target: Ref) -> Expr:
    """What the statement is about to store there, to be computed a second time."""
    alike = [x for x in statement.targets if x.array == target.array]
    if alike != [target] or any(isinstance(x, Opaque) for x in subexpressions(*statement.values)):
        raise UnsupportedError(
            f"{statement.location}: {show(target)} cannot be saved, "
            "since the statement changes the test around it"
        )
    return dict(assignments((statement,)))[target]


def _saves_first(body: Body, origins: Container[str]) -> Body:
    """Move the saves of these statements ahead of them, under a test of their own."""

    def change(node: Node) -> Sequence[Node]:
        if isinstance(node, If):
            match node.body + node.orelse:  # a statement that changes its test is alone under it
                case (Statement(name=name) as origin, *saves) if name in origins:
                    test = node.condition if node.body else op("not", node.condition)
                    return [If(test, part, (), node.location) for part in ((*saves,), (origin,))]
        return (node,)

    return rewrite_nodes(body, change)
