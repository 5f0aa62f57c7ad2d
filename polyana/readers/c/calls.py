"""Translates calls: math functions, small functions of the file's own, and unknown ones."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from pycparser import c_ast

from polyana.budget import check_limit, current_limits
from polyana.errors import SourceError
from polyana.ir.expressions import (
    BINARY_MATH,
    UNARY_MATH,
    Expr,
    Opaque,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import WORLD
from polyana.readers.c import library, values
from polyana.readers.c.syntax import Syntax, sequence, spelled
from polyana.readers.c.values import Value
from polyana.readers.c.variables import Variable
from polyana.readers.folding import folded, has_call
from polyana.readers.reach import whole

if TYPE_CHECKING:
    from polyana.readers.c.expressions import Expressions

_ARITIES = dict.fromkeys([*UNARY_MATH, "fabs", "nearbyint"], 1) | dict.fromkeys(BINARY_MATH, 2)
_ARITIES |= library.OTHER_MATH
_RENAMED = {"fabs": "abs", "nearbyint": "rint"}
_ABSOLUTE = {"abs": "int32", "labs": "int64", "llabs": "int64"}
_ROUNDED = {"floord": "floordiv", "ceild": "ceildiv"}
_EXTREMES = {"min": "min", "max": "max", "MIN": "min", "MAX": "max"}


def translate_call(reader: Expressions, node: Syntax) -> Value:
    if not isinstance(node.name, c_ast.ID):
        raise reader.unit.error("a call through a pointer", node, "call the function by name")
    name, arguments = node.name.name, sequence(node.args)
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
    if _ARITIES.get(base) == count:
        operands = [reader.value(x) for x in arguments]
        single = reader.unit.generic_math and all(x.dtype == "float32" for x in operands)
        dtype = "float32" if single or base != name else "float64"
        exprs = tuple(values.convert(x, dtype).expr for x in operands)
        if base in library.OTHER_MATH:
            return Value(Opaque(name, exprs, dtype=dtype), dtype)
        return Value(op(_RENAMED.get(base, base), *exprs), dtype)
    if name in _ABSOLUTE and count == 1:
        operand = values.convert(reader.value(arguments[0]), _ABSOLUTE[name])
        return Value(folded("abs", operand.expr), operand.dtype)
    if name in _EXTREMES and count >= 2:
        return values.extreme(_EXTREMES[name], [reader.value(x) for x in arguments])
    if name in _ROUNDED and count == 2:
        pair, dtype = values.balanced(*(reader.integer(x, "an argument") for x in arguments))
        return Value(folded(_ROUNDED[name], *pair), dtype)
    if name == "isnan" and count == 1 and not has_call((x := reader.value(arguments[0])).expr):
        return values.binary("!=", x, x)
    return None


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
    reader.inlined_size += size + 8
    location = reader.unit.location(function.node)
    check_limit("macro_tokens", reader.inlined_size, "the expansion of calls", location)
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
    result = reader.region.function.file_scope.type_of(reader.unit.results.get(name))
    # Without a prototype, a double is the reading that assumes least.
    dtype = result.dtype or ("int32" if name in library.SELF_CONTAINED - {"drand48"} else "float64")
    return Value(Opaque(spelled(name), tuple(operands), touched, touched, dtype), dtype)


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
