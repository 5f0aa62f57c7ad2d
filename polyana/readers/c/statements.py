"""Translates C statements. Every jump becomes a `Goto`, which the passes turn into guards."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from polyana.budget import check_limit
from polyana.errors import Location
from polyana.ir.expressions import Expr, Literal, Opaque, Ref, op
from polyana.ir.nodes import WORLD, If, Loop, While, written_arrays
from polyana.ir.uses import arrays_in
from polyana.passes.exit_values import with_first_failing_value
from polyana.passes.folding import constant
from polyana.readers.c import access, expressions, flow, pointers, switches, values
from polyana.readers.c.areas import is_pointer_variable
from polyana.readers.c.calls import END
from polyana.readers.c.context import Context, Operand, Unmodelled
from polyana.readers.c.declarations import declare
from polyana.readers.c.loops import Range, as_range
from polyana.readers.c.syntax.tree import (
    Branch,
    Compound,
    CType,
    Declaration,
    Jump,
    Label,
    Name,
    Pragma,
    Repetition,
    Scalar,
    Signature,
    Switch,
    Syntax,
    changed_by,
    descendants,
    runs_once,
    sequence,
)
from polyana.readers.c.values import Value
from polyana.readers.c.wrapping import as_wrapping


class Statements(Context):
    breaks: tuple[Hashable, ...] = ()
    continues: tuple[Hashable, ...] = ()

    def evaluate(self, node: Syntax) -> Operand:
        return expressions.evaluate(self, node)

    def type_of(self, node: Syntax) -> CType:
        return expressions.type_of(self, node)

    def block(self, items: list[Syntax]) -> None:
        for item in items:
            self.location = item.token.location if not self.frame else self.location
            self._statement(item)

    def _statement(self, node: Syntax) -> None:
        match node:
            case Compound():
                self.block(node.items)
            case Repetition():
                self._loop(node)
            case Branch():
                self._branch(self._test(node.test), sequence(node.then), sequence(node.otherwise))
            case Switch():
                self._switch(node)
            case Label():
                flow.land(self, (self.frame, node.name or node), always=True)
            case Jump():
                self._jump(node)
            case Declaration():
                self._attempt(node, lambda: declare(self, node))
            case Pragma():
                pass
            case _:
                self._attempt(node, lambda: expressions.perform(self, node))

    def _attempt(self, node: Syntax, translate: Callable[[], None]) -> None:
        if unmodelled := self._instead(node, translate):
            self.emit(None, unmodelled)

    def _instead(self, node: Syntax, translate: Callable[[], None]) -> Opaque | None:
        """Translate the node. If it is not modelled, undo that and return an `Opaque` for it."""
        nodes, count, state, loops = self.nodes, len(self.nodes), self.pointers, self.loops
        try:
            translate()
        except Unmodelled as reason:
            if any(isinstance(part, Jump | Label) for part in descendants(node)):
                raise self.unit.fault(f"a jump together with {reason}", node) from None
            del nodes[count:]
            self.pointers, self.loops = state, loops
            return self._anything(node, str(reason))
        return None

    def _anything(self, node: Syntax, what: str) -> Opaque:
        """An `Opaque` that may change what the node assigns, and all that a pointer can reach."""
        parts = list(descendants(node))
        changed = {x.symbol if isinstance(x, Declaration) else changed_by(x) for x in parts}
        touched, operands = {self.knowledge.anywhere}, list[Expr]()
        for symbol in dict.fromkeys(x.symbol for x in parts if isinstance(x, Name | Declaration)):
            is_unknown = (
                symbol.kind == "undeclared" and symbol.name in self.stack[-1].function.words
            )
            if symbol.kind == "enumerator" or isinstance(symbol.ctype, Signature) or is_unknown:
                continue
            try:
                area = self.variable(symbol)
            except Unmodelled:
                continue
            is_simple = (isinstance(area.ctype, Scalar) and not area.sizes) or is_pointer_variable(
                area
            )
            if symbol in changed or not is_simple:
                touched.add(area)
                self.learn(
                    area.held,
                    [] if isinstance(area.ctype, Scalar) else touched & {self.knowledge.anywhere},
                )
            elif symbol not in self.stack[-1].values:
                operands.append(
                    self.number(access.load(self, pointers.start_of(area, area.ctype))).expr
                )
        reach = (self.reach(touched),)
        return Opaque(
            what if " " in what else f"this {what}", tuple(operands), reach, reach, "int32"
        )

    def computed(self, node: Syntax, translate: Callable[[], Value]) -> Value:
        found: list[Value] = []
        unmodelled = self._instead(node, lambda: found.append(translate()))
        return Value(unmodelled, "int32") if unmodelled else found[0]

    def _test(self, node: Syntax | None) -> Expr:
        return (
            self.computed(node, lambda: expressions.test(self, node)).expr if node else Literal(1)
        )

    def _branch(self, test: Expr, then: list[Syntax], otherwise: list[Syntax]) -> None:
        location = self.location
        before, after, arms = self.pointers, None, []
        for arm in (then, otherwise):
            self.pointers = before
            with self.collecting() as nodes:
                self.block(arm)
            arms.append(tuple(nodes))
            after = flow.joined(self, after, self.pointers)
        self.pointers = after
        self.nodes.append(If(test, arms[0], arms[1], location))

    def _jump_if(self, test: Expr, key: Hashable) -> None:
        before = self.pointers
        with self.collecting() as nodes:
            flow.jump(self, key)
        self.nodes.append(If(test, tuple(nodes), (), self.location))
        self.pointers = before

    def _switch(self, node: Switch) -> None:
        value = self.computed(node.value, lambda: self.integer(node.value, "the value of a switch"))
        value = self.saved(values.unary("+", value), "selector")
        end: Hashable = self.frame, node
        default, guards, inner = end, dict[Label | None, Expr](), set[Label]()
        for run in switches.runs_of(node.body):
            spans = [self._span(case, value.dtype) for case in run]
            if any(spans):
                self._jump_if(switches.is_among(value, spans), (self.frame, run[0]))
            if None in spans:
                default = self.frame, run[0]
            guards.update(zip(run, switches.guards_of(value, spans)))
            inner.update(run[1:])
        flow.jump(self, default)
        outer, self.breaks = self.breaks, (*self.breaks, end)
        for case, items in switches.arms_of(node.body):
            if case and case not in inner:
                self.block([case])
            if case in guards and items:
                self._branch(guards[case], items, [])
            else:
                self.block(items)
        self.breaks = outer
        flow.land(self, end)

    def _span(self, case: Label, dtype: str) -> switches.Span | None:
        """The values of a case. `default` has none."""
        limits = [values.convert(self.value(x), dtype) for x in case.values]
        return (limits[0], limits[-1]) if limits else None

    def _jump(self, node: Jump) -> None:
        word, callee = node.token.text, self.stack[-1]
        is_partial = not self.frame and (self.region.is_scop or callee.function.is_fragment)
        if word == "goto":
            items = callee.function.items if self.frame else self.region.statements
            labels = [x.name for x in descendants(*items) if isinstance(x, Label) and x.name]
            if node.value:  # GNU's `goto *p`
                choice = self.saved(
                    self.computed(node.value, lambda: self.value(node.value or node))
                )
                for label in labels:
                    self._jump_if(
                        Opaque("a computed goto", (choice.expr,), dtype="int32"),
                        (self.frame, label),
                    )
                return flow.jump(self, END)
            if node.label in labels:
                return flow.jump(self, (self.frame, node.label))
        elif word == "return" and not is_partial:
            self.give_back(node.value)
            return flow.jump(self, (self.frame, "return"))
        elif word != "return" and (targets := self.breaks if word == "break" else self.continues):
            return flow.jump(self, targets[-1])
        if not is_partial:
            raise self.unit.fault(f"this {word} has nowhere to go", node)
        if node.value:
            self._statement(node.value)
        self.emit(None, Opaque(f"a {word} that leaves the scop", (), (Ref(WORLD),), (Ref(WORLD),)))
        flow.jump(self, END)

    def give_back(self, node: Syntax | None) -> None:
        result = self.stack[-1].result
        if node and result:
            place = pointers.start_of(result, result.ctype)
            self._attempt(node, lambda: access.store(self, place, self.evaluate(node)))
        elif node:
            self._statement(node)

    def _loop(self, node: Repetition) -> None:
        key = self.frame, node
        self.location = location = Location(*self.location)  # its identity names the loop
        check_limit("loop_depth", len(self.loops) + 1, "the depth of this loop", location)
        if runs_once(node):
            with self._jumping(key):
                self.block(sequence(node.body))
            flow.land(self, (key, "continue"))
        elif key not in self.knowledge.general_loops and (found := as_range(self, node)):
            self._range(node, found)
        else:
            self.block(node.start)
            self._while(node)
        flow.land(self, key)
        self._forget(key)

    @contextmanager
    def _jumping(self, key: Hashable) -> Iterator[None]:
        outer = self.breaks, self.continues
        self.breaks, self.continues = (key,), ((key, "continue"),)
        try:
            yield
        finally:
            self.breaks, self.continues = outer

    def _forget(self, loop: Hashable) -> None:
        """The pointers that are declared in a loop do not outlive an iteration."""
        if self.pointers:
            self.pointers = {
                x: at for x, at in self.pointers.items() if self.owners.get(x.root) != loop
            }

    def _iteration(self, node: Repetition, steps: list[Syntax]) -> None:
        key, location = (self.frame, node), self.location
        with self._jumping(key):
            self.block(sequence(node.body))
        flow.land(self, (key, "continue"))
        self.location = location
        self.block(steps)

    def _repeat(self, key: Hashable) -> None:
        self._forget(key)
        flow.depart(self, (key, "head"))
        self.loops = self.loops[:-1]

    def _range(self, node: Repetition, found: Range) -> None:
        key, location = (self.frame, node), self.location
        self.loops, self.indices[found.area] = (*self.loops, key), found.name
        before = self.pointers
        flow.arrive(self, (key, "head"))
        at_head = self.pointers
        if not self._has_header_of(found, before):
            self.learn(self.knowledge.general_loops, [key])
        with self.collecting() as body:
            self._iteration(node, found.other_steps)
        self._repeat(key)
        del self.indices[found.area]
        self.pointers = at_head
        nodes = (*found.checks, *body)
        loop = Loop(
            found.name,
            found.start,
            found.stop,
            found.step,
            nodes,
            location,
            self.private_to(key),
            scale=found.scale,
        )
        self.places[key] = location
        self.ranges.append((key, found.area, (found.stop, found.scale or found.stop), nodes))
        name = "" if found.is_declared else self.name_of(found.area)
        read = arrays_in(found.start, found.stop)
        if name in read and read & written_arrays(nodes):  # no place would do for its exit value
            self.learn(self.knowledge.general_loops, [key])
        is_kept = name and key not in self.knowledge.general_loops
        self.nodes += with_first_failing_value(loop, name) if is_kept else [loop]

    def _has_header_of(self, found: Range, before: flow.State) -> bool:
        """Whether the pointers in the test have the values that they had before the loop."""
        if self.pointers == before:
            return True
        readings, now = [], self.pointers
        for self.pointers in (before, now):
            with self.trial():
                readings.append([self._test(x) for x in found.header])
        return readings[0] == readings[1]

    def _while(self, node: Repetition) -> None:
        key, location = (self.frame, node), self.location
        self.loops = (*self.loops, key)
        flow.arrive(self, (key, "head"))
        with self.collecting() as body:
            if node.token.text == "do":
                self._iteration(node, [])
            test, leaving = self._test(node.test), self.pointers
            test = as_wrapping(test) if key in self.knowledge.wrapping_loops else test
            if body or node.token.text == "do":
                self._jump_if(op("not", test), key)
                test, leaving = Literal(1), None
            if node.token.text != "do":
                self._iteration(node, sequence(node.step))
        self._repeat(key)
        self.pointers = None if constant(test) else leaving
        self.nodes.append(While(test, tuple(body), location, self.private_to(key)))
