"""A kernel as a Python function with the same name and arguments.

Outer variables follow the arguments. Python cannot write a caller's scalar, so the outer
scalars that the kernel writes are returned, after the kernel's own results.
"""

from __future__ import annotations

import keyword
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Op, Parameter, Ref, show
from polyana.ir.nodes import (
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    While,
    nodes_under,
    step_of,
    with_results,
    written_arrays,
)
from polyana.ir.traversal import rewrite_refs, walk
from polyana.ir.uses import (
    arrays_in,
    is_internal,
    parameters_in,
    shared_locals,
    used_arrays,
    used_parameters,
    written_first,
)
from polyana.passes.array_types import known_dtype
from polyana.passes.folding import negation
from polyana.passes.inference import is_typed
from polyana.passes.loaded import unloaded
from polyana.passes.premises import guarded
from polyana.writers.forms import (
    Code,
    assumptions_comment,
    check_repetition,
    indented,
    nested,
    one_at_a_time,
    subscripts_see_writes,
    update_of,
)
from polyana.writers.names import Identifiers, Names, ascii_name
from polyana.writers.python.accumulators import type_formula
from polyana.writers.python.conversions import Conversions
from polyana.writers.python.expressions import OPERATORS, Expressions
from polyana.writers.python.type_checks import TypeCheck, of_reassociation

INDENT = "    "
_RESERVED = (*keyword.kwlist, "__debug__")
_MOST_NESTED = 20  # the limit of CPython's compiler


def _spell(text: str) -> str:
    stable = text.isidentifier() and unicodedata.normalize("NFKC", text) == text
    return text if stable else ascii_name(text)


def to_python(program: Program, checks: Iterable[TypeCheck] = ()) -> str:
    """The text of a module that defines the kernel as its one function, which makes `checks`."""
    checks = [*checks, *(() if is_typed(program) else of_reassociation(program))]
    program = guarded(unloaded(program))
    check_repetition(program, ("truncdiv", "rem", "round"))
    if _nesting(program.body) > _MOST_NESTED:
        raise UnsupportedError(f"Python cannot nest more than {_MOST_NESTED} loops")
    return _Writer(_with_cells(program)).module(checks)


def _with_cells(program: Program) -> Program:
    """A scalar that stands for a cell converts what it is given, as only an array can."""
    cells = {a.name for a in program.arrays if a.like and not (a.shape or a.dtype)}
    if not cells:
        return program
    arrays = [replace(a, shape=(Literal(1),)) if a.name in cells else a for a in program.arrays]
    return rewrite_refs(
        replace(program, arrays=tuple(arrays)),
        lambda ref: Ref(ref.array, (Literal(0),)) if ref.array in cells else ref,
    )


def _nesting(body: Body) -> int:
    depths = [isinstance(node, Loop) + _nesting(nodes_under(node)) for node in body]
    return max(depths, default=0)


