"""Constraints from text, and as a labelled matrix."""

from __future__ import annotations

import re
from collections.abc import Callable

from polyana.affine.expr import AffineExpr
from polyana.affine.inputs import counts_of, variables
from polyana.affine.linear import Conjunction, Linear
from polyana.affine.parser import AffineParser, Resolver, parse_expr
from polyana.constraints.forms import Forms
from polyana.constraints.names import Names, numbered
from polyana.constraints.rows import System
from polyana.errors import InvalidArgumentError

_HEADER = re.compile(r"\s*(#|affine_set\s*<|\([^()]*\)\s*[\[:])")
_PYTHON_DIVISIONS = {"//": " floordiv ", "%": " mod "}
# A dependence's sink has dims such as i'. This prime counts as a letter, so it stays in a name.
_PRIMES = {ord("'"): "\N{MODIFIER LETTER PRIME}"}


def read_constraints(text: str, dims: Names, symbols: Names) -> tuple[Names, Names, Forms]:
    """The dims, symbols and constraints of `(i)[N] : (0 <= i < N)`, or of `0 <= i < N`.

    The second uses the given names, or if there are none, as many numbered ones as it needs.
    """
    if not isinstance(text, str):
        raise InvalidArgumentError(f"expected text to parse, not {text!r}")
    if _HEADER.match(text):
        parser = AffineParser(text)
        return parser.whole("affine_set", lambda: _declared_set(parser))
    parser = _python_parser(text)
    found = _conjunction(parser, _resolver(dims, symbols))
    parser.expect("")
    num_dims, num_symbols = counts_of(expr for expr, _ in found)
    dims, symbols = dims or numbered("dim", num_dims), symbols or numbered("symbol", num_symbols)
    return dims, symbols, Forms.of(found)


def read_expr(text: str, dims: Names, symbols: Names) -> AffineExpr:
    """An expression over these names."""
    parser = _python_parser(text)
    expr = parser.expression(_resolver(dims, symbols))
    parser.expect("")
    return expr


def _python_parser(text: str) -> AffineParser:
    # Outside MLIR's own syntax `//` must divide: as a comment it would drop constraints silently.
    text = re.sub(r" *(//|%) *", lambda match: _PYTHON_DIVISIONS[match[1]], text)
    return AffineParser(text.translate(_PRIMES))


def _resolver(dims: Names, symbols: Names) -> Resolver:
    names = [name.translate(_PRIMES) for name in dims + symbols]
    meanings = dict(zip(names, variables(len(dims), len(symbols))))

    def resolve(name: str) -> AffineExpr | None:
        if names.count(name) > 1:
            raise InvalidArgumentError(f"more than one column is named {name!r}")
        if name not in meanings and re.fullmatch(r"[ds][0-9]{1,4}", name):
            return parse_expr(name)
        return meanings.get(name)

    return resolve


def _declared_set(parser: AffineParser) -> tuple[Names, Names, Forms]:
    dims, symbols, resolve = parser.header()
    parser.expect(":")
    parser.expect("(")
    found = [] if parser.token == ")" else _conjunction(parser, resolve)
    parser.expect(")")
    return tuple(dims), tuple(symbols), Forms.of(found)


def _conjunction(parser: AffineParser, resolve: Resolver) -> list[tuple[AffineExpr, bool]]:
    """Chains of comparisons, joined by commas or `and`."""
    found: list[tuple[AffineExpr, bool]] = []
    while not found or parser.accept(",") or parser.accept("and"):
        lhs, before = parser.expression(resolve), len(found)
        while (relation := parser.token) in ("<", "<=", "==", "=", ">=", ">"):
            parser.expect(relation)
            # MLIR's lexer lets the two characters of a comparison stand apart.
            strict = len(relation) == 1 and not parser.accept("=") and relation != "="
            rhs = parser.expression(resolve)
            excess = rhs - lhs if relation[0] == "<" else lhs - rhs
            found.append((excess - 1 if strict else excess, relation[0] == "="))
            lhs = rhs
        if len(found) == before:
            raise parser.error("expected a comparison: <, <=, ==, >= or >")
    return found


def labelled_matrix(system: System, dims: Names, symbols: Names) -> str:
    """A line per row under the columns' names, with bars between dims, symbols and locals."""
    locals_ = tuple(f"q{i}" for i in range(system.num_columns - len(dims + symbols)))
    groups = dims, symbols, locals_
    header = [*(name for group in groups for name in group), "const"]
    table = [header, *([str(entry) for entry in row] for row in system.rows())]
    widths = [max(map(len, column)) for column in zip(*table)]
    relations = ["", *["  == 0"] * len(system.equalities), *["  >= 0"] * len(system.inequalities)]
    lines = []
    for entries, relation in zip(table, relations):
        cells = map(str.rjust, entries, widths)
        parts = ["  ".join(next(cells) for _ in group) for group in groups if group]
        lines.append(" | ".join([*parts, next(cells)]) + relation)
    return "\n".join(lines if system.rows() else [*lines, "(no constraints)"])


def condition_text(forms: Conjunction, comparison: Callable[[Linear, str], str]) -> str:
    """A conjunction as text, with each pair of opposite forms as one equality.

    `comparison` spells a form with its sign, `==` or `>=`, in the caller's language.
    """
    tests = [
        comparison(form, "==" if form.times(-1) in forms else ">=")
        for i, form in enumerate(forms)
        if form.times(-1) not in forms[:i]
    ]
    return " and ".join(tests) or "True"
