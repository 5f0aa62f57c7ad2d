"""From a plan to loops: isl's AST, walked into the IR."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from polyana.analysis.regions import dim_form
from polyana.ir.expressions import Expr, Index, Ref, op
from polyana.ir.nodes import Array, Body, If, Loop, Node, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_refs, rewrite_values
from polyana.isl.ast import Band, Branch, Call, Code, For, Term, generate
from polyana.passes.normalize import fresh_name
from polyana.transform.codegen.rewriting import from_term, joined, tidy, tidy_bound, with_indices
from polyana.transform.codegen.storage import homes_of, unwrapped
from polyana.transform.codegen.units import Unit, units_of
from polyana.transform.plan import Plan

_MOST_SEPARATED = 4  # more overlapping ranges than this make too many pieces to read


class Variables:
    """The arrays of the new program, and the variable that each new one is a copy of."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = dict(arrays)
        self.origins: dict[str, str] = {}
        self.typed = all(array.dtype for array in arrays.values())

    def declare(self, array: Array) -> str:
        """Add a local like `array`, under a new name if its own is in use."""
        name = fresh_name(array.name, self.arrays)
        self.arrays[name] = replace(array, name=name, storage="local")
        self.origins[name] = self.origins.get(array.name, array.name)
        return name


class _Place(NamedTuple):
    """`owners` has, for each loop around, its depth and the variables that are private to it."""

    scope: Scope
    iterators: dict[str, Expr]
    owners: tuple[tuple[int, dict[str, str]], ...]
    headers: tuple[Loop, ...] = ()


def generated_body(plan: Plan, variables: Variables) -> Body:
    """A loop has the name that it has in the plan, even where isl makes several of it."""
    writer, model = _Writer(plan, variables), plan.model
    top = _Place(Scope((), model.parameters), {}, ((-1, {}),))
    nodes: list[Node] = []
    for root in writer.tree(list(writer.units.values()), 0):
        numbers = [root] if isinstance(root, int) else list(root.times)
        domains = {number: writer.units[number].domain for number in numbers}
        everywhere = isinstance(root, int) and domains[root] == model.assumed
        code = (Call(numbers[0], ()),) if everywhere else generate(root, domains, model.assumed)
        nodes += writer.body(code, top)
    return joined(nodes)


def _calls(code: Sequence[Code]) -> Iterator[int]:
    for node in code:
        if isinstance(node, Call):
            yield node.unit
        else:
            yield from _calls(node.body + (node.orelse if isinstance(node, Branch) else ()))


