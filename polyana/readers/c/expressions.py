"""Translates C expressions, and keeps the list of the variables that a kernel uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod

from pycparser import c_ast

from polyana.budget import check_limit
from polyana.errors import SourceError
from polyana.ir.expressions import Cast, Expr, Index, Literal, Opaque, Ref
from polyana.ir.types import is_float
from polyana.passes.folding import constant, folded, has_call, integer_range
from polyana.readers.c import library, values
from polyana.readers.c.calls import translate_call
from polyana.readers.c.pointers import NO_POINTERS, resolve_pointer
from polyana.readers.c.regions import STEPS, Scop
from polyana.readers.c.syntax import Syntax, Unit, spelled
from polyana.readers.c.values import Value
from polyana.readers.c.variables import CType, Enumerator, Names, Variable

_ON_INTEGERS_ONLY = ("%", "&", "|", "^", "<<", ">>", "~")


class Expressions:
    """`used` gives the IR's name for each variable met, and `variables` is its inverse."""

    def __init__(self, unit: Unit, region: Scop) -> None:
        self.unit, self.region = unit, region
        self.names = region.names.inner()
        self.used: dict[Variable, str] = {}
        self.variables: dict[str, Variable] = {}
        self._suffixes: Counter[str] = Counter()
        self._arrays: dict[Variable, Variable] = {}
        self._enumerators: dict[Enumerator, int] = {}
        self._constants: dict[Variable, Value | None] = {}
        self.inlining: list[str] = []
        self._expanded = 0

    @contextmanager
    def seeing(self, names: Names) -> Iterator[None]:
        outer, self.names = self.names, names
        try:
            yield
        finally:
            self.names = outer

    def name_of(self, variable: Variable) -> str:
        """Variables from outside the kernel keep their names; its own ones give way."""
        stem = variable.name
        suffix = 0 if self.region.names.find(stem) is variable else self._suffixes[stem]
        while variable not in self.used:
            name, suffix = f"{stem}_{suffix}" if suffix else stem, suffix + 1
            if spelled(name) not in self.variables and self.region.names.find(name) in (
                None,
                variable,
            ):
                self.used[variable] = name = spelled(name)
                self.variables[name], self._suffixes[stem] = variable, suffix
        return self.used[variable]

    def reaches_globals(self, call: Opaque) -> bool:
        is_own = call.name in self.region.function.neighbours
        return is_own or call.name not in library.SELF_CONTAINED

    def charge(self, size: int, node: Syntax) -> None:
        """Calls expand as macros do, and are held to the same limit."""
        self._expanded += size
        location = self.unit.location(node)
        check_limit("macro_tokens", self._expanded, "the expansion of calls", location)

    def dtype_of(self, ctype: CType, node: Syntax, what: str) -> str:
        if ctype.dtype is None:
            hint = "use integers, float or double, and arrays of them"
            raise self.unit.error(f"{what} has a {ctype.spelling} type", node, hint)
        return ctype.dtype

    def value(self, node: Syntax) -> Value:
        match node:
            case c_ast.Constant():
                try:
                    return values.literal(node.type, node.value)
                except (ValueError, OverflowError):
                    hint = "use an integer, float or double constant"
                    raise self.unit.error(f"the constant {node.value}", node, hint) from None
            case c_ast.ID():
                return self._named(node)
            case c_ast.ArrayRef() | c_ast.UnaryOp(op="*"):
                return Value(*self.cell(node))
            case c_ast.BinaryOp():
                return self.binary(node.op, self.value(node.left), self.value(node.right), node)
            case c_ast.UnaryOp(op="+" | "-" | "!"):
                return values.unary(node.op, self.value(node.expr))
            case c_ast.UnaryOp(op="~"):
                return values.unary("~", self.integer(node.expr, "the operand of ~"))
            case c_ast.UnaryOp(op="sizeof"):
                return values.number(self._size(node.expr), "uint64")
            case c_ast.TernaryOp():
                test, then = self.value(node.cond), self.value(node.iftrue)
                return values.conditional(test, then, self.value(node.iffalse))
            case c_ast.Cast() if not (ctype := self.names.type_of(node.to_type)).extents:
                value, dtype = self.value(node.expr), self.dtype_of(ctype, node, "a cast")
                if has_call(value.expr):  # whose type may only be a guess
                    return Value(Cast(dtype, value.expr), dtype)
                return values.convert(value, dtype)
            case c_ast.FuncCall():
                return translate_call(self, node)
        raise self._refusal(node)

    def binary(self, sign: str, left: Value, right: Value, node: Syntax) -> Value:
        if sign in _ON_INTEGERS_ONLY and (is_float(left.dtype) or is_float(right.dtype)):
            raise self.unit.error(f"{sign} on a floating-point value", node, "cast it to int")
        result = values.binary(sign, left, right)
        if sign in ("/", "%") and not is_float(result.dtype) and constant(right.expr) == 0:
            raise self.unit.error("an integer division by zero", node)
        return result

    def integer(self, node: Syntax, what: str) -> Value:
        value = self.value(node)
        if is_float(value.dtype):
            raise self.unit.error(f"{what} is not an integer", node, "cast it to int")
        return value

    def variable(self, node: Syntax) -> Variable:
        if not isinstance(node, c_ast.ID):
            raise self._refusal(node)
        meaning = self.names.find(node.name)
        if meaning is None:
            hint = self.unit.header_hint(f"declare it, or define it with -D {node.name}=...")
            raise self.unit.error(f"'{node.name}' is not declared", node, hint)
        if not isinstance(meaning, Variable):
            raise self.unit.error(f"'{node.name}' is not a variable", node)
        return meaning

    def place(self, node: Syntax) -> tuple[Variable, tuple[Expr, ...], Expr | None]:
        """A variable or a part of one: its array, subscripts, and an offset on the next one."""
        match node:
            case c_ast.ArrayRef():
                array, subscripts, offset = self.place(node.name)
                subscript = self.integer(node.subscript, "a subscript").expr
                subscript = subscript if offset is None else folded("+", offset, subscript)
            case c_ast.UnaryOp(op="*"):
                array, subscripts, offset = self.place(node.expr)
                subscript = offset or Literal(0)
            case _:
                variable = self.variable(node)
                self.dtype_of(variable.ctype, node, f"'{variable.name}'")
                if not variable.view and variable not in self._arrays:
                    self._arrays[variable] = resolve_pointer(self, variable, node)
                return variable.view or (self._arrays[variable], (), None)
        if len(subscripts) == array.rank:
            raise self.unit.error(f"'{array.name}' has too many subscripts", node)
        return array, (*subscripts, subscript), None

    def cell(self, node: Syntax) -> tuple[Ref, str]:
        array, subscripts, _ = self.place(node)
        if len(subscripts) < array.rank:
            raise self.unit.error(f"pointer arithmetic on '{array.name}'", node, NO_POINTERS)
        return Ref(self.name_of(array), subscripts), str(array.ctype.dtype)

    def constant_value(self, variable: Variable) -> Value | None:
        """The value of an integer scalar that starts as a constant and cannot change."""
        if variable not in self._constants:
            self._constants[variable] = None
            ctype, start = variable.ctype, variable.declaration.init
            own = variable.origin == "kernel" and not self.region.function.changes[variable.name]
            fixed = (ctype.is_const or own) and not variable.rank
            if fixed and start is not None and ctype.dtype and not is_float(ctype.dtype):
                found = self.attempt(start, variable.names)
                if found and constant(found.expr) is not None:
                    self._constants[variable] = values.convert(found, ctype.dtype)
        return self._constants[variable]

    def attempt(self, node: Syntax, names: Names) -> Value | None:
        """The value of an expression from outside the kernel, if it has one that polyana reads."""
        self.unit.check_nesting(node)
        with self.seeing(names), suppress(SourceError):
            return self.value(node)
        return None

    def _named(self, node: Syntax) -> Value:
        match self.names.find(node.name):
            case None if node.name in library.CONSTANTS:
                return values.number(*library.CONSTANTS[node.name])
            case Value() as argument:
                return argument
            case Enumerator() as enumerator:
                return values.number(self._enumerated(enumerator, node), "int32")
            case Variable(index=str(index), ctype=CType(dtype=str(dtype))):
                return Value(Index(index), dtype)
            case Variable() as variable if known := self.constant_value(variable):
                return known
        return Value(*self.cell(node))

    def _enumerated(self, enumerator: Enumerator, node: Syntax) -> int:
        if enumerator.base is None:
            return enumerator.offset
        if enumerator not in self._enumerators:
            value = self.attempt(enumerator.base, enumerator.names)
            if value is None or (start := constant(value.expr)) is None:
                raise self.unit.error(f"the value of '{node.name}' is not a constant", node)
            self._enumerators[enumerator] = start + enumerator.offset
        return self._enumerators[enumerator]

    def _size(self, node: Syntax) -> int:
        if isinstance(node, c_ast.Typename):
            ctype = self.names.type_of(node)
            extents, exact = ctype.extents, not ctype.is_pointer
        elif isinstance(node, c_ast.ID | c_ast.ArrayRef):
            base = node
            while isinstance(base, c_ast.ArrayRef):
                base = base.name
            array, subscripts, _ = self.place(node)
            ctype, extents = array.ctype, array.ctype.extents[len(subscripts) :]
            decayed = array.origin == "argument" or array is not self.variable(base)
            exact = not (decayed and extents and node is base)
        else:
            raise self.unit.error("sizeof of an expression", node, "write sizeof(type)")
        found = [extent and self.attempt(extent, names) for extent, names in extents]
        sizes = [constant(value.expr) if value else None for value in found]
        if not exact or None in sizes:
            raise self.unit.error("sizeof of a pointer or a variable-length array", node)
        dtype = self.dtype_of(ctype, node, "the operand of sizeof")
        bits = int(dtype[-2:]) if is_float(dtype) else integer_range(dtype)[1].bit_length()
        return prod(size or 0 for size in sizes) * -(-bits // 8)

    def _refusal(self, node: Syntax) -> SourceError:
        match node:
            case c_ast.Assignment() | c_ast.UnaryOp() if node.op in STEPS or "=" in node.op:
                problem = f"{node.op.removeprefix('p')} inside an expression"
                hint = "make it a statement of its own"
            case c_ast.BinaryOp() | c_ast.UnaryOp() | c_ast.Cast() | c_ast.TernaryOp():
                problem, hint = "pointer arithmetic", NO_POINTERS
            case c_ast.StructRef():
                problem, hint = f"the struct member '{node.field.name}'", "use a plain array"
            case c_ast.ExprList():
                problem, hint = "a comma inside an expression", "write A[i][j], or two statements"
            case _:
                problem, hint = "this kind of expression", "use numbers, variables and operators"
        return self.unit.error(problem, node, hint)
