"""Translates calls: math functions, small functions of the file's own, and unknown ones."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from pycparser import c_ast

from polyana.budget import current_limits
from polyana.errors import SourceError
from polyana.ir.expressions import (
    BINARY_MATH,
    UNARY_MATH,
    Expr,
    Literal,
    Opaque,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import WORLD
from polyana.passes.folding import folded, has_call
from polyana.passes.reach import whole
from polyana.passes.temporaries import is_small
from polyana.readers.c import library, values
from polyana.readers.c.syntax import Syntax, descendants, sequence, spelled
from polyana.readers.c.values import Value
from polyana.readers.c.variables import CType, Variable

if TYPE_CHECKING:
    from polyana.readers.c.expressions import Expressions

_ARITIES = dict.fromkeys([*UNARY_MATH, "fabs", "nearbyint"], 1) | dict.fromkeys(BINARY_MATH, 2)
_ARITIES |= library.OTHER_MATH
_RENAMED = {"fabs": "abs", "nearbyint": "rint"}
_ABSOLUTE = {"abs": "int32", "labs": "int64", "llabs": "int64"}
_TO_LONG = {"lround": "round", "llround": "round", "lrint": "rint", "llrint": "rint"}
_COST_OF_A_CALL = 32  # an argument may be read twice, so nested calls can take exponential time
_ROUNDED = {"floord": "floordiv", "ceild": "ceildiv"}
_EXTREMES = {"min": "min", "max": "max", "MIN": "min", "MAX": "max"}


def translate_call(reader: Expressions, node: Syntax) -> Value:
    if not isinstance(node.name, c_ast.ID):
        raise reader.unit.error("a call through a pointer", node, "call the function by name")
    name, arguments = node.name.name, sequence(node.args)
    reader.charge(_COST_OF_A_CALL, node)
    if name in library.NEVER_RETURN:
        raise reader.unit.error(f"a call to {name}", node, "check for errors before the loops")
    if reader.names.find(name) is not None:  # a pointer to some function
        known = None
    elif name in reader.region.function.neighbours:
        known = _inlined(reader, name, arguments)
    else:
        known = _standard(reader, name, arguments)
    return known or _unknown(reader, name, arguments, node)


def _standard(reader: Expressions, name: str, arguments: list[Syntax]) -> Value | None:
    count = len(arguments)
    base = name if name in _ARITIES else name.removesuffix("f")
    if name in ("floor", "ceil") and count == 1 and (pair := _ratio(reader, arguments[0])):
        return values.as_double(Value(folded(f"{name}div", *pair), "int32"))
    if _ARITIES.get(base) == count:
        operands = [reader.value(x) for x in arguments]
        if name in ("fmin", "fmax") and all(x.whole or x.dtype == "int32" for x in operands):
            wholes = [x if x.whole else values.as_double(x) for x in operands]
            return values.extreme(name[1:], wholes)
        single = reader.unit.generic_math and all(x.dtype == "float32" for x in operands)
        dtype = "float32" if single or base != name else "float64"
        exprs = tuple(values.convert(x, dtype).expr for x in operands)
        if base in library.OTHER_MATH:
            return Value(Opaque(name, exprs, dtype=dtype), dtype)
        return Value(op(_RENAMED.get(base, base), *exprs), dtype)
    if count == 1 and (rounding := _TO_LONG.get(base)):
        dtype = "float64" if base == name else "float32"
        real = op(rounding, values.convert(reader.value(arguments[0]), dtype).expr)
        return values.convert(Value(real, dtype), "int64")
    if name in library.CLASSIFIERS and count == 1:
        return Value(Opaque(name, (reader.value(arguments[0]).expr,), dtype="int32"), "int32")
    if name in _ABSOLUTE and count == 1:
        operand = values.convert(reader.value(arguments[0]), _ABSOLUTE[name])
        return Value(folded("abs", operand.expr), operand.dtype)
    if name in _EXTREMES and count >= 2:
        operands = [reader.value(x) for x in arguments]
        if declared := _result_type(reader, name):
            operands = [values.convert(x, declared) for x in operands]
        return values.extreme(_EXTREMES[name], operands)
    if name in _ROUNDED and count == 2:
        integers, dtype = values.balanced(*(reader.integer(x, "an argument") for x in arguments))
        return Value(folded(_ROUNDED[name], *integers), dtype)
    if name == "isnan" and count == 1:
        operand = reader.value(arguments[0])
        if is_small(operand.expr) and not has_call(operand.expr):
            return values.binary("!=", operand, operand)
    return None


def _ratio(reader: Expressions, node: Syntax) -> tuple[Expr, int] | None:
    """The parts of `(double)n / 32.0`, for an `int` and a positive whole constant."""
    if not isinstance(node, c_ast.BinaryOp) or node.op != "/":
        return None
    if any(isinstance(part, c_ast.FuncCall) for part in descendants(node)):
        return None  # trying each of nested calls twice would take exponential time
    top, double = node.left, CType("float64", "double")
    if cast := isinstance(top, c_ast.Cast) and reader.names.type_of(top.to_type) == double:
        top = top.expr
    dividend, divisor = reader.value(top), reader.value(node.right)
    in_doubles = divisor.dtype == "float64" or (cast and divisor.dtype == "int32")
    if dividend.dtype != "int32" or not in_doubles or not isinstance(divisor.expr, Literal):
        return None
    by = divisor.expr.value
    return (dividend.expr, int(by)) if 0 < by < 2**20 and by == int(by) else None


def _inlined(reader: Expressions, name: str, arguments: list[Syntax]) -> Value | None:
    """The value of a function of scalars that only chooses what to return, as `min` does."""
    function = reader.region.function.neighbours[name]
    if name in reader.inlining or len(function.arguments) != len(arguments):
        return None
    result = function.names.type_of(function.node.decl.type.type)
    types = [variable.ctype for variable in function.arguments]
    if function.has_loop or any(x.extents or not x.dtype for x in (result, *types)):
        return None
    reader.unit.check_nesting(function.node.body)
    scope = function.names.inner()
    for variable, argument in zip(function.arguments, arguments):
        value = values.convert(reader.value(argument), str(variable.ctype.dtype))
        if has_call(value.expr):
            return None
        scope.bind(variable.name, value)
    reader.inlining.append(name)
    try:
        with reader.seeing(scope):
            found = _returned(reader, sequence(function.node.body), str(result.dtype))
    except SourceError:
        return None
    finally:
        reader.inlining.pop()
    if found is None or has_call(found.expr):
        return None
    size = sum(1 for _ in islice(subexpressions(found.expr), current_limits().macro_tokens))
    reader.charge(size, function.node)
    return found


def _returned(reader: Expressions, statements: list[Syntax], dtype: str) -> Value | None:
    match statements:
        case [c_ast.Return(expr=value), *_] if value is not None:
            return values.convert(reader.value(value), dtype)
        case [c_ast.If() as branch, *rest]:
            then = _returned(reader, sequence(branch.iftrue), dtype)
            otherwise = then and _returned(reader, sequence(branch.iffalse) or rest, dtype)
            if then and otherwise:
                return values.conditional(reader.value(branch.cond), then, otherwise)
    return None


def _unknown(reader: Expressions, name: str, arguments: list[Syntax], node: Syntax) -> Value:
    """It may read and write all that it is given, and the state of the world."""
    operands: list[Expr] = []
    reached = [Ref(WORLD)]
    for argument in arguments:
        if _is_text_or_stream(reader, argument):
            operands.append(Opaque(getattr(argument, "value", None) or argument.name))
        elif (array := _pointee(reader, argument, operands)) is None:
            operands.append(reader.value(argument).expr)
        elif array.index is not None:
            problem = f"the address of the index '{array.name}' is passed to {name}"
            raise reader.unit.error(problem, node, "pass its value")
        else:
            reached.append(whole(reader.name_of(array), array.rank))
    touched = tuple(dict.fromkeys(reached))
    dtype = _result_type(reader, name) or ("float64" if name == "drand48" else "int32")
    return Value(Opaque(spelled(name), tuple(operands), touched, touched, dtype), dtype)


def _result_type(reader: Expressions, name: str) -> str | None:
    """What the function's prototype says, if it has one."""
    return reader.region.function.file_scope.type_of(reader.unit.results.get(name)).dtype


