"""Expressions as operations, each of which computes in the type that C would."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from polyana.affine.expr import Constant
from polyana.errors import UnsupportedError
from polyana.ir.expressions import (
    COMPARISONS,
    DIVISIONS,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    subexpressions,
)
from polyana.ir.mlir_source import MlirSource
from polyana.ir.nodes import Program
from polyana.ir.types import is_float, promote, type_of
from polyana.writers.forms import is_index_arithmetic, may_be_negative_data
from polyana.writers.mlir.maps import Maps
from polyana.writers.mlir.operations import comparison, operation
from polyana.writers.mlir.output import INDEX, Output, Value, memref_type, not_modelled, spell
from polyana.writers.names import Identifiers, Names

_TRUE, _FALSE = Literal(1, "bool"), Literal(0, "bool")


class Expressions:
    counts_from_the_end = False
    """Whether a negative subscript had that meaning in the source, as it has in Python."""

    def __init__(self, program: Program) -> None:
        identifiers = Identifiers(spell=spell)
        self.names, self.out = Names(program, identifiers), Output(identifiers)
        self.arrays = {array.name: array for array in program.arrays}
        parameters = {name: "%" + self.names.parameters[name] for name in program.parameters}
        self.maps = Maps(parameters)
        self.known: dict[Expr, Value] = {
            Parameter(k): Value(v, INDEX) for k, v in parameters.items()
        }
        """Parameters, indices, and the scalars that need no memory."""
        self.origin = program.source if isinstance(program.source, MlirSource) else None
        self.declared = {
            name: declared
            for name, declared in (self.origin.arguments if self.origin else ())
            if declared and (name not in self.arrays or declared.fits(self.arrays[name]))
        }

    def dtype(self, expr: Expr) -> str:
        return str(type_of(expr, self.arrays))

    def stored(self, name: str) -> str:
        """The type of a variable's cells."""
        return self.declared[name].dtype if name in self.declared else self.dtype(Ref(name))

    def memref(self, name: str) -> str:
        declared = self.declared.get(name)
        return declared.memref if declared and declared.memref else memref_type(self.arrays[name])

    def place(self, ref: Ref) -> tuple[str, str]:
        """The dialect that can access a cell, and the text of the cell with its type."""
        forms = [form for form in map(self.maps.form, ref.subscripts) if form is not None]
        if len(forms) == len(ref.subscripts):
            dialect, subscripts = "affine", self.maps.inline(forms)
        else:
            values = [self._subscript(ref, axis).name for axis in range(len(ref.subscripts))]
            dialect, subscripts = "memref", ", ".join(values)
        type = self.memref(ref.array)
        return dialect, f"%{self.names.arrays[ref.array]}[{subscripts}] : {type}"

    def _subscript(self, ref: Ref, axis: int) -> Value:
        out, expr = self.out, ref.subscripts[axis]
        value = self.value(expr, INDEX)
        if not (self.counts_from_the_end and may_be_negative_data(expr, self.arrays)):
            return value
        operands = f"%{self.names.arrays[ref.array]}, {out.constant(axis, INDEX).name}"
        extent = out.emit(INDEX, f"memref.dim {operands} : {self.memref(ref.array)}")
        negative = comparison(out, "<", value, out.constant(0, INDEX))
        return out.apply("arith.select", negative, operation(out, "+", value, extent), value)

    def value(self, expr: Expr, dtype: str | None = None) -> Value:
        """Compute `expr`, and convert it to `dtype` if one is given."""
        match expr:
            case Literal():
                result = self._literal(expr, dtype)
            case Index() | Parameter() | Ref(_, ()) if expr in self.known:
                result = self.known[expr]
            case Ref():
                dialect, cell = self.place(expr)
                result = self.out.emit(self.stored(expr.array), f"{dialect}.load {cell}")
            case Cast(target, operand):
                direct = (target, dtype) == ("int64", INDEX)
                result = self.value(operand, INDEX if direct else target)
            case Opaque(name):
                raise not_modelled(name)
            case Op():
                result = self._affine(expr) or self._operation(expr, dtype)
            case _:  # the index of a downward loop, which counts upward in its negation
                assert isinstance(expr, Index)
                counter = Value("%" + self.names.indices[expr.name], INDEX)
                result = self._affine(expr) or operation(self.out, "neg", counter)
        return self.out.convert(result, dtype) if dtype else result

    def _literal(self, literal: Literal, dtype: str | None) -> Value:
        """An integer or a double is converted here, so that it needs no operation."""
        number = literal.value
        if isinstance(number, float):
            own = self.dtype(literal)
            return self.out.constant(
                number, dtype if dtype and own == "float64" and is_float(dtype) else own
            )
        if not is_float(dtype) and not -(2**63) <= number < 2**64:
            raise UnsupportedError(f"MLIR's integers have 64 bits, too few for {number}")
        return self.out.constant(number, dtype or literal.dtype or INDEX)

    def _affine(self, expr: Expr) -> Value | None:
        if not is_index_arithmetic(expr):
            return None
        for kind in ("min", "max"):
            match self.maps.extremes(expr, kind):
                case [Constant(number)]:
                    return self.out.constant(number, INDEX)
                case [form] if name := self.maps.name(form):
                    return Value(name, INDEX)
                case [*forms]:
                    name = kind if len(forms) > 1 else "apply"
                    return self.out.emit(INDEX, f"affine.{name} {self.maps.applied(forms)}")
        return None

    def _working_type(self, operands: Sequence[Expr], dtype: str, wanted: str | None) -> str:
        indexing = all(map(is_index_arithmetic, operands)) and not is_float(dtype)
        return INDEX if indexing or (dtype, wanted) == ("int64", INDEX) else dtype

    def _operation(self, expr: Op, wanted: str | None) -> Value:
        name, operands = expr.name, expr.operands
        if name == "not":
            flag = self.value(operands[0], "bool")
            return self.out.apply("arith.xori", flag, self.out.constant(1, "bool"))
        if name in ("and", "or"):
            return reduce(
                partial(self._junction, name), operands[1:], self.value(operands[0], "bool")
            )
        if name in COMPARISONS:
            dtype = self._working_type(operands, promote(*map(self.dtype, operands)), None)
            return comparison(self.out, name, *(self.value(x, dtype) for x in operands))
        if name == "select":
            dtype = self._working_type(operands[1:], self.dtype(expr), wanted)
            return self._choice(self.value(operands[0], "bool"), operands[1], operands[2], dtype)
        dtype = self._working_type(operands, self.dtype(expr), wanted)
        first, *rest = [self.value(operand, dtype) for operand in operands]
        return (
            reduce(partial(operation, self.out, name), rest, first)
            if rest
            else operation(self.out, name, first)
        )

    def _junction(self, name: str, first: Value, second: Expr) -> Value:
        if not self._may_fail(second):
            return self.out.apply(f"arith.{name}i", first, self.value(second, "bool"))
        if name == "and":
            return self._choice(first, second, _FALSE, "bool")
        return self._choice(first, _TRUE, second, "bool")

    def _choice(self, test: Value, then: Expr, otherwise: Expr, dtype: str) -> Value:
        if not self._may_fail(then, otherwise):
            values = (self.value(x, dtype) for x in (then, otherwise))
            return self.out.apply("arith.select", test, *values)
        result = Value(self.out.temporary(), dtype)
        header = f"{result.name} = scf.if {test.name} -> {result.type}"
        for opening, expr in ((header, then), ("else", otherwise)):
            with self.out.region(opening):
                self.out.line(f"scf.yield {self.value(expr, dtype).name} : {result.type}")
        return result

    def _may_fail(self, *exprs: Expr) -> bool:
        """Whether they read memory or divide, which the test before them may be guarding."""
        return any(
            (isinstance(x, Ref) and (bool(x.subscripts) or x not in self.known))
            or (
                isinstance(x, Op) and x.name in DIVISIONS and not isinstance(x.operands[1], Literal)
            )
            for x in subexpressions(*exprs)
        )
