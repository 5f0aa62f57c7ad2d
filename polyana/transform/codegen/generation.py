"""From a plan to a body: statements and their variables are put into proved loops."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from polyana.ir.expressions import Expr, Ref
from polyana.ir.nodes import Array, Body, If, Loop, Node, Statement, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_bodies, rewrite_nodes, rewrite_refs
from polyana.passes.normalize import fresh_name
from polyana.transform.codegen.proof import unit_of
from polyana.transform.codegen.scanning import scanned
from polyana.transform.codegen.storage import homes_of, unwrapped
from polyana.transform.codegen.units import Unit, units_of
from polyana.transform.plan import Plan
from polyana.transform.rewriting import at_indices, joined, tidy, with_indices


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

    def copy(self, loop: Loop) -> Loop:
        """A copy of the loop that shares no private variable with it."""
        owned = [name for x in nodes_in((loop,)) if isinstance(x, Loop) for name in x.private]
        if not (names := {name: self.declare(self.arrays[name]) for name in owned}):
            return loop

        def declare(node: Node) -> Node:
            if isinstance(node, Loop):
                return replace(node, private=tuple(names[name] for name in node.private))
            return node

        renamed = rewrite_refs((loop,), lambda x: Ref(names.get(x.array, x.array), x.subscripts))
        (copy,) = rewrite_nodes(renamed, declare)
        assert isinstance(copy, Loop)
        return copy


class _Place(NamedTuple):
    """`owners` has, for each loop around, its name and the variables that are private to it."""

    scope: Scope
    owners: tuple[tuple[str, dict[int, str]], ...]
    headers: tuple[Loop, ...] = ()


def generated_body(plan: Plan, variables: Variables) -> Body:
    """A loop has the name that it has in the plan, even where there are several of it."""
    units = units_of(plan)
    top = _Place(Scope((), plan.model.parameters), (("", {}),))
    return _Writer(plan, units, variables).body(scanned(plan, units), top)


class _Writer:
    def __init__(self, plan: Plan, units: Mapping[int, Unit], variables: Variables) -> None:
        self.units, self.variables, self.homes = units, variables, homes_of(plan, units)
        kept = (x for unit in units.values() for x in nodes_in((unit.node,)) if isinstance(x, Loop))
        for name in self.homes.keys() - {name for loop in kept for name in loop.private}:
            del variables.arrays[name]
        self.written: set[int] = set()  # the first statements of the loops that are in the code

    def body(self, body: Body, place: _Place) -> Body:
        nodes: list[Node] = []
        for node in body:
            if isinstance(node, Statement):
                nodes += self.call(node, place)
            elif isinstance(node, Loop):
                private: dict[int, str] = {}
                owners, headers = (*place.owners, (node.name, private)), (*place.headers, node)
                inner = self.body(
                    node.body, _Place(place.scope.inside(node.index), owners, headers)
                )
                nodes.append(replace(node, body=inner, private=tuple(private.values())))
            else:
                nodes.append(rewrite_bodies(node, lambda x: self.body(x, place)))
        return joined(nodes)

    def call(self, marker: Statement, place: _Place) -> Body:
        number = unit_of(marker)
        unit = self.units[number]
        node, values = unit.node, dict(zip(unit.indices, marker.values))
        if isinstance(node, Loop):
            node = self.variables.copy(node) if unit.statements[0] in self.written else node
            self.written.add(unit.statements[0])
        body: Body = (node,)
        for test in reversed(unit.tests):
            body = (If(test, body, (), node.location),)
        body = with_indices(body, values, place.scope, self.variables.typed)

        def moved(subscript: Expr) -> Expr:
            subscript = tidy(at_indices(subscript, values), place.scope)
            return unwrapped(subscript, place.scope, place.headers)

        def rehome(ref: Ref) -> Ref:
            if (home := self.homes.get(ref.array, {}).get(number)) is None:
                return ref
            around = ("", *unit.row.loops[: home.depth])
            owner = next(names for loop, names in reversed(place.owners) if loop in around)
            if id(home) not in owner:
                owner[id(home)] = self.variables.declare(home.array)
            own = home.folded(ref.subscripts, place.scope, place.headers)
            return Ref(owner[id(home)], (*map(moved, home.subscripts), *own))

        return rewrite_refs(body, rehome) if self.homes else body
