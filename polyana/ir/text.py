"""IR expressions as short text for people: reports, witnesses and error messages."""

from __future__ import annotations

from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Opaque, Parameter, Ref, Span
from polyana.ir.nodes import Statement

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


def show_statement(statement: Statement) -> str:
    joint = " = " if len(statement.values) == 1 else ", "
    targets = joint.join(map(show, statement.targets))
    values = ", ".join(map(show, statement.values))
    return f"{targets} = {values}" if targets else values
