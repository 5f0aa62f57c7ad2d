"""IR expressions as short text for people: reports, witnesses and error messages."""

from __future__ import annotations

from collections.abc import Callable

from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Opaque, Parameter, Ref, Span
from polyana.ir.nodes import Loop, Statement, step_of

_INFIX = {
    name: (sign or name, precedence)
    for precedence, group in enumerate(
        [
            {"or": ""},
            {"and": ""},
            {"<": "", "<=": "", ">": "", ">=": "", "==": "", "!=": ""},
            {"|": ""},
            {"^": ""},
            {"&": ""},
            {"<<": "", ">>": ""},
            {"+": "", "-": ""},
            {"*": "", "/": "", "floordiv": "//", "mod": "%"},
        ]
    )
    for name, sign in group.items()
}
_COMPARISON, _TIGHTEST = _INFIX["<"][1], _INFIX["*"][1] + 1


def show(expr: Expr, around: int = 0) -> str:
    """`expr` much as Python writes it, in brackets if it binds less tightly than `around`."""
    match expr:
        case Literal(value):
            return str(value)
        case Index(name) | Parameter(name) | Ref(name, ()):
            return name
        case Ref(name, subscripts):
            return f"{name}[{', '.join(map(show, subscripts))}]"
        case Span(start, length) if start is not None and length is not None:
            return f"{show(start)}:{show(Op('+', (start, length)))}"
        case Span():
            return ":"
        case Cast(dtype, operand):
            return f"{dtype}({show(operand)})"
        case Op("neg", (operand,)):
            return f"-{show(operand, _TIGHTEST)}"
        case Op(name, (first, *rest)) if name in _INFIX:
            sign, precedence = _INFIX[name]
            parts = [show(first, precedence + (precedence == _COMPARISON))]
            text = f" {sign} ".join(parts + [show(x, precedence + 1) for x in rest])
            return f"({text})" if precedence < around else text
        case Op(name, operands) | Opaque(name, operands):
            return f"{name}({', '.join(map(show, operands))})"


def show_header(loop: Loop, shown: Callable[[Expr], str] = show) -> str:
    """The first line of a loop. `shown` writes its bounds."""
    step = "" if step_of(loop) == Literal(1) else f", {show(step_of(loop))}"
    if loop.bound is None:
        values = f"count({shown(loop.start)}{step})"
    else:
        values = f"range({shown(loop.start)}, {shown(loop.bound)}{step})"
    test = f" while {show(loop.condition)}" if loop.condition else ""
    return f"for {loop.index} in {values}{test}:"


def show_statement(statement: Statement) -> str:
    joint = " = " if len(statement.values) == 1 else ", "
    targets = joint.join(map(show, statement.targets))
    values = ", ".join(map(show, statement.values))
    return f"{targets} = {values}" if targets else values
