"""Which subscripts, bounds and conditions the affine dialect can state, and their text.

This is not the affine reading of `ir/piecewise.py`, which flattens an expression and splits it into
cases. The dialect has no cases but allows products with symbols, so expressions keep their shape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polyana.affine.expr import AffineExpr, Constant, Dim, Symbol
from polyana.affine.printer import print_expr
from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Parameter
from polyana.ir.intervals import range_of
from polyana.ir.operators import OPPOSITE
from polyana.ir.piecewise import candidates

_MOST_BOUNDS = 256


class Maps:
    """Dims are the loops around the place of writing, and symbols the parameters.

    Wherever a form is sought, None says that the affine dialect has none.
    """

    def __init__(self, parameters: Mapping[str, str]) -> None:
        self.symbols = list(parameters.values())
        self.dims: list[str] = []
        self.forms: dict[Expr, AffineExpr] = {
            Parameter(x): Symbol(k) for k, x in enumerate(parameters)
        }
        self.ranges: dict[Expr, tuple[float, float]] = {}

    def form(self, expr: Expr) -> AffineExpr | None:
        found = self._form(expr)
        constants = (
            (x.value for x in found.walk() if isinstance(x, Constant)) if found is not None else ()
        )
        return None if any(abs(value) >> 62 for value in constants) else found

    def _form(self, expr: Expr) -> AffineExpr | None:
        match expr:
            case Index() | Parameter():
                return self.forms.get(expr)
            case Literal(int(value), None | "int32" | "int64"):
                return Constant(value)
            case Cast("int32" | "int64", operand):
                return self._form(operand)
            case Op("neg", (operand,)):
                return self._form(Op("*", (operand, Literal(-1))))
            case Op(name, (lhs, rhs)):
                if name in ("truncdiv", "rem") and range_of(lhs, self.ranges)[0] >= 0:
                    name = "mod" if name == "rem" else "floordiv"
                a = self._form(lhs)
                b = None if a is None else self._form(rhs)
                return None if a is None or b is None else _combined(name, a, b)
        return None

    def extremes(self, expr: Expr, kind: str) -> list[AffineExpr] | None:
        """Forms whose "min" or "max", as `kind` says, is the expression."""
        found = [self.form(candidate) for candidate in candidates(expr, kind)]
        forms = [x for x in found if x is not None]
        return list(dict.fromkeys(forms)) if 0 < len(found) == len(forms) <= _MOST_BOUNDS else None

    def constraints(self, condition: Expr) -> list[tuple[AffineExpr, str]] | None:
        """A conjunction of forms that are `>= 0` or `== 0`."""
        match condition:
            case Op("and", operands):
                parts = [self.constraints(operand) for operand in operands]
                return [row for part in parts for row in part or ()] if all(parts) else None
            case Op("not", (Op(name, operands),)) if name in OPPOSITE:
                return self.constraints(Op(OPPOSITE[name], operands))
            case Op("==", operands):
                form = self.form(Op("-", operands))
                return None if form is None else [(form, "==")]
            case Op("<" | "<=" | ">" | ">=" as name, operands):
                gap: Expr = Op("-", operands if name[0] == ">" else operands[::-1])
                gap = gap if "=" in name else Op("-", (gap, Literal(1)))
                return [(form, ">=") for form in self.extremes(gap, "min") or ()] or None
        return None

    def inline(self, forms: Sequence[AffineExpr]) -> str:
        """Forms over the values themselves, as subscripts are written."""
        symbols = [f"symbol({name})" for name in self.symbols]
        return ", ".join(print_expr(form, self.dims, symbols) for form in forms)

    def name(self, form: AffineExpr) -> str | None:
        """The value that a form is, if it is only that."""
        if isinstance(form, Dim | Symbol):
            return (self.dims if isinstance(form, Dim) else self.symbols)[form.position]
        return None

    def applied(self, forms: Sequence[AffineExpr], relations: Sequence[str] = ()) -> str:
        """A map of `forms` with its operands, or with `relations` a set."""
        used = {node for form in forms for node in form.walk()}
        dims = {k: x for k, x in enumerate(self.dims) if Dim(k) in used}
        symbols = {k: x for k, x in enumerate(self.symbols) if Symbol(k) in used}
        renumbered: dict[AffineExpr, AffineExpr] = {Dim(k): Dim(n) for n, k in enumerate(dims)}
        renumbered |= {Symbol(k): Symbol(n) for n, k in enumerate(symbols)}
        results = [print_expr(form.substitute(renumbered)) for form in forms]
        header = f"({', '.join(f'd{n}' for n in range(len(dims)))})"
        operands = f"({', '.join(dims.values())})"
        if symbols:
            header += f"[{', '.join(f's{n}' for n in range(len(symbols)))}]"
            operands += f"[{', '.join(symbols.values())}]"
        if relations:
            rows = (f"{result} {relation} 0" for result, relation in zip(results, relations))
            return f"affine_set<{header} : ({', '.join(rows)})>{operands}"
        return f"affine_map<{header} -> ({', '.join(results)})>{operands}"

    def bound(self, forms: Sequence[AffineExpr], kind: str) -> str:
        """A bound of `affine.for`."""
        if len(forms) > 1:
            return f"{kind} {self.applied(forms)}"
        if isinstance(forms[0], Symbol):
            return self.symbols[forms[0].position]
        return str(forms[0]) if isinstance(forms[0], Constant) else self.applied(forms)


def _combined(name: str, a: AffineExpr, b: AffineExpr) -> AffineExpr | None:
    if name in ("+", "-"):
        other = b if name == "+" else -b
        return a if other is Constant(0) else other if a is Constant(0) else a + other
    if name == "*":
        return a * b if a.is_symbolic_or_constant or b.is_symbolic_or_constant else None
    if name in ("floordiv", "ceildiv", "mod") and isinstance(b, Constant) and b.value > 0:
        return a % b if name == "mod" else a // b if name == "floordiv" else a.ceildiv(b)
    return None