def _is_text_or_stream(reader: Expressions, node: Syntax) -> bool:
    if isinstance(node, c_ast.ID):
        meaning = reader.names.find(node.name)
        if isinstance(meaning, Variable):
            return meaning.ctype.dtype is None and meaning.ctype.spelling == "FILE"
        return meaning is None and node.name in library.STREAMS
    return isinstance(node, c_ast.Constant) and node.type == "string"


def _pointee(reader: Expressions, node: Syntax, operands: list[Expr]) -> Variable | None:
    """The variable that an argument points into. What finds the place joins `operands`."""
    match node:
        case c_ast.Cast() if reader.names.type_of(node.to_type).extents:
            return _pointee(reader, node.expr, operands)
        case c_ast.BinaryOp(op="+" | "-") if array := _pointee(reader, node.left, operands):
            operands.append(reader.integer(node.right, "an offset").expr)
            return array
        case c_ast.UnaryOp(op="&"):
            array, subscripts, _ = reader.place(node.expr)
        case c_ast.ID() if not isinstance(reader.names.find(node.name), Variable):
            return None
        case c_ast.ID() | c_ast.ArrayRef():
            array, subscripts, _ = reader.place(node)
            if len(subscripts) == array.rank:
                return None
        case _:
            return None
    operands += subscripts
    return array