class _Writer:
    def __init__(self, plan: Plan, variables: Variables) -> None:
        self.plan, self.variables, self.units = plan, variables, units_of(plan)
        self.homes = homes_of(plan, self.units)
        # A new index must not hide a variable, as `j2` might. The kernel's own indices stay.
        indices = {loop.node.index for loop in plan.model.loops}
        self.variable_names = {*plan.model.arrays, *plan.model.parameters} - indices
        for name in self.homes:
            del variables.arrays[name]

    def tree(self, units: Sequence[Unit], depth: int) -> tuple[Band | int, ...]:
        nodes: list[Band | int] = []
        for name, group in groupby(units, lambda unit: unit.row.loops[depth : depth + 1]):
            inside = list(group)
            nodes += [self.band(inside, depth)] if name else [x.row.statement for x in inside]
        return tuple(nodes)

    def band(self, units: Sequence[Unit], depth: int) -> Band:
        plan = self.plan
        axis = plan.axes[units[0].row.loops[depth]]
        times = {unit.row.statement: plan.time(unit.row, depth) for unit in units}
        band = Band(times, self.tree(units, depth + 1))
        if axis.jam:
            return band._replace(copies=range(0, axis.unroll * axis.step, axis.step))
        offsets = {}
        for row in (unit.row for unit in units):
            for name, value in zip(row.loops, row.values):
                if (jam := plan.axes[name]).jam == axis.variable:
                    offsets[row.statement] = value
                    band = band._replace(offsets=offsets, last_offset=(jam.unroll - 1) * jam.step)
        # Statements that were brought together differ in range; tests would stop vectorisation.
        origins = {(plan.model.statements[n].loops[-1:], time) for n, time in times.items()}
        innermost = all(len(unit.row.loops) == depth + 1 for unit in units)
        if innermost and 1 < len(origins) <= _MOST_SEPARATED:
            return band._replace(style="separate")
        return band

    def expr(self, term: Term, place: _Place) -> Expr:
        return from_term(term, place.iterators, place.scope.parameters)

    def body(self, code: Sequence[Code], place: _Place) -> Body:
        nodes: list[Node] = []
        for node in code:
            if isinstance(node, Call):
                nodes += self.call(node, place)
            elif isinstance(node, Branch):
                condition = tidy(self.expr(node.condition, place), place.scope)
                nodes.append(
                    If(condition, self.body(node.body, place), self.body(node.orelse, place))
                )
            elif node.last is None:
                iterators = place.iterators | {node.iterator: self.expr(node.first, place)}
                nodes += self.body(node.body, place._replace(iterators=iterators))
            else:
                nodes.append(self.loop(node, node.last, place))
        return joined(nodes)

    def loop(self, node: For, last: Term, place: _Place) -> Loop:
        units = [self.units[number] for number in dict.fromkeys(_calls(node.body))]
        name = units[0].row.loops[node.depth]
        axis = self.plan.axes[name]
        inner = {x.index for unit in units for x in nodes_in((unit.node,)) if isinstance(x, Loop)}
        taken = {*place.scope.indices, *inner, *self.variable_names}
        index = fresh_name(self.index_for(units, node.depth), taken)
        time: Expr = Index(index)
        ends = [self.expr(node.first, place), op("+", self.expr(last, place), 1)]
        if axis.downward:
            time, ends = op("neg", time), [op("neg", end) for end in ends]
        start, stop = (tidy_bound(end, place.scope) for end in ends)
        private: dict[str, str] = {}
        owners = (*place.owners, (node.depth, private))
        step = -node.step if axis.downward else node.step
        header = Loop(index, start, stop, step, (), axis.location, name=name)
        iterators, headers = place.iterators | {node.iterator: time}, (*place.headers, header)
        body = self.body(node.body, _Place(place.scope.inside(index), iterators, owners, headers))
        return replace(header, body=body, private=tuple(private.values()))

    def index_for(self, units: Sequence[Unit], depth: int) -> str:
        """The user's name where the index means what it did, and else one that differs from it."""
        for unit in units:
            for level, index in enumerate(unit.indices):
                if unit.row.values[depth] == dim_form(level):
                    return index
        axes, row = self.plan.axes, units[0].row
        index = axes[row.loops[depth]].variable
        unrolled = any(axes[name].jam == index for name in row.loops)
        changed = not unrolled and any(index in unit.indices for unit in units)
        return f"{index}2" if changed else index

    def call(self, call: Call, place: _Place) -> Body:
        unit = self.units[call.unit]
        body: Body = (unit.node,)
        for test in reversed(unit.tests):
            body = (If(test, body, (), unit.node.location),)

        found = (tidy(self.expr(term, place), place.scope) for term in call.indices)
        values = dict(zip(unit.indices, found))
        body = with_indices(body, values, place.scope, self.variables.typed)

        def moved(subscript: Expr) -> Expr:
            subscript = rewrite_values(
                subscript, lambda x: values[x.name] if isinstance(x, Index) else x
            )
            return unwrapped(tidy(subscript, place.scope), place.scope, place.headers)

        def rehome(ref: Ref) -> Ref:
            if (home := self.homes.get(ref.array)) is None:
                return ref
            owner = next(names for depth, names in reversed(place.owners) if depth < home.depth)
            if ref.array not in owner:
                owner[ref.array] = self.variables.declare(home.array)
            own = home.folded(ref.subscripts, place.scope, place.headers)
            return Ref(owner[ref.array], (*map(moved, home.subscripts), *own))

        return rewrite_refs(body, rehome) if self.homes else body
