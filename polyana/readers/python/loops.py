"""Reads loops, and the jumps out of them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Set
from dataclasses import dataclass

from polyana.budget import check_limit
from polyana.ir.expressions import Expr, Expression, Index, Op, op
from polyana.ir.nodes import Body, Goto, If, Label, Loop, While
from polyana.passes.exit_values import with_last_value
from polyana.passes.folding import constant, has_call
from polyana.passes.sums import ONE, ZERO, add, collected, subtract
from polyana.passes.temporaries import is_closed
from polyana.readers.python import ranks
from polyana.readers.python.allocations import elements_of
from polyana.readers.python.builder import Level, ReadAgain
from polyana.readers.python.carried import Carried
from polyana.readers.python.scopes import (
    bound_names,
    effects_of,
    has_jumps,
    names_of,
)
from polyana.readers.python.shapes import length
from polyana.readers.python.statements import Statements
from polyana.readers.python.stores import settled, tensor
from polyana.readers.python.values import Range, Tensor, Value, Zip, bases_of


@dataclass
class _Running:
    """A loop whose body is being read, with the labels that its jumps have asked for."""

    carried: Carried
    number: int
    used: set[str]
    types: list[dict[str, Expr]]
    """Those of the variables at each jump."""

    def label(self, jump: str) -> str:
        return f"{jump} {self.number}"


class Loops(Statements):
    running: tuple[_Running, ...] = ()

    def loop(self, node: ast.For | ast.While) -> None:
        b = self.b
        check_limit("loop_depth", len(b.levels), "the depth of this loop", b.location)
        if isinstance(node, ast.While):
            self._while(node)
            return
        items = self.value(node.iter)
        if isinstance(items, tuple) and not has_jumps(node.body):
            b.check_unrolling(len(items))
            for item in settled(b, items):
                self.assign([node.target], item)
                self.block(node.body)
                self.locate(node)
            self.block(node.orelse)
        elif isinstance(items, Range) and isinstance(node.target, ast.Name):
            self._counted(node, node.target.id, items, None)
        else:
            self._over(node, items)

    def jump(self, kind: str) -> None:
        if not self.running:
            raise self.b.error(f"{kind} outside a loop")
        loop = self.running[-1]
        loop.carried.leave()
        loop.used.add(kind)
        loop.types.append(dict(self.b.types))
        self.b.emit(Goto(loop.label(kind), self.b.location))

    def _over(self, node: ast.For, items: Value) -> None:
        """Read a loop over an array or a `zip`. It is named after the first of its targets."""
        count, item = self._sequence(items)
        target, first = node.target, ZERO
        name = min(
            (x for x in ast.walk(target) if isinstance(x, ast.Name)),
            key=lambda x: x.col_offset,
            default=ast.Name("i"),
        ).id
        counts = isinstance(items, Zip) and items.count_from is not None
        if (
            counts
            and isinstance(target, ast.Tuple)
            and len(target.elts) == 2
            and isinstance(target.elts[0], ast.Name)
        ):
            first, target = items.count_from, target.elts[1]
            self._counted(
                node,
                name,
                Range(first, add(first, count), ONE),
                lambda at: self._bind(node, target, item(subtract(at, first))[1]),
            )
        else:
            self._counted(
                node,
                name,
                Range(ZERO, count, ONE),
                lambda at: self._bind(node, target, item(at), name),
                named=False,
            )

    def _sequence(self, items: Value) -> tuple[Expr, Callable[[Expr], Value]]:
        """The number of items, and the item at each position."""
        b = self.b
        if isinstance(items, Zip):
            counts, parts = zip(*map(self._sequence, items.parts))
            count = b.facts.simplified(Op("min", counts)) if counts[1:] else counts[0]
            start = items.count_from
            if start is not None:
                return count, lambda at: (add(start, at), parts[0](at))
            return count, lambda at: tuple(part(at) for part in parts)
        if isinstance(items, Range):
            array = elements_of(b, items)
        elif isinstance(items, tuple) and bases_of(items):
            raise b.error("a loop over a list of arrays, with a jump or a zip", "loop over a range")
        elif isinstance(items, Tensor | Expr | tuple):
            ranks.need(
                b,
                tensor(b, items) if isinstance(items, tuple) else items,
                1,
                "a loop over a number",
            )
            array = settled(b, tensor(b, items))
            ranks.note(b, array, ranks.LIKELY)
        else:
            raise b.error(
                "a loop over something other than a range or an array", "write for i in range(n)"
            )

        def item(at: Expr) -> Value:
            row = array.mapped(array.shape[1:], lambda cell: (at, *cell))
            return row if row.rank else row.element

        return length(b, array.shape[0]), item

    def _bind(self, node: ast.For, target: ast.expr, item: Value, index: str = "") -> None:
        """Each iteration has its own items, unless later code reads them."""
        for name in set(bound_names([target])) - self.scope.live(node) - self.scope.shared:
            stem = f"{name}_value" if name == index else name
            self.scope.variables[name] = self.b.new_scalar(stem, own=True)
        self.assign([target], item)

    def _counted(
        self,
        node: ast.For,
        name: str,
        values: Range,
        begin: Callable[[Expr], None] | None,
        named: bool = True,
    ) -> None:
        """Read a loop over a range. With `named`, the source's name stands for the index."""
        b, scope, location = self.b, self.scope, self.b.location
        if named and name in scope.shared:
            raise b.error(f"the index '{name}' is global", "use a local variable")
        if named and name in scope.indices and name in names_of(scope.function).read:
            raise b.error(f"the index '{name}' is modified inside its loop", "use another name")
        start, stop, stride = parts = values.start, values.stop, values.step
        if has_call(*parts):
            start, stop, stride = (b.kept(x, "bound") if has_call(x) else x for x in parts)
        step, scale = constant(stride), None
        if step is None:
            backward = isinstance(stride, Op) and stride.name == "neg"
            step, scale = (
                (-1, stride.operands[0]) if backward and isinstance(stride, Op) else (1, stride)
            )
        own = len(self.scopes) == 1 or name not in b.reserved
        index = Index(b.index_named(name, own))
        level = Level(index.name, None if scale else (start, stop, step))
        number = total = None
        may_carry = not (scale or effects_of(node).assigns_only_indices or has_jumps(node.body))
        if may_carry and is_closed(start) and is_closed(stop):
            gone = subtract(index, start) if step > 0 else subtract(start, index)
            number = collected(op("floordiv", gone, abs(step)))
            total = op("max", elements_of(b, Range(start, stop, stride)).shape[0], 0)

        def enter() -> None:
            if named:
                scope.values[name], scope.indices = index, scope.indices | {name}
            if begin:
                begin(index)

        indices = scope.indices
        body, running = self._body(node, level, number, total, enter)
        scope.indices = indices
        loop = Loop(
            index.name, start, stop, step, body, location, tuple(level.private), scale=scale
        )
        if named:
            variable = scope.values[name] = self.variable(name, scope)
            b.indices.add(variable.array)
        if named and variable.array in b.findings.outlive:
            b.emit(*with_last_value(loop, variable.array))
        else:
            b.emit(loop)
        self._end(node, running)

    def _while(self, node: ast.While) -> None:
        b, level, location, tests = (
            self.b,
            Level(f"<while {next(self.b.numbers)}>"),
            self.b.location,
            [],
        )

        def enter() -> None:
            start = len(b.body)
            tests.append(self.condition(node.test))
            if start < len(b.body) or start or has_call(tests[0]):
                with b.block() as nodes:
                    self.jump("else")
                b.emit(If(op("not", tests[0]), tuple(nodes), (), location))
                tests[0] = ONE

        body, running = self._body(node, level, None, None, enter)
        b.emit(While(tests[0], body, location, tuple(level.private)))
        self._end(node, running)

    def _body(
        self,
        node: ast.For | ast.While,
        level: Level,
        number: Expr | None,
        total: Expr | None,
        enter: Callable[[], None],
    ) -> tuple[Body, _Running]:
        b, scope, location = self.b, self.scope, self.b.location
        effects = effects_of(node)
        assigned, plain = effects.targets - scope.shared, effects.assigns_only_indices
        live = set() if plain else scope.live(node)
        dead = set() if plain else effects.rebound - live
        self._forget(assigned, dead)
        carried = Carried(b, scope, assigned & live, total, self.is_shared)
        running = _Running(carried, next(b.numbers), set(), [])
        key = "types", carried.key[1]
        b.types |= b.findings.places.get(key, {})
        before, variables = dict(b.types), dict(scope.variables)
        made = len(b.arrays), b.conversions
        b.levels.append(level)
        outer, self.running = self.running, (*self.running, running)
        with b.block(level) as nodes:
            carried.enter(number)
            enter()
            if self.block(node.body) and carried.names:
                self.locate(node)
                carried.leave()
            if "continue" in running.used:
                b.emit(Label(running.label("continue"), location))
        self.running = outer
        b.levels.pop()
        b.node, b.location = node, location
        if scope.variables != variables:
            outlasting = {x: y for x, y in scope.variables.items() if y.array not in level.private}
            scope.variables = outlasting | variables
        for types in running.types:
            b.join_types(types)
        if b.types != before:
            self._widen(before, key, made)
        self._forget(assigned, dead)
        return tuple(nodes), running

    def _widen(self, before: dict[str, Expr], key: tuple[str, int], made: tuple[int, int]) -> None:
        """A scalar may have another type in the second iteration, and so may an array made from it.

        `made` has the numbers of arrays and of conversions before the loop.
        """
        b = self.b
        b.join_types(before)
        wider = {x: b.types[x] for x, y in before.items() if y is not b.types[x]}
        known = b.findings.places.get(key, {})
        if wider.keys() <= known.keys() or any(x[0] == "<" for x in wider):
            return
        arrays = list(b.arrays.values())[made[0] :]
        if b.conversions > made[1] or any(x.shape or x.like for x in arrays):
            b.findings.places[key] = known | wider
            raise ReadAgain

    def _forget(self, assigned: Set[str], dead: Set[str]) -> None:
        """Where paths join, forget the values of assigned numbers, and keep their variables."""
        scope = self.scope
        for name in sorted([name for name in assigned if name in scope.values]):
            if name in dead:
                del scope.values[name]
            elif isinstance(scope.values[name], Expression):
                scope.values[name] = self.variable(name, scope)

    def _end(self, node: ast.For | ast.While, running: _Running) -> None:
        b, scope = self.b, self.scope
        if "else" in running.used:
            b.emit(Label(running.label("else"), b.location))
        if not node.orelse and "break" in running.used:
            b.emit(Label(running.label("break"), b.location))
        running.carried.close()
        if node.orelse:
            if "break" in running.used and running.carried.plan:
                raise b.error("an else after a loop that replaces arrays", "use a flag")
            types = dict(b.types)
            with b.block() as nodes:
                self.block(node.orelse)
            b.join_types(types if "break" in running.used else {})
            b.emit(*nodes, Label(running.label("break"), b.location))
            assigned = set(bound_names(node.orelse))
            if "break" in running.used and any(
                isinstance(scope.values.get(x), Tensor) for x in bound_names(node.orelse, False)
            ):
                raise b.error("an array that is named in the else of a loop", "use a flag")
            self._forget(assigned, set())
