"""The IR's arithmetic on values that already have one type, as `arith` and `math`."""

from __future__ import annotations

from polyana.errors import UnsupportedError
from polyana.ir.expressions import UNARY_MATH
from polyana.ir.types import is_float
from polyana.writers.mlir.output import Output, Value, is_unsigned

_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_FLOAT = {
    **{name: f"math.{name}" for name in (*UNARY_MATH, "atan2", "copysign")},
    **{"rint": "math.roundeven", "pow": "math.powf", "abs": "math.absf", "neg": "arith.negf"},
    **{"+": "arith.addf", "-": "arith.subf", "*": "arith.mulf", "/": "arith.divf"},
    **{"rem": "arith.remf", "fmin": "arith.minnumf", "fmax": "arith.maxnumf"},
    **{"minimum": "arith.minimumf", "maximum": "arith.maximumf"},
}
_EITHER = {
    "+": "addi",
    "-": "subi",
    "*": "muli",
    "&": "andi",
    "|": "ori",
    "^": "xori",
    "<<": "shli",
}
_SIGNED = {
    **{"truncdiv": "divsi", "rem": "remsi", "floordiv": "floordivsi", "ceildiv": "ceildivsi"},
    **{"min": "minsi", "max": "maxsi", ">>": "shrsi", **_EITHER},
}
_UNSIGNED = {
    **{"truncdiv": "divui", "rem": "remui", "floordiv": "divui", "ceildiv": "ceildivui"},
    **{"mod": "remui", "min": "minui", "max": "maxui", ">>": "shrui", **_EITHER},
}


def comparison(out: Output, name: str, lhs: Value, rhs: Value) -> Value:
    if is_float(lhs.dtype):
        prefix = "u" if name == "!=" else "o"
    else:
        prefix = "" if name in ("==", "!=") else "u" if is_unsigned(lhs.dtype) else "s"
    return out.compare(prefix + _RELATIONS[name], lhs, rhs)


def operation(out: Output, name: str, *operands: Value) -> Value:
    result = (_on_floats if is_float(operands[0].dtype) else _on_integers)(out, name, *operands)
    if result is None:
        raise UnsupportedError(f"MLIR has no {name} of {operands[0].dtype} values")
    return result


def _on_integers(out: Output, name: str, a: Value, *rest: Value) -> Value | None:
    table = _UNSIGNED if is_unsigned(a.dtype) else _SIGNED
    match name:
        case _ if name in table:
            return out.apply(f"arith.{table[name]}", a, *rest)
        case "neg":
            return out.apply("arith.subi", out.constant(0, a.dtype), a)
        case "~":
            return out.apply("arith.xori", a, out.constant(-1, a.dtype))
        case "abs":
            return a if is_unsigned(a.dtype) else operation(out, "max", a, operation(out, "neg", a))
        case "mod":
            quotient = operation(out, "floordiv", a, *rest)
            return operation(out, "-", a, operation(out, "*", quotient, *rest))
    return None


def _on_floats(out: Output, name: str, a: Value, *rest: Value) -> Value | None:
    if name in _FLOAT:
        return out.apply(_FLOAT[name], a, *rest)
    if len(rest) != 1:
        return None
    (b,) = rest
    match name:
        case "min" | "max":  # the first of equals, and of a pair with a NaN
            return out.apply(
                "arith.select", comparison(out, "<" if name == "min" else ">", b, a), b, a
            )
        case "hypot":
            squares = (operation(out, "*", x, x) for x in (a, b))
            return operation(out, "sqrt", operation(out, "+", *squares))
        case "mod":
            remainder, zero = operation(out, "rem", a, b), out.constant(0, a.dtype)
            signed = operation(out, "copysign", remainder, b)
            wrong = out.apply(
                "arith.andi",
                out.compare("one", remainder, zero),
                out.compare("one", remainder, signed),
            )
            return out.apply("arith.select", wrong, operation(out, "+", remainder, b), signed)
        case "floordiv":
            multiple = operation(out, "-", a, operation(out, "mod", a, b))
            return operation(out, "round", operation(out, "/", multiple, b))
    return None
