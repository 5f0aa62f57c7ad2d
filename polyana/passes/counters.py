"""Gives counters their closed forms, and bounds to the loops that an affine test ends.

A counter is an integer scalar to which every iteration adds the same amount, or one that grows
with the index. The pass only adds assignments that are true already:

    for i in range(n):          k_0 = k
        A[k] = 0                for i in range(n):
        k += 2                      k = k_0 + 2 * i
                                    A[k] = 0
                                    k += 2
                                k = k_0 + 2 * max(0, n)

Substituting temporaries then does the rest. Inner loops go first, so that the loop around them
sees one assignment. A saved value such as `k_0` is written as a `Parameter` meanwhile, which
makes expressions over it closed.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from polyana.ir.expressions import (
    CALL,
    DIVISIONS,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.intervals import type_range
from polyana.ir.nodes import (
    ASSIGNMENT,
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    expressions_of,
    features_of,
    nodes_in,
    step_of,
    stop_of,
    stride_of,
    written_arrays,
)
from polyana.ir.traversal import (
    rewrite_values,
    walk,
)
from polyana.ir.uses import arrays_in, assignments, expressions_in
from polyana.passes.exits import exit_of
from polyana.passes.flags import going_on, is_exit, is_guarded_by, none_of, set_by
from polyana.passes.folding import (
    ONE,
    ZERO,
    as_test,
    conjunction,
    conjuncts,
    constant,
    extremum,
    folded,
    has_call,
    negation,
    split,
    substitute,
)
from polyana.passes.normalize import fresh_name
from polyana.passes.scalars import NewScalars, implied
from polyana.passes.sums import tidied
from polyana.passes.temporaries import (
    Propagation,
    integer_scalars,
    is_closed,
    is_integer,
    is_small,
    is_temporary,
)

_SIGNED = ("int32", "int64")


def with_closed_forms(program: Program, flags: Collection[str], saved: NewScalars) -> Body | None:
    """The new body, or None if there is nothing to gain. It adds scalars to `saved`."""
    if not features_of(*program.body) & (ASSIGNMENT | CALL):
        return None
    integers = integer_scalars(program)
    loops = [node for node in nodes_in(program.body) if isinstance(node, Loop)]
    if not any(integers & written_arrays(loop.body) for loop in loops):
        return None
    # What is only counted, and not looked at until the loops are over, is a reduction.
    watched = {name for loop in loops for node in nodes_in(loop.body) for name in _looks_at(node)}
    arrays = {array.name: array for array in program.arrays}

    def visit(body: Body, indices: set[str], assigned: set[str]) -> Body:
        """`assigned` grows by the scalars that are sure to have a value, and so can be saved."""
        nodes: list[Node] = []
        for node in body:
            if isinstance(node, If):
                first, second = set(assigned), set(assigned)
                then, otherwise = (
                    visit(node.body, indices, first),
                    visit(node.orelse, indices, second),
                )
                node = replace(node, body=then, orelse=otherwise)
                assigned |= first & second
            elif isinstance(node, Loop):
                inner = visit(node.body, indices | {node.index}, set(assigned))
                node = replace(node, body=inner)
            elif isinstance(node, Statement):
                assigned.update(target.array for target in node.targets)
            if isinstance(node, Loop) and integers & written_arrays(node.body):
                raising = _Raising(node, arrays, integers & assigned, flags, saved)
                nodes += raising.result(watched, indices)
            else:
                nodes.append(node)
        return tuple(nodes)

    body = visit(program.body, set(), {x.name for x in program.arrays if x.storage != "local"})
    return None if body == program.body else body


def _looks_at(node: Node) -> set[str]:
    own = written_arrays((node,)) if isinstance(node, Statement) and not node.targets[1:] else set()
    return arrays_in(*expressions_of(node)) - own


class _Raising:
    """The work on one loop. `top` starts each iteration, and `after` follows the loop."""

    def __init__(
        self,
        loop: Loop,
        arrays: dict[str, Array],
        integers: set[str],
        flags: Collection[str],
        saved: NewScalars,
    ) -> None:
        self.loop, self.arrays, self.saved = loop, arrays, saved
        tested = [x for test in conjuncts(loop.condition or Literal(1)) for x in arrays_in(test)]
        self.flags = tested if all(x in flags for x in tested) else []
        self.clear = dict.fromkeys(self.flags, ZERO)
        self.written = written_arrays(loop.body)
        used = (x.array for x in expressions_in((loop,)) if isinstance(x, Ref))
        self.entry: dict[str, Parameter] = {}
        for name in dict.fromkeys(used):
            if name in integers and name not in flags:
                copy = saved.add(f"{name}_0", arrays[name].dtype and "int64")
                arrays[copy], self.entry[name] = saved.arrays[copy], Parameter(copy)
        self.huge = {x for name, x in self._steady().items() if arrays[name].dtype == "uint64"}
        self.dtype: str | None = None  # of the counter that has become the index
        self.top: Body = ()
        self.after: Body = ()

    def result(self, watched: Collection[str], indices: Collection[str]) -> Body:
        original, where = self.loop, self.loop.location
        if not self._has_steady_bounds():
            return (original,)
        counters = self._increments(going_on(original.body, self.flags))
        counters = {x: amount for x, amount in counters.items() if x in watched and amount != ZERO}
        lead = self._count_by_one_of(counters, indices)
        for name, amount in counters.items():
            value = Index(self.loop.index) if name == lead else self._sum(name, amount)
            self.top += (implied(name, value, where),) if value else ()
        while self._stop_before_first_test():
            pass
        self._stop_after_exits()
        if not self.top and self.loop == original:
            return (original,)
        finals: Body = ()
        if self.loop.condition is None:
            complete = self._increments(self.loop.body)
            for name in filter(written_arrays(self.top).__contains__, complete):
                value = self._sum(name, complete[name], self._trips())
                finals += (implied(name, value, where),) if value else ()
        before = [implied(copy.name, Ref(name), where) for name, copy in self.entry.items()]
        loop = replace(self.loop, body=self.top + self.loop.body)
        return *before, loop, *finals, *self.after

    def _evaluated(self, body: Body, values: Mapping[str, Expr]) -> tuple[Body, dict[str, Expr]]:
        """One iteration with these values substituted, and the values at its end."""
        ends = self.clear | dict(values)
        return Propagation(self.arrays, self.saved.arrays).body(body, ends), ends

    def _is_harmless(self, expr: Expr) -> bool:
        """Whether it has one value in an iteration, and cannot fail if it is evaluated outside."""
        for part in subexpressions(expr):
            if isinstance(part, Op) and part.name in (*DIVISIONS, "<<", ">>", "power"):
                if (constant(part.operands[1]) or 0) <= 0:
                    return False
            elif isinstance(part, Parameter) and part.name in self.written:
                return False
        return True

    def _must_end_by_its_test(self) -> bool:
        """Whether it would never end otherwise. A call might end it, as `exit` does."""
        calls = any(isinstance(x, Opaque) for x in expressions_in(self.loop.body))
        return self.loop.bound is None and len(self._exits()) == 1 and not calls

    def _steady(self) -> dict[str, Expr]:
        return {name: copy for name, copy in self.entry.items() if name not in self.written}

    def _has_steady_bounds(self) -> bool:
        header = [x for x in (self.loop.start, self.loop.bound, self.loop.scale) if x]
        return not has_call(*header) and self.written.isdisjoint(arrays_in(*header))

    def _increments(self, body: Body) -> dict[str, Expr]:
        """What an iteration adds to each scalar, where that depends on no other that changes."""
        changing = {name: copy for name, copy in self.entry.items() if name in self.written}
        ends, found = self._evaluated(body, self.entry)[1], {}
        others = set(changing.values())
        for name, copy in changing.items():
            amount = _increment(ends[name], copy, self.arrays[name].dtype) if name in ends else None
            if amount and self._is_harmless(amount) and others.isdisjoint(walk(amount)):
                found[name] = amount
        return found

    def _count_by_one_of(self, counters: Mapping[str, Expr], indices: Collection[str]) -> str:
        """Make a counter the index of a `while`: if possible, one that it tests. Gives its name."""
        loop = self.loop
        if loop.bound or Index(loop.index) in walk(loop.body):
            return ""
        tests = [x.condition for x in nodes_in(loop.body) if is_exit(x, self.flags)]
        tested = [x.array for x in subexpressions(*tests) if isinstance(x, Ref)]
        taken = {*indices, *(x.index for x in nodes_in(loop.body) if isinstance(x, Loop))}
        for name in filter(counters.__contains__, [*tested, *counters]):
            lead = replace(loop, index=fresh_name(name, taken), start=self.entry[name])
            self.dtype = self.arrays[name].dtype
            if step := constant(counters[name]):
                self.loop = replace(lead, step=step)
                return name
            # It must move toward the one test that can end the loop, or the loop would not end.
            if self._must_end_by_its_test() and Index(loop.index) not in walk(counters[name]):
                for step in (1, -1):
                    scale = extremum("max", ONE, tidied(op("*", step, counters[name])))
                    self.loop = replace(lead, step=step, scale=scale)
                    self.top = (implied(name, Index(lead.index), loop.location),)
                    if self._stop_before_first_test():
                        self.top = ()
                        return name
                self.loop, self.top = loop, ()
        self.dtype = None
        return ""

    def _exits(self) -> list[str]:
        """The flag of each jump out of the loop."""
        return [x.array for x, _ in assignments(self.loop.body) if x.array in self.flags]

    def _trips(self) -> Expr:
        loop = self.loop
        span = tidied(op("*", 1 if loop.step > 0 else -1, op("-", loop.stop, loop.start)))
        steps = span if stride_of(loop) == Literal(1) else folded("ceildiv", span, stride_of(loop))
        return extremum("max", Literal(0), steps)

    def _sum(self, name: str, amount: Expr, trips: Expr | None = None) -> Expr | None:
        """The counter after so many iterations, or else at the start of the current one."""
        loop, index, casts = self.loop, Index(self.loop.index), list[Cast]()
        parts = split(amount, index, casts)
        if parts is None or casts:
            return None
        within = trips is None
        if trips is None:
            trips = tidied(op("*", 1 if loop.step > 0 else -1, op("-", index, loop.start)))
            if stride_of(loop) != Literal(1):
                trips = op("floordiv", trips, stride_of(loop))
        total: Expr = op("*", substitute(amount, index, loop.start), trips)
        if within and amount == step_of(loop):
            total = op("-", index, loop.start)
        if parts[0]:
            pairs = folded("floordiv", folded("*", trips, tidied(op("-", trips, 1))), 2)
            total = op("+", total, op("*", folded("*", parts[0], step_of(loop)), pairs))
        steady = self._steady()
        total = rewrite_values(total, lambda x: steady.get(x.array, x) if isinstance(x, Ref) else x)
        return (
            tidied(op("+", self.entry[name], total))
            if is_closed(total) and is_small(total)
            else None
        )

    def _stop_before_first_test(self) -> bool:
        """Move into the bound a test that ends the loop before an iteration has done any work."""
        loop, body = self.loop, self.loop.body
        at = next((k for k, node in enumerate(body) if not isinstance(node, Statement)), None)
        if at is None or not is_exit(branch := body[at], self.flags):
            return False
        leaves = bool(set_by(branch.body, self.flags))
        way_out, rest = (branch.body, branch.orelse) if leaves else (branch.orelse, branch.body)
        head = (*self.top, *body[:at])
        (test,) = expressions_of(self._evaluated((*head, branch), self._steady())[0][-1])
        last = self._evaluated((*head, *way_out), self._steady())[0][len(self.top) :]
        skipped = negation(Ref(set_by(way_out, self.flags)))
        if not all(is_guarded_by(node, skipped) for node in body[at + 1 :]):
            return False
        if not all(map(self._is_bookkeeping, last)) or not self._can_test_early(test):
            return False
        alone = self._must_end_by_its_test() and not loop.scale
        found = exit_of(test if leaves else negation(test), loop, alone, self.dtype, self.huge)
        if found is None or not is_small(found.before):
            return False
        last = tuple(x for x in last if written_arrays((x,)).isdisjoint(loop.private))
        last = rewrite_values(last, lambda x: found.first if x == Index(loop.index) else x)
        self._on_exit(found.happens, last)
        self.loop = replace(loop, body=(*body[:at], *rest, *body[at + 1 :]))
        self._bound(found.before, self._exits())
        return True

    def _is_bookkeeping(self, node: Node) -> bool:
        pairs = list(assignments((node,))) if isinstance(node, Statement) else []
        return bool(pairs) and all(
            is_temporary(target, x, self.arrays) and self._is_harmless(x) for target, x in pairs
        )

    def _can_test_early(self, test: Expr) -> bool:
        """Whether it is safe, and enough, to evaluate the parts of a test once before the loop."""
        if not self._is_harmless(test) or is_closed(test):
            return self._is_harmless(test)
        parts, index = list(subexpressions(test)), Index(self.loop.index)
        lazy = any(isinstance(x, Op) and x.name in ("and", "or", "select") for x in parts)
        if self.loop.bound or lazy or any(isinstance(x, Ref) and index in walk(x) for x in parts):
            return False
        read = arrays_in(test) - self.written
        return is_integer(test, {x for x in read if self.arrays[x].dtype in _SIGNED})

    def _stop_after_exits(self) -> None:
        """Let the bound make the iteration of an affine jump the last one."""
        ends = self._evaluated(self.top + self.loop.body, self._steady())[1]
        for flag in dict.fromkeys(self._exits()):
            if flag not in ends or not self._is_harmless(ends[flag]):
                continue
            alone = self._must_end_by_its_test()
            found = exit_of(as_test(ends[flag]), self.loop, alone, self.dtype, self.huge)
            if found and is_small(found.after):
                self.top += (implied(flag, 0, self.loop.location),)
                self._on_exit(found.happens, (implied(flag, 1, self.loop.location),), flag)
                self._bound(found.after, [x for x in self._exits() if x != flag])

    def _on_exit(self, happens: Expr, nodes: Body, flag: str = "") -> None:
        """After the loop, run `nodes` if this exit was reached before any other."""
        where = self.loop.location
        others = none_of(x for x in self.flags if x != flag)
        reset = (implied(flag, 0, where),) if flag else ()
        test = conjunction(others, happens)
        self.after = *reset, If(test, nodes, (), where), *self.after

    def _bound(self, bound: Expr, flags: Collection[str]) -> None:
        """Give the loop a new bound. Of the flags that it tests, only these are still needed."""
        self.flags = [x for x in self.flags if x in flags]
        condition = none_of(self.flags) if self.flags else None
        self.loop = replace(self.loop, stop=stop_of(condition, bound))


def _increment(end: Expr, start: Parameter, dtype: str | None) -> Expr | None:
    """`end - start`, if that is small and no conversion on the way loses bits of the counter."""
    casts: list[Cast] = []
    parts = split(end, start, casts)
    if parts is None or parts[0] != 1:
        return None
    own = type_range(dtype or "int64")
    for cast in casts:
        held = type_range(cast.dtype)
        wraps = cast.dtype not in _SIGNED or cast.strong
        if held.greatest - held.least < own.greatest - own.least:
            return None
        if wraps and dtype in (None, "int32"):
            return None
    amount = tidied(parts[1])
    large = any(isinstance(x, Literal) and abs(x.value) >= 2**31 for x in subexpressions(amount))
    return None if large else amount
