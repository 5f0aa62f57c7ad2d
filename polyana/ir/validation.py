"""Checks a program that a user has built or rewritten. An error names the node at fault."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from math import prod
from typing import Any, NoReturn, cast

from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError
from polyana.ir.expressions import (
    ARITHMETIC,
    BINARY_MATH,
    BITWISE,
    COMPARISONS,
    LOGIC,
    OF_NUMPY,
    UNARY_MATH,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    Span,
    as_expression,
    subexpressions,
)
from polyana.ir.nodes import Array, Body, If, Loop, Parallel, Program, Statement, nodes_in
from polyana.ir.traversal import rewrite
from polyana.ir.types import DTYPES, is_float, type_of

_ANY_NUMBER = None
_OPERANDS: dict[str, int | None] = {
    **dict.fromkeys(ARITHMETIC | BINARY_MATH | BITWISE | COMPARISONS | LOGIC, 2),
    **dict.fromkeys([*UNARY_MATH, "neg", "abs", "not", "~"], 1),
    **dict.fromkeys(["min", "max", "and", "or"], _ANY_NUMBER),
    "select": 3,
    **OF_NUMPY,
}


class InvalidProgramError(InvalidArgumentError):
    """A program that breaks a rule of the IR. `node` is the part at fault."""

    def __init__(self, node: object, problem: str) -> None:
        self.node = node
        super().__init__(f"{_described(node)}: {problem}")


def _described(node: object) -> str:
    kind = "condition" if isinstance(node, If) else type(node).__name__.lower()
    name = getattr(node, "name", "") if isinstance(node, Statement | Loop) else ""
    line = getattr(getattr(node, "location", None), "line", 0)
    if isinstance(node, Program):  # whose parts may be past printing
        return f"the program {node.name}"
    text = repr(node).partition("\n")[0].removeprefix(f"{name}: ").removesuffix(":")[:200]
    return " ".join(
        filter(None, ["the", kind, str(name), f"`{text}`", f"on line {line}" * bool(line)])
    )


def canonical(program: Program) -> Program:
    """The program with tuples for lists and literals for numbers, if it is valid."""
    if not isinstance(program, Program):
        raise InvalidArgumentError(f"expected an ir.Program, not {type(program).__name__}")
    try:
        program = cast(Program, rewrite(_with_tuples(program), as_expression))
        for version in filter(None, (program, program.fallback)):
            _Validator(version).check()
    except RecursionError:
        raise InvalidArgumentError(f"the program {program.name} is nested too deeply") from None
    return program


def _with_tuples(x: Any) -> Any:
    """Lists become tuples, and the fields that hold several things are checked to do so."""
    if type(x) in (list, tuple):
        return tuple(map(_with_tuples, x))
    if not (is_dataclass(x) and isinstance(x, Program | Array | Statement | Loop | If | Expr)):
        return x
    values = {field.name: _with_tuples(getattr(x, field.name)) for field in fields(x)}
    for name, kind in _SEQUENCES.items():
        items = values.get(name, ())
        if not isinstance(items, tuple):
            raise InvalidProgramError(x, f"its {name} must be a tuple, not {items!r}")
        for item in (item for item in items if not isinstance(item, kind)):
            raise InvalidProgramError(x, f"{item!r} cannot stand in its {name}")
    if isinstance(x, Loop):
        values |= _step_fields(as_expression(x.step))
    return replace(x, **values)


def _step_fields(step: Any) -> dict[str, Any]:
    """A step that is not a number is held as a direction and a scale."""
    match step:
        case Literal(value) | Op("neg", (Literal(value),)):
            return {"step": value if isinstance(step, Literal) else -value}
        case Op("neg", (scale,)):
            return {"step": -1, "scale": scale}
    return {"step": 1, "scale": step}


_SEQUENCES: dict[str, Any] = {
    **dict.fromkeys(["body", "orelse"], Statement | Loop | If),
    **dict.fromkeys(["targets", "reads", "writes"], Ref),
    **dict.fromkeys(["values", "operands", "subscripts", "assumptions", "returns"], object),
    **dict.fromkeys(["parameters", "arguments", "private"], str),
    "arrays": Array,
    "shape": object,
}


class _Validator:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.arrays = {array.name: array for array in program.arrays}
        self.loops: list[Loop] = []
        self.owners: dict[str, Loop] = {}
        self.node: object = program

    def fail(self, problem: str) -> NoReturn:
        raise InvalidProgramError(self.node, problem)

    def check(self) -> None:
        program = self.program
        names = [
            *(x for x in program.parameters if x not in program.loaded),
            *(array.name for array in program.arrays),
        ]
        self.named("name", [program.name])
        self.named("parameter or array", names)
        self.named("argument", program.arguments)
        for name in set(program.arguments) - {*names, *dict(program.bound)}:
            self.fail(f"its argument {name} is neither a parameter nor an array")
        self.names_and_owners()
        for array in program.arrays:
            self.array(array)
        self.body(program.body)
        self.node = program
        for condition in program.assumptions:
            self.expr(condition)
            if any(isinstance(part, Ref) for part in subexpressions(condition)):
                self.fail(f"the assumption {condition} may use only parameters")
        for value in program.returns:
            whole = isinstance(value, Ref) and not value.subscripts
            self.expr(value, whole=whole)

    def named(self, what: str, names: Iterable[object]) -> None:
        for name, times in Counter(names).items():
            if not isinstance(name, str) or not name:
                self.fail(f"{name!r} is not a name")
            if times > 1:
                self.fail(f"the {what} {name} is declared twice")

    def names_and_owners(self) -> None:
        seen = set()
        for node in nodes_in(self.program.body):
            self.node = node
            if isinstance(node, Statement | Loop) and node.name != "":
                self.named("name", [node.name])
                if (key := (type(node), node.name)) in seen:
                    self.fail(f'the name {node.name} is a duplicate; name="" gets a fresh one')
                seen.add(key)
            for name in node.private if isinstance(node, Loop) else ():
                if name not in self.arrays or self.arrays[name].storage != "local":
                    self.fail(f"its private variable {name} is not a local array")
                if name in self.owners:
                    self.fail(f"{name} is private to another loop too")
                self.owners[name] = node  # type: ignore[assignment]

    def array(self, array: Array) -> None:
        self.node = array
        self.dtype(array.dtype)
        if array.storage not in ("argument", "outer", "local"):
            self.fail(f'its storage must be "argument", "outer" or "local", not {array.storage!r}')
        for extent in array.shape:
            if extent is not None and array.name not in self.owners:
                self.integer(extent, "extent")
            if isinstance(extent, Literal) and extent.value < 0:
                self.fail(f"its extent {extent} is negative")
        if array.contents is not None:
            extents = [x.value if isinstance(x, Literal) else -1 for x in array.shape]
            if -1 in extents or prod(extents) != len(array.contents):
                self.fail(f"its {len(array.contents)} values do not fill its shape")

    def dtype(self, dtype: object) -> None:
        if dtype is not None and dtype not in DTYPES:
            self.fail(f"no type is named {dtype!r}; choose from {', '.join(DTYPES)}")

    def body(self, body: Body) -> None:
        for node in body:
            self.node = node
            if isinstance(node, Statement):
                self.statement(node)
            elif isinstance(node, Loop):
                self.loop(node)
            elif isinstance(node, If):
                self.expr(node.condition)
                self.body(node.body + node.orelse)

    def statement(self, statement: Statement) -> None:
        if len(statement.values) not in (1, len(statement.targets) or 1):
            self.fail("it needs one value, or one for each target")
        for part in statement.targets + statement.values:
            self.expr(part)
        for target in statement.targets:
            if self.arrays[target.array].contents is not None:
                self.fail(f"it writes the constant {target.array}")

    def loop(self, loop: Loop) -> None:
        self.named("index", [loop.index])
        if any(outer.index == loop.index for outer in self.loops):
            self.fail(f"the index {loop.index} is a duplicate of that of a loop around it")
        if loop.index in self.program.parameters:
            self.fail(f"the index {loop.index} is a duplicate of a parameter's name")
        if type(loop.step) is not int or not loop.step:
            self.fail(f"its step must be an integer other than 0, not {loop.step!r}")
        self.integer(loop.start, "start")
        for role, part in (("stop", loop.bound), ("step", loop.scale), ("test", loop.condition)):
            if part is not None:
                self.integer(part, role)
        if loop.stop is None:
            self.fail("it has no stop")
        if not isinstance(loop.parallel, Parallel | None):
            self.fail("its parallel mark must be None; the step parallelize proves and sets one")
        self.loops.append(loop)
        check_limit("loop_depth", len(self.loops), "the depth of this loop", loop.location)
        for extent in (x for name in loop.private for x in self.arrays[name].shape if x):
            self.integer(extent, "extent")
        self.body(loop.body)
        self.loops.pop()

    def integer(self, expr: Expr, role: str) -> None:
        self.expr(expr)
        if is_float(type_of(expr, self.arrays)):
            self.fail(f"the {role} {expr} is not an integer")

    def expr(self, expr: object, *, whole: bool = False) -> None:
        match expr:
            case Literal(value, dtype):
                self.dtype(dtype)
                if not isinstance(value, int | float):
                    self.fail(f"the literal {value!r} is not a number of Python's")
            case Index(name) if all(loop.index != name for loop in self.loops):
                self.fail(f"the index {name} belongs to no loop around it")
            case Parameter(name) if name not in self.program.parameters:
                self.fail(f"the parameter {name} is not declared")
            case Ref():
                self.ref(expr, whole=whole)
            case Op():
                self.operation(expr)
            case Cast(dtype, operand):
                self.dtype(dtype or "")
                self.expr(operand)
            case Opaque():
                for operand in expr.operands:
                    self.expr(operand)
                for ref in expr.reads + expr.writes:
                    self.ref(ref, spans=True)
            case Index() | Parameter():
                pass
            case _:
                self.fail(f"{expr!r} is not a value of the IR")

    def ref(self, ref: Ref, *, whole: bool = False, spans: bool = False) -> None:
        if ref.array not in self.arrays:
            self.fail(f"the array {ref.array} is not declared")
        rank, given = len(self.arrays[ref.array].shape), len(ref.subscripts)
        if given != rank and not whole:
            self.fail(f"{ref.array} has rank {rank}, but {ref} has {given} subscripts")
        owner = self.owners.get(ref.array)
        if owner and not any(loop is owner for loop in self.loops):
            self.fail(f"{ref.array} is private to the loop {owner.index}, and is used outside it")
        for subscript in ref.subscripts:
            is_span = spans and isinstance(subscript, Span)
            parts = (subscript.start, subscript.length) if is_span else (subscript,)  # type: ignore[union-attr]
            for part in parts:
                if part is not None or not is_span:
                    self.integer(part, "subscript")  # type: ignore[arg-type]

    def operation(self, expr: Op) -> None:
        if expr.name not in _OPERANDS:
            self.fail(
                f"no operation is named {expr.name!r}; choose from {' '.join(sorted(_OPERANDS))}"
            )
        wanted, given = _OPERANDS[expr.name], len(expr.operands)
        if given != wanted if wanted else given < 2:
            self.fail(f"{expr.name} takes {wanted or 'at least 2'} operands, not {given}")
        for operand in expr.operands:
            self.expr(operand)
        if expr.name in BITWISE and any(is_float(type_of(x, self.arrays)) for x in expr.operands):
            self.fail(f"{expr.name} takes integers, and {expr} gives it a float")