class _Writer(Expressions):
    def __init__(self, program: Program) -> None:
        identifiers = Identifiers(_RESERVED, _spell)
        names = Names(program, identifiers)
        self.program, self.name = program, Identifiers(_RESERVED, _spell).fresh(program.name)
        # A bound parameter is still an argument.
        unused = [n for n in program.arguments if n not in names.parameters | names.arrays]
        self.unused = {name: names.fresh(name) for name in unused}
        identifiers.taken.add(self.name)
        super().__init__({array.name: array for array in program.arrays}, names, identifiers.taken)
        scalars = [a.name for a in program.arrays if not a.shape and not is_internal(a)]
        whole = with_results(program)
        self.inputs = {name for name in scalars if not written_first(name, whole)}
        from_c = bool(program.source and program.source.language == "c")
        self.conversions = (
            Conversions(self.arrays, self.inputs, from_c) if is_typed(program) else None
        )

    def value(self, expr: Expr) -> Expr:
        return self.conversions.explicit(expr) if self.conversions else expr

    def position(self, expr: Expr) -> Code:
        return self.code(self.conversions.position(expr) if self.conversions else expr)

    def module(self, checks: Iterable[TypeCheck]) -> str:
        program = self.program
        written, used = written_arrays(program.body), used_arrays(program)
        outer = [a for a in program.arrays if a.name in used and not is_internal(a)]
        outer = [array for array in outer if array.name not in program.arguments]
        changed = [a for a in outer if not a.shape and a.name in written]
        results = [*program.returns]
        results += [Ref(a.name) for a in changed if Ref(a.name) not in program.returns]
        arguments, measured = self._arguments(outer)
        lines = [*measured, *self._checks(), *dict.fromkeys(self._assertions(checks))]
        lines += self._declarations(shared_locals(program))
        lines += self._lines(program.body)
        if results:
            lines.append("return " + ", ".join(self.code(self.value(x)).text for x in results))
        function = assumptions_comment(program, "#")
        function += [f"def {self.name}({', '.join(arguments)}):", *_suite(lines)]
        imports = self.imports()
        return "\n".join([*imports, "", "", *function] if imports else function) + "\n"

    def _arguments(self, outer: list[Array]) -> tuple[list[str], list[str]]:
        """The signature, and the lines that read the other parameters off shapes."""
        program, names = self.program, self.names
        known = self.unused | names.arrays | names.parameters
        arguments, measured = [known[name] for name in program.arguments], []
        shapes = [x for a in program.arrays if is_internal(a) for x in a.shape if x is not None]
        needed = used_parameters(program) | parameters_in(*shapes)
        extents = {
            extent: f"{names.arrays[array.name]}.shape[{axis}]"
            for array in reversed(program.arrays)
            if array.name in program.arguments
            for axis, extent in reversed(list(enumerate(array.shape)))
        }
        for name in program.parameters:
            if name in needed and name not in program.arguments:
                if Parameter(name) in extents:
                    measured.append(f"{names.parameters[name]} = {extents[Parameter(name)]}")
                else:
                    arguments.append(names.parameters[name])
        scratch = [a for a in outer if not a.shape and a.name not in self.inputs]
        arguments += [names.arrays[array.name] for array in outer if array not in scratch]
        defaults = {known[name]: self.literal(value).text for name, value in program.defaults}
        defaults |= {names.arrays[array.name]: "0" for array in scratch}
        return _signature(
            [*arguments, *(names.arrays[x.name] for x in scratch)], defaults
        ), measured

    def _declarations(self, arrays: Iterable[Array]) -> list[str]:
        lines = []
        for array in arrays:
            name = self.names.arrays[array.name]
            if None in array.shape:
                raise UnsupportedError(f"Python cannot create {array.name}: its shape is not known")
            if array.shape:
                lines.append(f"{name} = {self._new_array(array)}")
            elif array.contents is not None:
                lines.append(f"{name} = {self.literal(array.contents[0], array.dtype).text}")
        return lines

    def _new_array(self, array: Array) -> str:
        dtype = f", {self.member('numpy', array.dtype)}" if array.dtype else ""
        if isinstance(array.like, str) and not dtype:
            dtype = f", {self.names.arrays[array.like]}.dtype"
        elif isinstance(array.like, Expr) and not dtype:
            dtype = f", {self._of_type(array.like)}.dtype"
        elif not dtype and array.contents is None:
            formula = type_formula(array.name, self.program)
            if formula and (known := known_dtype(formula)):
                dtype = f", {self.member('numpy', 'bool_' if known == 'bool' else known)}"
            else:
                dtype = f", {self._of_type(formula)}.dtype" if formula else ', "object"'
        extents = [self.position(x).text for x in array.shape if x is not None]
        if array.contents is not None:
            cells = [self.literal(value).text for value in array.contents]
            return f"{self.member('numpy', 'array')}({nested(cells, array, '[]')}{dtype})"
        shape = f"({', '.join(extents)})" if extents[1:] else extents[0]
        return f"{self.member('numpy', 'empty')}({shape}{dtype})"

    def _of_type(self, formula: Expr, outermost: bool = True) -> str:
        """A small array whose type is that of a formula, in a form that Numba compiles."""
        match formula:
            case Ref(name) if name not in self.arrays:  # it has become a parameter
                text = "1"
            case Ref(name) if self.arrays[name].shape:
                return f"{self.member('numpy', 'ones')}(1, {self.names.arrays[name]}.dtype)"
            case Op("+", parts):
                text = f"({' + '.join(self._of_type(x, False) for x in parts)})"
            case Op(name, (part,)):
                return f"{self.member('numpy', name)}({self._of_type(part)})"
            case _:
                text = self.code(formula).text
        is_array = any(self.arrays[x].shape for x in arrays_in(formula) if x in self.arrays)
        return text if is_array or not outermost else f"{self.member('numpy', 'full')}(1, {text})"

    def _checks(self) -> list[str]:
        """The lines that refuse sizes which do not fit together."""
        lines = []
        for condition in self.program.requirements:
            message = f"{self.program.name} assumes {show(condition)}"
            refusal = f"raise {self.builtin('ValueError', Code(repr(message))).text}"
            lines += [f"if {self.test(negation(condition)).text}:", *_suite([refusal])]
        return lines

    def _assertions(self, checks: Iterable[TypeCheck]) -> Iterator[str]:
        for formulas, test, holds, message in checks:
            dtypes = list(map(known_dtype, formulas))
            if None in dtypes:
                yield f"assert {test.format(*map(self._of_type, formulas))}, {message!r}"
            elif not holds(*(np.dtype(x) for x in dtypes)):
                raise UnsupportedError(message)

    def _lines(self, body: Body) -> list[str]:
        return list(chain.from_iterable(map(self._node, body)))

    def _node(self, node: Node) -> list[str]:
        if isinstance(node, Statement):
            return self._statement(node)
        if isinstance(node, Loop):
            return self._loop(node)
        assert isinstance(node, If | While), "jumps become guards before anything is written"
        test = self.test(self.value(node.condition)).text
        if isinstance(node, While):
            return [f"while {test}:", *_suite(self._lines(node.body))]
        lines = [f"if {test}:", *_suite(self._lines(node.body))]
        otherwise = self._lines(node.orelse)
        if len(node.orelse) == 1 and type(node.orelse[0]) is If:
            return [*lines, f"el{otherwise[0]}", *otherwise[1:]]
        return [*lines, "else:", *_suite(otherwise)] if otherwise else lines

    def _loop(self, loop: Loop) -> list[str]:
        index, start = self.names.indices[loop.index], self.position(loop.start)
        step = self.position(step_of(loop)) if loop.scale else self.literal(loop.step)
        lines = self._declarations(self.arrays[name] for name in loop.private)
        lines += self._lines(loop.body)
        test = loop.condition and self.test(self.value(loop.condition)).text
        if loop.bound is None:
            if Index(loop.index) not in walk(loop.body):
                return [f"while {test}:", *_suite(lines)]
            lines.append(f"{index} += {step.text}")
            return [f"{index} = {start.text}", f"while {test}:", *_suite(lines)]
        if loop.condition:
            ends = self.test(self.value(negation(loop.condition))).text
            lines = [f"if {ends}:", *_suite(["break"]), *lines]
        bounds = [start, self.position(loop.bound), step]
        if step.text == "1":
            bounds = bounds[start.text == "0" : 2]
        head = f"for {index} in {self.builtin('range', *bounds).text}:"
        return [
            head + ("  # parallel" if loop.parallel else "  # vectorized" if loop.vector else ""),
            *_suite(lines),
        ]

    def _statement(self, statement: Statement) -> list[str]:
        targets, values = statement.targets, statement.values
        if not targets:
            return [self.code(self.value(x)).text for x in values]
        if self.conversions:
            shared = values * len(targets) if len(values) == 1 else values
            stored = tuple(map(self.conversions.stored, targets, shared))
            values = stored[:1] if len(values) == 1 and len(set(stored)) == 1 else stored
            targets = tuple(map(self.conversions.cell, targets))
        if subscripts_see_writes(statement):
            temporaries, steps = one_at_a_time(statement, self.arrays)
            for array in temporaries:
                self.arrays[array.name] = array
                self.names.arrays[array.name] = self.names.fresh(array.name)
            return self._lines(tuple(steps))
        left = [self.code(target).text for target in targets]
        if len(targets) == 1 and (update := update_of(targets[0], values[0], OPERATORS)):
            return [f"{left[0]} {OPERATORS[update[0]][0]}= {self.code(update[1]).text}"]
        joint = " = " if len(values) == 1 else ", "
        return [f"{joint.join(left)} = {', '.join(self.code(x).text for x in values)}"]


def _signature(arguments: list[str], defaults: dict[str, str]) -> list[str]:
    """An argument that is required after an optional one can only go by keyword."""
    parts = [f"{name}={defaults[name]}" if name in defaults else name for name in arguments]
    for position, (before, name) in enumerate(pairwise(arguments), 1):
        if before in defaults and name not in defaults:
            return [*parts[:position], "*", *parts[position:]]
    return parts


def _suite(lines: list[str]) -> list[str]:
    return indented(lines or ["pass"], INDENT)
