"""Loops, conditions, assignments and declarations as lines of C."""

from __future__ import annotations

import textwrap
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, pairwise
from math import prod

from polyana.errors import UnsupportedError
from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Ref, op
from polyana.ir.nodes import (
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    While,
    nodes_in,
    stride_of,
)
from polyana.ir.traversal import walk
from polyana.ir.types import is_float
from polyana.ir.uses import assignments, expressions_in
from polyana.writers.c.expressions import Expressions
from polyana.writers.c.language import ALIGNMENT, c_type
from polyana.writers.forms import (
    Code,
    indented,
    nested,
    one_at_a_time,
    subscripts_see_writes,
    update_of,
)
from polyana.writers.names import Identifiers, Names

INDENT = "  "
_STACK_CELLS = 8192
_UPDATES = {name: name for name in ("+", "-", "*", "&", "|", "^")}
_REAL_UPDATES = _UPDATES | {"/": "/"}
_INTEGER_UPDATES = _UPDATES | {"truncdiv": "/", "rem": "%"}


def names_in_c(program: Program, identifiers: Identifiers) -> Names:
    """An index may hide the variable that receives its exit value, so both keep their name."""
    names = Names(program, identifiers)
    alike = names.indices.keys() & names.arrays.keys()
    for node in nodes_in(program.body):
        if isinstance(node, Loop) and node.index in alike:
            inside = expressions_in((node,))
            if any(isinstance(x, Ref) and x.array == node.index for x in inside):
                alike.remove(node.index)
    for name in alike:
        names.arrays[name] = names.indices[name]
    return names


def declared_in_loops(program: Program) -> set[str]:
    """What a C source declared inside its loops, and so already had on the stack."""
    from_c = program.source and program.source.language == "c" and not program.transformed
    loops = [node for node in nodes_in(program.body) if from_c and isinstance(node, Loop)]
    return {name for loop in loops for name in loop.private}


