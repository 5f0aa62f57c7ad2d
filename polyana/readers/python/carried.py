"""The names that a loop binds to other arrays, and that the next iteration or later code reads.

A name that moves among arrays which exist already, as in `A, B = B, A`, is a choice among them by
the number of the iteration. A name that gets a new array, as in `x = x + y`, has a *slot*: one
array that holds its value from each iteration to the next. A first reading of the loop shows
which is which.
"""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

from polyana.ir.expressions import Expr, Op, Ref, op, subexpressions
from polyana.passes.array_types import known_dtype, promoted
from polyana.passes.sums import ZERO, collected, subtract
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder, ReadAgain, varies
from polyana.readers.python.scopes import Scope
from polyana.readers.python.shapes import agree, require
from polyana.readers.python.stores import copied, create, store, strong_type
from polyana.readers.python.values import Shape, Tensor, Value, bases_of, cells_of, either, variable


@dataclass(frozen=True)
class _Plan:
    """`moves` gives, for a name, the name whose array it has after an iteration.

    A slot starts as a copy of the name's first array. If the source could tell the copy from the
    array, the slots are `late`, and serve only from the second iteration on.
    """

    moves: dict[str, str]
    slots: dict[str, tuple[Shape, Expr]]
    late: bool = False


class Carried:
    """`number` counts the iterations before the present one and `total` all of them. Where they
    have no formula, they are None and a variable counts."""

    def __init__(
        self,
        b: Builder,
        scope: Scope,
        names: Set[str],
        total: Expr | None,
        is_shared: Callable[[str, Tensor], bool],
    ) -> None:
        self.b, self.scope, self.names, self.total = b, scope, sorted(names), total
        self.key = "loop", next(b.sequence)
        self.plan: _Plan | None = b.findings.places.get(self.key)
        # Each name gets an object of its own, so that it can be told where a value came from.
        self.before = scope.values
        if names:
            scope.values = {
                x: replace(y) if isinstance(y, Tensor) else y for x, y in scope.values.items()
            }
        self.first = dict(scope.values) if names else {}
        self.entry = self.first
        self.exits: list[dict[str, Value]] = []
        self.slots: dict[str, Tensor] = {}
        self.outer_slots = scope.slots
        self.counter: Ref | None = None
        if self.plan:
            self.total = total and b.facts.simplified(total)
            self._prepare(self.plan, is_shared)
        self.old = set(b.arrays if names else ())
        self.updates, self.frozen = len(b.updated), dict(b.frozen)
        self.handovers, self.aliases = len(b.handovers), len(b.aliases)
        self.aliased: set[str] = set()

    def _prepare(self, plan: _Plan, is_shared: Callable[[str, Tensor], bool]) -> None:
        b = self.b
        for name, source in plan.moves.items():
            if name not in self.first:
                self.first[name] = self.first[source]
            pairs = zip(self.first[name].shape, self.first[source].shape)
            shape = tuple(agree(b, *pair) for pair in pairs)
            self.first |= {x: replace(self.first[x], shape=shape) for x in (name, source)}
        for name, (shape, formula) in plan.slots.items():
            start = self.first.get(name)
            if isinstance(start, Tensor):
                shape = tuple(agree(b, *pair) for pair in zip(start.shape, shape))
                if not plan.late and self._is_free(start, formula) and not is_shared(name, start):
                    self.slots[name] = start
                    continue
            slot = self.slots[name] = create(b, name, shape, formula, origin=start)
            if not isinstance(start, Tensor) and self.total is not None and not varies(self.total):
                require(b, op(">", self.total, 0), f"'{name}' is an array only if the loop runs")
            if isinstance(start, Expr) or (start and not plan.late):
                store(b, slot, start)
            if isinstance(start, Tensor) and not plan.late:
                b.frozen |= dict.fromkeys(bases_of((start, slot)), self._make_late)
        if (plan.moves or plan.late) and self.total is None:
            self.counter = b.new_scalar("turn")
            b.assign((self.counter,), (ZERO,))

    def _is_free(self, array: Tensor, formula: Expr) -> bool:
        """Whether it is the whole of a local of this type."""
        name = cells_of(array)[0].array
        local, whole = self.b.arrays[name], variable(name, array.shape).element
        writable = local.storage == "local" and local.contents is None
        return writable and array.element == whole and strong_type(self.b, array) == formula

    def _make_late(self) -> None:
        assert self.plan
        self.b.findings.places[self.key] = replace(self.plan, late=True)
        raise ReadAgain

    def _after(self, count: Expr | None) -> dict[str, Value]:
        """What the names stand for after `count` iterations."""
        if not self.plan:
            return {}
        if self.counter:
            count = self.b.steadied(self.counter, "turns")
        found: dict[str, Value] = dict(self.slots)
        if count is None:
            return found
        for name, slot in self.slots.items() if self.plan.late else ():
            if isinstance(start := self.first.get(name), Tensor):
                found[name] = either(op("==", count, 0), replace(start, shape=slot.shape), slot)
        moves = self.plan.moves
        states = [{name: name for name in moves}]
        while (state := {x: states[-1].get(y, y) for x, y in moves.items()}) not in states:
            states.append(state)
        lead = states.index(state)
        phase = op("mod", collected(subtract(count, lead)), len(states) - lead)
        tests = [
            op("==", count, n) if n < lead else op("==", phase, n - lead)
            for n in range(len(states))
        ]
        for name in moves:
            *options, last = [self.first[x[name]] for x in states]
            pairs = list(zip(tests, options))[::-1]
            found[name] = replace(
                reduce(lambda rest, pair: either(pair[0], pair[1], rest), pairs, last)
            )
        return found

    def enter(self, number: Expr | None) -> None:
        """Give the carried names their values at the top of the body."""
        self.scope.values |= self._after(number)
        self.entry = dict(self.scope.values) if self.names else {}
        late = self.plan and self.plan.late
        self.scope.slots = {} if late else self.slots

    def leave(self) -> None:
        """Save the carried names, at the end of the body or before a jump out of it."""
        if not self.names:
            return
        values = self.scope.values
        self.exits.append({x: values[x] for x in self.names if x in values})
        if not self.plan:
            return
        if self.counter and all(
            values.get(x) is self.entry.get(x) for x in (*self.slots, *self.plan.moves)
        ):
            return  # nothing has moved, so this is no turn
        self._copy_back({x: values[x] for x in self.slots if isinstance(values.get(x), Tensor)})
        moved = all(values.get(x) is self.entry[y] for x, y in self.plan.moves.items())
        if not moved and self.plan.late:
            raise self.b.error("a jump out of a loop that both swaps and replaces arrays")
        if self.counter and moved:
            self.b.assign((self.counter,), (op("+", self.counter, 1),))

    def _copy_back(self, values: dict[str, Tensor]) -> None:
        b, own = self.b, bases_of(tuple(self.slots.values()))
        for name, value in values.items():
            self._widen(name, strong_type(b, value))
            b.handovers += product(bases_of(self.slots[name]), sorted(bases_of(value)))
            others = bases_of(tuple(y for x, y in values.items() if x != name))
            # A late slot that nothing has replaced takes a copy of the first array.
            is_new = value is not self.entry.get(name) or (self.plan and self.plan.late)
            if is_new and bases_of(value) & (others | (self.old - own)):
                self.aliased |= bases_of((value, self.slots[name]))
            for names in b.aliases[self.aliases :]:  # those that inner loops have left
                if names & bases_of(value):
                    self.aliased |= names | bases_of(self.slots[name])
        pending = {x: y for x, y in values.items() if y.element != self.slots[x].element}
        while pending:
            needed = {x: bases_of(tuple(z for y, z in pending.items() if y != x)) for x in pending}
            name = next((x for x in pending if needed[x].isdisjoint(bases_of(self.slots[x]))), "")
            if not name:
                pending = {x: copied(b, y) for x, y in pending.items()}
                continue
            slot, value = self.slots[name], pending.pop(name)
            if value.rank != slot.rank:
                raise b.error(f"the dimensions of '{name}' change from one iteration to the next")
            store(
                b,
                slot,
                replace(value, shape=tuple(agree(b, *x) for x in zip(slot.shape, value.shape))),
            )

    def _widen(self, name: str, formula: Expr) -> None:
        """A slot may get a wider value only in a later iteration, by way of another slot."""
        assert self.plan
        shape, own = self.plan.slots[name]
        wider = promoted(own, formula)
        if not _ingredients(wider) <= _ingredients(own):
            slots = self.plan.slots | {name: (shape, wider)}
            self.b.findings.places[self.key] = replace(self.plan, slots=slots)
            raise ReadAgain

    def close(self) -> None:
        """Give the carried names their values after the loop."""
        b, scope = self.b, self.scope
        scope.slots = self.outer_slots
        if not self.names and not self.frozen:
            return
        if self.plan is None and (plan := self._planned()):
            b.findings.places[self.key] = plan
            raise ReadAgain
        b.frozen |= self.frozen
        self._pass_on_frozen()
        b.aliases.append(self.aliased)
        problem = "a write to an array that a loop has given a second name"
        if not self.aliased.isdisjoint(b.updated[self.updates :]):
            raise b.error(problem, "copy it with .copy()")
        b.freeze(self.aliased, problem, "copy it with .copy()")
        scope.values |= {
            x: self.first[x]
            for x in self.names
            if x in self.first and not isinstance(self.first[x], Expr)
        }
        scope.values |= {
            x: self.before[x]
            for x, y in self.first.items()
            if x in self.before and scope.values.get(x) is y and isinstance(y, Tensor)
        }
        scope.values |= self._after(self.total)

    def _pass_on_frozen(self) -> None:
        """A copy that must not be written may move to another slot, as in `old = x`."""
        b, frozen = self.b, dict(self.frozen)
        moves = b.handovers[self.handovers :]
        while new := {x: frozen[y] for x, y in moves if y in frozen and x not in frozen}:
            for name in sorted(new.keys() & b.updated[self.updates :]):
                new[name]()
            b.frozen |= new
            frozen |= new

    def _planned(self) -> _Plan | None:
        b, sources = self.b, {}
        for name in self.names:
            start = self.first.get(name)
            ends = [x[name] for x in self.exits if name in x and x[name] is not start]
            arrays = [x for x in ends if isinstance(x, Tensor)]
            numbers = all(isinstance(x, Expr) for x in (*ends, start or ZERO))
            if len(arrays) < len(ends) and not numbers and any(x != start for x in ends):
                raise b.error(f"'{name}' changes in this loop, and is no number or array")
            if arrays:
                sources[name] = arrays
        origins = {id(y): x for x, y in self.first.items() if isinstance(y, Tensor)}
        moves = {x: origins[id(y[0])] for x, y in sources.items() if id(y[0]) in origins}
        for values in self.exits:  # a jump must come before all the moves, or after them all
            if not any(
                all(values.get(x) is self.first.get(y) for x, y in pairs)
                for pairs in (moves.items(), zip(moves, moves))
            ):
                moves = {}
        while fed := [x for x, y in moves.items() if y in sources and y not in moves]:
            moves = {x: y for x, y in moves.items() if x not in fed}
        slots, late = {}, False
        for name, ends in sources.items():
            start = self.first.get(name)
            if isinstance(start, Tensor) or (isinstance(start, Ref) and b.origin_of(start)):
                ranks.need(
                    b, start, ends[0].rank, f"the dimensions of '{name}' change in this loop"
                )
            if name in moves:
                continue
            if any(map(varies, ends[0].shape)) and not isinstance(start, Tensor):
                raise b.error(f"'{name}' outlives an iteration that decides its shape")
            formula = promoted(*(strong_type(b, x) for x in ends))
            if isinstance(start, Tensor):
                types = known_dtype(formula), known_dtype(strong_type(b, start))
                late |= None not in types and types[0] != types[1]
                formula = promoted(formula, strong_type(b, start)) if None in types else formula
            slots[name] = start.shape if isinstance(start, Tensor) else ends[0].shape, formula
        return _Plan(moves, slots, late) if sources else None


def _ingredients(formula: Expr) -> set[Expr | str]:
    """The inputs, types and widenings in a formula. Unlike formulas, these cannot grow for ever."""
    return {x.name if isinstance(x, Op) else x for x in subexpressions(formula)}
