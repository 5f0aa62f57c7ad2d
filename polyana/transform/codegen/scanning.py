"""Proved loops over the instances of units, with a marker wherever one runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby

from polyana.affine.linear import divisions_in
from polyana.analysis.regions import dim_form, equal, points_of
from polyana.constraints.region import intersect
from polyana.errors import LimitError, UnsupportedError
from polyana.ir.expressions import Expr, Index, op
from polyana.ir.nodes import Body, If, Loop, Node, Statement, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes
from polyana.isl.ast import Branch, Call, Code, For, Instances, Term, Tree, generate
from polyana.passes.normalize import fresh_name
from polyana.transform.codegen.bands import children, plain_tree, tuned_tree
from polyana.transform.codegen.named_tiles import NamedTiles
from polyana.transform.codegen.proof import Expected, marker, prove, unit_of
from polyana.transform.codegen.units import Unit
from polyana.transform.forms import condition_of
from polyana.transform.plan import Plan, Row, times_of
from polyana.transform.rewriting import (
    at_indices,
    from_term,
    joined,
    tidy,
    tidy_bound,
)


def scanned(plan: Plan, units: Mapping[int, Unit]) -> Body:
    """Loops over the units. Each has its name in the plan, even where isl makes several of it."""
    nodes: list[Node] = []
    for name, rows in children({number: unit.row for number, unit in units.items()}, 0):
        nest = {number: units[number] for number in rows}
        if not name and all(unit.region == plan.model.context for unit in nest.values()):
            nodes += [marker(number, ()) for number in nest]
            continue
        nodes += _nest(plan, nest)
    return tuple(nodes)


def _nest(plan: Plan, units: Mapping[int, Unit]) -> Body:
    """The loops of one nest. Neighbours with the same instances and times are scanned as one."""

    def likeness(number: int) -> object:
        unit = units[number]
        alike = unit.row.loops, unit.row.values, unit.indices, unit.region
        return alike if isinstance(unit.node, Statement) else number

    runs = {run[0]: run for run in (list(x) for _, x in groupby(units, likeness))}

    def every(node: Node) -> Sequence[Node]:
        if isinstance(node, Statement):
            return [marker(number, node.values) for number in runs[unit_of(node)]]
        return (node,)

    tiles = NamedTiles(plan, {number: units[number] for number in runs})
    body = tiles.restored(_Scanner(plan, tiles.units, tiles.parameters).proved())
    return body if len(runs) == len(units) else rewrite_nodes(body, every)


class _Scanner:
    def __init__(self, plan: Plan, units: Mapping[int, Unit], parameters: Sequence[str]) -> None:
        self.plan, self.units, self.top = plan, units, Scope((), parameters)
        self.loose = False
        # A new index must not hide a variable, as `j2` might. The kernel's own indices stay.
        indices = {loop.node.index for loop in plan.model.loops}
        self.variables = {*plan.model.arrays, *plan.model.parameters} - indices

    def proved(self) -> Body:
        """The best loops that are right.

        isl's generator can lose instances where there are divisions, as when a stride starts at
        one. It is then given domains without them, and at last times without them too. Each
        statement tests what was left out.
        """
        with suppress(UnsupportedError, LimitError):
            return self.attempt(tuned_tree)
        self.loose = True
        with suppress(UnsupportedError, LimitError):
            return self.attempt(plain_tree)
        self.units = {number: self.with_times(unit) for number, unit in self.units.items()}
        return self.attempt(plain_tree)

    def with_times(self, unit: Unit) -> Unit:
        """The unit with a further index for each of its times that has a division."""
        region, indices, values = unit.region, unit.indices, list(unit.row.values)
        for depth, value in enumerate(values):
            if divisions_in([value]):
                values[depth], indices = dim_form(len(indices)), (*indices, f"time {depth}")
                region = intersect(region, (equal(values[depth], value),))
        domain, row = (
            points_of(region, indices, self.top.parameters),
            unit.row._replace(values=(*values,)),
        )
        return unit._replace(row=row, indices=indices, region=region, domain=domain)

    def attempt(self, tree: Callable[[Plan, Mapping[int, Row]], Sequence[Tree]]) -> Body:
        context, units = self.plan.model.context, self.units
        (root,) = tree(self.plan, {number: unit.row for number, unit in units.items()})
        instances = {number: Instances(unit.domain, unit.frame) for number, unit in units.items()}
        assumed = points_of(context, (), self.top.parameters)
        body = self.body(generate(root, instances, assumed, self.loose), self.top, {})
        times = times_of(self.plan._replace(rows=tuple(unit.row for unit in units.values())))
        expected = {
            number: Expected(
                unit.node.name,
                unit.domain,
                unit.region,
                time,
                {name: 2 * depth + 1 for depth, name in enumerate(unit.row.loops)},
            )
            for (number, unit), time in zip(units.items(), times)
        }
        prove(body, expected, self.top, context)
        return body

    def body(self, code: Sequence[Code], scope: Scope, iterators: dict[str, Expr]) -> Body:
        def expr(term: Term) -> Expr:
            return from_term(term, iterators, scope.parameters)

        nodes: list[Node] = []
        for node in code:
            if isinstance(node, Call):
                nodes += self.call(node.unit, [tidy(expr(x), scope) for x in node.indices], scope)
            elif isinstance(node, Branch):
                then, orelse = (self.body(x, scope, iterators) for x in (node.body, node.orelse))
                nodes.append(If(tidy(expr(node.condition), scope), then, orelse))
            elif node.last is None:
                nodes += self.body(node.body, scope, iterators | {node.iterator: expr(node.first)})
            elif any(_calls(node.body)):
                ends = expr(node.first), op("+", expr(node.last), 1)
                nodes.append(self.loop(node, ends, scope, iterators))
        return joined(nodes)

    def call(self, number: int, indices: Sequence[Expr], scope: Scope) -> Body:
        call, unit = marker(number, indices), self.units[number]
        if not self.loose or not any(map(divisions_in, unit.region)):
            return (call,)
        # One conjunction holds in the loops, except for its divisions.
        region = unit.region
        if len(region) == 1:
            region = (tuple(form for form in region[0] if divisions_in([form])),)
        test = condition_of(region, Scope(unit.indices, scope.parameters))
        return (If(tidy(at_indices(test, dict(zip(unit.indices, indices))), scope), (call,)),)

    def loop(
        self, node: For, ends: Sequence[Expr], scope: Scope, iterators: dict[str, Expr]
    ) -> Loop:
        units = [self.units[x] for x in dict.fromkeys(call.unit for call in _calls(node.body))]
        name = units[0].row.loops[node.depth]
        axis = self.plan.axes[name]
        inner = {x.index for unit in units for x in nodes_in((unit.node,)) if isinstance(x, Loop)}
        taken = {*scope.indices, *inner, *self.variables}
        index = fresh_name(self.index_for(units, node.depth), taken)
        time: Expr = Index(index)
        if axis.downward:
            time, ends = op("neg", time), [op("neg", end) for end in ends]
        start, stop = (tidy_bound(end, scope) for end in ends)
        body = self.body(node.body, scope.inside(index), iterators | {node.iterator: time})
        step = -node.step if axis.downward else node.step
        return Loop(index, start, stop, step, body, axis.location, name=name)

    def index_for(self, units: Sequence[Unit], depth: int) -> str:
        """A loop's index: the user's name if it has the same values, and otherwise a new one."""
        for unit in units:
            for level, index in enumerate(unit.indices[: unit.depth]):
                if unit.row.values[depth] == dim_form(level):
                    return index
        axes, row = self.plan.axes, units[0].row
        index = axes[row.loops[depth]].variable
        unrolled = any(axes[name].jam == index for name in row.loops)
        changed = not unrolled and any(index in unit.indices[: unit.depth] for unit in units)
        return f"{index}2" if changed else index


def _calls(code: Sequence[Code]) -> Iterator[Call]:
    for node in code:
        if isinstance(node, Call):
            yield node
        else:
            yield from _calls(node.body + (node.orelse if isinstance(node, Branch) else ()))