class Statements(Expressions):
    """Prints bodies. Pragmas are the business of a subclass."""

    stacked: Container[str] = ()
    """The arrays that go on the stack whatever their size."""
    hoisted: dict[str, Array] | None = None
    """The private arrays that one allocation can serve for all iterations, if one can."""

    @contextmanager
    def hoisting(self, possible: bool = True) -> Iterator[dict[str, Array]]:
        """Collects the arrays that the caller is to declare around what is printed meanwhile."""
        outside, found = self.hoisted, dict[str, Array]()
        self.hoisted = found if possible else None
        yield found
        self.hoisted = outside

    def with_locals(self, arrays: Iterable[Array], body: Body) -> tuple[list[str], ...]:
        """The lines that create variables, those of the body, and those that release them."""
        with self.hoisting() as hoisted:
            lines = self.body(body)
        created, released = self.declarations([*arrays, *hoisted.values()])
        return created, lines, released

    def on_heap(self, array: Array) -> bool:
        cells = prod(x.value if isinstance(x, Literal) else float("inf") for x in array.shape)
        small = cells <= _STACK_CELLS or array.name in self.stacked
        return not small and array.contents is None

    def body(self, body: Body) -> list[str]:
        return list(chain.from_iterable(map(self.node, body)))

    def node(self, node: Node) -> list[str]:
        match node:
            case Statement():
                return self._statement(node)
            case Loop():
                return self.loop(node)
            case While():
                return _block(f"while ({self.text(node.condition)})", self.body(node.body))
        assert isinstance(node, If), "jumps become guards before anything is written"
        return self._branches(node)

    def declarations(self, arrays: Iterable[Array]) -> tuple[list[str], list[str]]:
        """The lines that create variables, and those that release them."""
        created, released = [], []
        scalars: dict[str, list[str]] = {}
        for array in arrays:
            name, element = self.names.arrays[array.name], c_type(array.dtype)
            if None in array.shape:
                raise UnsupportedError(f"C cannot declare {array.name}: its shape is not known")
            extents = [f"[{self.text(x)}]" for x in array.shape if x is not None]
            if array.contents is not None:
                created += self._table(array, f"static const {element} {name}{''.join(extents)}")
            elif not extents:
                scalars.setdefault(element, []).append(name)
            elif not self.on_heap(array):
                created.append(f"{element} {name}{''.join(extents)};")
            else:
                pointer = f"(*restrict {name})" if extents[1:] else f"*restrict {name}"
                lines = f"(sizeof({element}{''.join(extents)}) + {ALIGNMENT - 1}) / {ALIGNMENT}"
                operands = Code(str(ALIGNMENT)), Code(f"{lines} * {ALIGNMENT}")
                memory = self.library("stdlib.h", "aligned_alloc", *operands).text
                created.append(f"{element} {pointer}{''.join(extents[1:])} = {memory};")
                released.append(self.library("stdlib.h", "free", Code(name)).text + ";")
        for element, names in scalars.items():
            created += _wrapped(f"{element} {', '.join(names)};")
        return created, released

    def _table(self, array: Array, declarator: str) -> list[str]:
        cells = [self.literal(value, array.dtype).text for value in array.contents or ()]
        return _wrapped(f"{declarator} = {nested(cells, array, '{}')};")

    def loop(self, loop: Loop, first: Iterable[str] = (), own: Iterable[Array] = ()) -> list[str]:
        """An iteration has the variables `own` beside its private ones, and starts at `first`."""
        index = self.names.indices[loop.index]
        stride = self.text(stride_of(loop))
        sign = "+" if loop.step > 0 else "-"
        advance = f"{index}{sign}{sign}" if stride == "1" else f"{index} {sign}= {stride}"
        tests = [x for x in (loop.condition, loop.bound and self.continues(loop)) if x]
        test = self.text(Op("and", tuple(tests)) if tests[1:] else tests[0])
        head = f"for (long {index} = {self.text(loop.start)}; {test}; {advance})"
        if not loop.bound and Index(loop.index) not in walk(loop.body):
            head = f"while ({test})"
        private = [*(self.arrays[name] for name in loop.private), *own]
        if self.hoisted is not None:
            steady = [x for x in private if not any(isinstance(y, Index | Ref) for y in walk(x))]
            self.hoisted |= {array.name: array for array in steady if self.on_heap(array)}
        created, released = self.declarations(
            x for x in private if x.name not in (self.hoisted or ())
        )
        inner = [*created, *first, *self.body(loop.body), *released]
        alone = len(loop.body) == 1 and not created and not first
        return _block(head, inner, braces=not alone)

    def continues(self, loop: Loop) -> Op:
        """The loop's test, which includes its last value where that reads better."""
        index, stop = Index(loop.index), loop.bound or loop.stop
        match stop:
            case Op("+", (last, Literal(1, None))) if loop.step > 0:
                return op("<=", index, last)
            case Op("-", (last, Literal(1, None))) | Op("+", (last, Literal(-1, None))) if (
                loop.step < 0
            ):
                return op(">=", index, last)
            case Literal(int(value), None) if loop.step < 0:
                return op(">=", index, value + 1)
        return op("<" if loop.step > 0 else ">", index, stop)

    def _branches(self, node: If) -> list[str]:
        lines: list[str] = []
        opening = "if"
        while True:
            lines += [f"{opening} ({self.text(node.condition)}) {{"]
            lines += indented(self.body(node.body), INDENT)
            match node.orelse:
                case (If() as following,):
                    node, opening = following, "} else if"
                case ():
                    return [*lines, "}"]
                case _:
                    return [*lines, "} else {", *indented(self.body(node.orelse), INDENT), "}"]

    def _statement(self, statement: Statement) -> list[str]:
        targets, values = statement.targets, statement.values
        if not targets:
            return [f"{self.text(value)};" for value in values]
        if len(targets) == 1:
            return [self._assignment(targets[0], values[0])]
        if self._is_chain(statement):
            return [" = ".join(map(self.text, (*reversed(targets), values[0]))) + ";"]
        temporaries, steps = one_at_a_time(statement, self.arrays)
        for array in temporaries:
            self.arrays[array.name] = array
            self.names.arrays[array.name] = self.names.fresh(array.name)
        lines = self.declarations(temporaries)[0] + self.body(tuple(steps))
        return ["{", *indented(lines, INDENT), "}"]

    def _is_chain(self, statement: Statement) -> bool:
        """In `b = a = v`, C converts v to a's type on its way to b, and writes in any order."""
        targets = statement.targets
        backwards = replace(statement, targets=targets[::-1])
        if subscripts_see_writes(statement) or subscripts_see_writes(backwards):
            return False
        for (inner, value), (outer, following) in pairwise(assignments((statement,))):
            dtype = self._type(inner)
            unchanged = dtype in (self._type(outer), self._type(value))
            if isinstance(value, Literal) and isinstance(following, Literal):
                passes = unchanged and value.value == following.value
            else:
                passes = following == Cast(dtype, value) or (unchanged and following == value)
            if not passes:
                return False
        return True

    def _assignment(self, target: Ref, value: Expr) -> str:
        dtype = self.arrays[target.array].dtype
        if isinstance(value, Cast) and value.dtype == dtype:
            value = value.operand
        updates = _REAL_UPDATES if is_float(dtype) else _INTEGER_UPDATES
        if update := update_of(target, value, updates):
            real = is_float(self._type(update[1]))
            if not (real and update[0] in ("truncdiv", "rem")):
                return f"{self.text(target)} {updates[update[0]]}= {self.text(update[1])};"
        return f"{self.text(target)} = {self.text(value)};"


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(
        line, 96, subsequent_indent=2 * INDENT, break_long_words=False, break_on_hyphens=False
    )


def _block(head: str, lines: list[str], braces: bool = True) -> list[str]:
    inner = indented(lines, INDENT)
    return [f"{head} {{", *inner, "}"] if braces else [head, *inner]
