"""What maps and integer sets share: a list of expressions over counted dims and symbols."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from polyana.affine.expr import AffineExpr, Dim, Symbol, Variable
from polyana.arguments import in_order
from polyana.errors import InvalidArgumentError


def variables(num_dims: int, num_symbols: int) -> list[AffineExpr]:
    """The dims, then the symbols."""
    return [*map(Dim, range(num_dims)), *map(Symbol, range(num_symbols))]


def variables_in(exprs: Iterable[AffineExpr]) -> list[Variable]:
    """The dims and symbols that occur, in order."""
    found = {node for expr in exprs for node in expr.walk() if isinstance(node, Variable)}
    return sorted(found, key=lambda variable: variable.order)


def counts_of(exprs: Iterable[AffineExpr]) -> tuple[int, int]:
    """The least numbers of dims and of symbols that cover what occurs."""
    counts = {type(variable): variable.position + 1 for variable in variables_in(exprs)}
    return counts.get(Dim, 0), counts.get(Symbol, 0)


def check_declared(exprs: Iterable[AffineExpr], num_dims: int, num_symbols: int) -> None:
    for variable in variables_in(exprs):
        if variable.position >= (num_dims if isinstance(variable, Dim) else num_symbols):
            raise InvalidArgumentError(
                f"{variable} is not among the {num_dims} dims and {num_symbols} symbols"
            )


def check_point(
    dims: Sequence[int], symbols: Sequence[int], num_dims: int, num_symbols: int
) -> None:
    given = len(in_order(dims, "dims")), len(in_order(symbols, "symbols"))
    if given != (num_dims, num_symbols):
        raise InvalidArgumentError(
            f"expected {num_dims} dims and {num_symbols} symbols, not {given[0]} and {given[1]}"
        )


def renumbering(kept: Iterable[AffineExpr]) -> tuple[int, int, dict[AffineExpr, AffineExpr]]:
    """How many dims and symbols are `kept`, and what each becomes when the rest are gone."""
    kept = list(kept)
    dims = [variable for variable in kept if isinstance(variable, Dim)]
    symbols = [variable for variable in kept if isinstance(variable, Symbol)]
    return len(dims), len(symbols), dict(zip(dims + symbols, variables(len(dims), len(symbols))))


def header(num_dims: int, num_symbols: int) -> str:
    """`(d0, d1)[s0]`, as MLIR prints it."""
    dims = ", ".join(f"d{i}" for i in range(num_dims))
    symbols = ", ".join(f"s{i}" for i in range(num_symbols))
    return f"({dims})[{symbols}]" if symbols else f"({dims})"
