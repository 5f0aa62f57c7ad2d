"""Reads assignments and branches."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import partial

from polyana.budget import check_limit
from polyana.ir.expressions import Expr, Literal, Ref, op
from polyana.ir.nodes import If
from polyana.passes.temporaries import is_closed, is_small
from polyana.readers.python import ranks
from polyana.readers.python.conditions import Conditions
from polyana.readers.python.scopes import bound_names, names_read
from polyana.readers.python.shapes import agree, assume
from polyana.readers.python.stores import settled, store, strong_type, tensor, update
from polyana.readers.python.surroundings import Helper
from polyana.readers.python.syntax import nodes_of
from polyana.readers.python.values import Library, List, Masked, Tensor, Value, bases_of
from polyana.readers.python.views import plain_cell, subscripted

_Pair = tuple[ast.expr, Value]


class Statements(Conditions):
    """A method that reads statements returns whether control may reach their end."""

    depth = 0

    def control(self, node: ast.stmt) -> bool:
        raise NotImplementedError

    def block(self, items: Sequence[ast.stmt]) -> bool:
        self.depth += 1
        reached = all(map(self._statement, items))
        self.depth -= 1
        return reached

    def locate(self, node: ast.stmt) -> None:
        """Code from another file or cell is shown at the line that calls it."""
        self.b.node, around = node, self.scope.around
        if around.file == self.scopes[0].around.file:
            self.b.location = around.location(node)

    def _statement(self, node: ast.stmt) -> bool:
        b = self.b
        self.locate(node)
        check_limit("nesting", self.depth + len(b.guards), "the nesting of this code", b.location)
        match node:
            case ast.For():
                return self.control(node)
            case ast.If():
                return self._branch(node)
            case ast.Assign(targets, value):
                self._assignment(targets, value)
            case ast.AnnAssign(target, _, value):
                if value:
                    self._assignment([target], value)
            case ast.AugAssign():
                self._augmented(node)
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Assert() | ast.Global():
                pass
            case ast.Nonlocal() if not self.scope.parent:
                pass
            case ast.Expr(value):
                result = self.value(value)
                if isinstance(result, Expr) and not isinstance(result, Literal | Ref):
                    b.assign((), (result,))
            case ast.FunctionDef(name, decorator_list=[]):
                self.scope.values[name] = Helper(node, self.scope.around, self.scope)
            case ast.Import(names):
                for alias in names:
                    package = alias.name.partition(".")[0]
                    self.scope.values[alias.asname or package] = Library(
                        alias.name if alias.asname else package
                    )
            case ast.Delete(targets) if all(isinstance(x, ast.Name) for x in targets):
                for name in bound_names(targets):
                    self.scope.values.pop(name, None)
            case _:
                return self.control(node)
        return True

    def _branch(self, node: ast.If) -> bool:
        b, scope, test = self.b, self.scope, self.condition(node.test)
        if isinstance(test, Literal):
            return self.block(node.body if test.value else node.orelse)
        if isinstance(node.body[-1], ast.Raise) and is_closed(test) and len(b.levels) == 1:
            assume(b, op("not", test), "this function always raises an error")
            return self.block(node.orelse)
        before, frozen, types, ends = scope.values, b.frozen, b.types, []
        for items, holds in ((node.body, test), (node.orelse, op("not", test))):
            scope.values, b.frozen, b.types = dict(before), dict(frozen), b.types | types
            with b.block(*[holds] * is_closed(test)) as nodes:
                reached = self.block(items)
            ends.append((tuple(nodes), reached, scope.values, b.frozen, b.types))
        (then, passes, first, *_), (otherwise, also, second, *_) = ends
        self.locate(node)
        b.frozen, b.types = ends[0][3] | ends[1][3], ends[0][4] | ends[1][4]
        b.join_types(ends[0][4])
        scope.values = first if passes else second
        if passes and also:
            changed = [x for x in first.keys() & second.keys() if first[x] is not second[x]]
            needed = [x for x in changed if x in scope.live(node)]
            if not all(isinstance(y[x], Expr) for x in needed for y in (first, second)):
                test = b.steadied(test, "test", "bool")
            scope.values = {x: self._one_sided(x, y) for x, y in (first | second).items()}
            scope.values |= {x: y for x, y in first.items() if second.get(x) is y}
            scope.values |= {x: self._joined(x, test, first[x], second[x]) for x in sorted(needed)}
        elif is_closed(test):
            b.guards.append(test if passes else op("not", test))  # until the block ends
        b.emit(If(test, then, otherwise, b.location))
        return passes or also

    def _one_sided(self, name: str, value: Value) -> Value:
        return (
            self.variable(name, self.scope)
            if isinstance(value, Expr) and name in self.scope.assigned
            else value
        )

    def _joined(self, name: str, test: Expr, first: Value, second: Value) -> Value:
        if isinstance(first, Expr) and isinstance(second, Expr):
            choice = first if first == second else op("select", test, first, second)
            return (
                choice
                if is_closed(choice) and is_small(choice)
                else self.variable(name, self.scope)
            )
        return self.merged(test, first, second)

    def _assignment(self, targets: Sequence[ast.expr], node: ast.expr) -> None:
        if isinstance(targets[0], ast.Name):
            self.named[id(node)] = targets[0].id
        value = self.value(node)
        name = getattr(targets[0], "id", "")
        if isinstance(value, List) and value and not bases_of(value) and self._is_table(name):
            self.b.naming = name
            value = tensor(self.b, value)
        self.assign(targets, value)

    def _is_table(self, name: str) -> bool:
        """Whether a list is subscripted by a variable, and never assigned to."""
        uses = [
            x for x in nodes_of(self.scope.function, ast.Subscript) if name in names_read(x.value)
        ]
        return any(names_read(x.slice) for x in uses) and all(
            isinstance(x.ctx, ast.Load) for x in uses
        )

    def assign(self, targets: Sequence[ast.expr], value: Value) -> None:
        """`a = b = value`. Numbers go to all of their targets in one statement where they can."""
        b = self.b
        chained = len(targets) > 1
        if not chained and isinstance(targets[0], ast.Subscript):
            return self._assign_one(targets[0], value)
        if chained and not isinstance(value, Expr):
            value = settled(b, value, getattr(targets[0], "id", "tmp"))
        pairs = [pair for target in targets for pair in self._pairs(target, value)]
        assigned = set(bound_names(targets))
        if len(pairs) > 1:
            pairs = [
                (x, y if isinstance(y, Expr) else settled(b, y, getattr(x, "id", "tmp")))
                for x, y in pairs
            ]
        if (
            len(pairs) > 1
            and all(isinstance(y, Expr) for _, y in pairs)
            and assigned.isdisjoint(names_read(*targets))
        ):
            places = [self._cell(x) for x, _ in pairs]
            cells = [x for x in places if x]
            if len(cells) == len(pairs) and not any(
                self._needs(x.subscripts, {earlier.array for earlier in cells[:n]})
                for n, x in enumerate(cells)
            ):
                values = tuple(y for _, y in pairs)
                b.assign(
                    tuple(cells), values[:1] if chained and isinstance(value, Expr) else values
                )
                for (target, number), cell in zip(pairs, cells):
                    self._holds(target, number, cell)
                return
        if len(pairs) > 1:
            shared = settled(b, value) if chained and isinstance(value, Expr) else None
            pairs = [(x, shared if y is value and shared else settled(b, y)) for x, y in pairs]
        for target, part in pairs:
            self._assign_one(target, part)

    def _pairs(self, target: ast.expr, value: Value) -> Iterator[_Pair]:
        b = self.b
        if not isinstance(target, ast.Tuple | ast.List):
            yield target, value
            return
        count = len(target.elts)
        for array, _ in filter(None, [b.shapes.get(id(value))]):
            ranks.need(b, array, count, f"{len(value)} values for {count} targets")
            ranks.note(b, array)
        if not isinstance(value, tuple):
            ranks.need(b, value, 1, "a number cannot be unpacked")
            array = settled(b, tensor(b, value))
            agree(b, array.shape[0], Literal(count))
            rows = [tensor(b, subscripted(b, array, Literal(n))) for n in range(count)]
            value = tuple(x if x.rank else x.element for x in rows)
        if len(value) != count:
            raise b.error(f"{len(value)} values for {count} targets")
        for pair in zip(target.elts, value):
            yield from self._pairs(*pair)

    def _place(self, node: ast.Subscript) -> Tensor | Masked:
        owner, index = self.operands([node.value, node.slice])
        if isinstance(owner, tuple):
            raise self.b.error("an assignment to an item of a list or a tuple", "use np.array")
        if cell := plain_cell(self.b, owner, index):
            return Tensor((), lambda _: cell, view=True)
        return subscripted(self.b, owner, index)

    def _cell(self, node: ast.expr) -> Ref | None:
        """Where a number goes, if that is one cell."""
        b, scope = self.b, self.scope
        if isinstance(node, ast.Subscript):
            place = self._place(node)
            cell = (
                place.element
                if isinstance(place, Tensor) and place.view and not place.rank
                else None
            )
            return cell if isinstance(cell, Ref) else None
        if not isinstance(node, ast.Name):
            raise b.error("this kind of target", "assign to a variable or to part of an array")
        if node.id in scope.indices:
            raise b.error(f"the index '{node.id}' is modified inside its loop", "use another name")
        if node.id not in scope.shared:
            return self.variable(node.id, scope)
        outer = self.input(node.id)
        if not isinstance(outer, Ref):
            raise b.error(
                f"the global '{node.id}' is replaced", "assign to its cells, or return it"
            )
        return outer

    def _holds(self, target: ast.expr, number: Expr, cell: Ref) -> None:
        """A name stands for an integer of indices and parameters, or else for its variable."""
        ranks.note(self.b, number, ranks.LIKELY if cell.subscripts else 0)
        if isinstance(target, ast.Name) and target.id not in self.scope.shared:
            self.scope.values[target.id] = (
                number if is_closed(number) and is_small(number) else cell
            )
            named = len(self.scopes) == self.depth == 1 and target.id in self.scope.single - {"_"}
            self.b.measure(number, target.id if named else None)

    def _assign_one(self, target: ast.expr, value: Value) -> None:
        b, scope = self.b, self.scope
        if isinstance(target, ast.Subscript):
            values = [value]
            place = self.after(values, partial(self._place, target))
            self.write(place, values[0])
        elif isinstance(value, Expr) or (isinstance(value, Tensor) and not value.rank):
            cell = self._cell(target)
            assert cell
            if isinstance(value, Expr):
                b.assign((cell,), (value,))
            else:
                store(b, Tensor((), lambda _: cell, view=True), value)
            self._holds(target, value if isinstance(value, Expr) else cell, cell)
        elif not isinstance(target, ast.Name) or target.id in scope.shared | scope.indices:
            self._cell(target)
            raise b.error("a global is replaced by an array", "assign to its cells, or return it")
        else:
            scope.values[target.id] = self._in_slot(target.id, value) or settled(
                b, value, target.id
            )

    def write(self, place: Tensor | Masked, value: Value) -> None:
        cell = (
            place.element if isinstance(place, Tensor) and place.view and not place.rank else None
        )
        if isinstance(cell, Ref) and isinstance(value, Expr):
            ranks.note(self.b, value, ranks.LIKELY)
            self.b.assign((cell,), (value,))
        else:
            update(self.b, place, value)

    def _in_slot(self, name: str, value: Value) -> Tensor | None:
        """`x = x + y` in a loop overwrites the old `x`, if no other name has it."""
        b, slot = self.b, self.scope.slots.get(name)
        if not slot or not isinstance(value, Tensor) or value.view or self.is_shared(name, slot):
            return None
        if value.rank != slot.rank or strong_type(b, value) != strong_type(b, slot):
            return None
        if not all(b.facts.implies(op("==", x, y)) for x, y in zip(value.shape, slot.shape)):
            return None
        store(b, slot, value)
        b.frozen = {x: y for x, y in b.frozen.items() if x not in bases_of(slot)}
        return slot

    def is_shared(self, name: str, array: Tensor) -> bool:
        """Whether any other name stands for a part of this array."""
        others = [
            y
            for s in self.scopes
            for x, y in s.values.items()
            if (x, s is self.scope) != (name, True)
        ]
        return not bases_of(array).isdisjoint(bases_of((*others, *self.outer.values())))

    def _augmented(self, node: ast.AugAssign) -> None:
        target, b = node.target, self.b
        if isinstance(target, ast.Subscript):
            place = self._place(target)
            is_cell = isinstance(place, Tensor) and not place.rank
            old = [place.element if is_cell and isinstance(place, Tensor) else place]
        elif isinstance(target, ast.Name):
            old = [place := self.named_value(target.id)]
        else:
            raise b.error("this kind of target", "assign to a variable or to part of an array")
        right = self.after(old, partial(self.value, node.value))
        if (
            isinstance(target, ast.Name)
            and isinstance(place, Ref)
            and ranks.rank_of(right)
            and b.arrays[place.array].storage != "local"
        ):
            ranks.need(
                b, place, ranks.rank_of(right), "an array is added to a number of the caller's"
            )
        result = self.binary(node.op, old[0], right)
        if isinstance(place, Tensor | Masked):
            self.write(place, result)
        else:
            self._assign_one(target, result)
