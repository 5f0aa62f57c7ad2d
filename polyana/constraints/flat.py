"""`FlatAffineConstraints`: a conjunction of integer constraints as two matrices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from polyana.affine.expr import AffineExpr, Dim, Symbol, integer
from polyana.affine.linear import Linear, divisions_in
from polyana.errors import InvalidArgumentError

Row = tuple[int, ...]


@dataclass(frozen=True, init=False)
class FlatAffineConstraints:
    """Rows of `[dims..., symbols..., locals..., constant]`, each `== 0` or `>= 0`.

    Locals are existential. Names are optional labels and play no part in equality.
    """

    num_dims: int
    num_symbols: int
    num_locals: int
    equalities: tuple[Row, ...]
    inequalities: tuple[Row, ...]
    dim_names: tuple[str, ...] = field(compare=False)
    symbol_names: tuple[str, ...] = field(compare=False)

    def __init__(
        self,
        num_dims: int = 0,
        num_symbols: int = 0,
        num_locals: int = 0,
        equalities: Iterable[Sequence[int]] = (),
        inequalities: Iterable[Sequence[int]] = (),
        dim_names: Sequence[str] = (),
        symbol_names: Sequence[str] = (),
    ) -> None:
        width = num_dims + num_symbols + num_locals + 1
        vars(self).update(
            num_dims=num_dims,
            num_symbols=num_symbols,
            num_locals=num_locals,
            equalities=tuple(_row(row, width) for row in equalities),
            inequalities=tuple(_row(row, width) for row in inequalities),
            dim_names=tuple(dim_names) or tuple(f"d{i}" for i in range(num_dims)),
            symbol_names=tuple(symbol_names) or tuple(f"s{i}" for i in range(num_symbols)),
        )

    @property
    def pieces(self) -> tuple[FlatAffineConstraints, ...]:
        """Itself alone, so that code for a `ConstraintUnion` takes one system too."""
        return (self,)


def _row(row: Sequence[int], width: int) -> Row:
    if len(row) != width:
        raise InvalidArgumentError(f"a row needs {width} entries, not {len(row)}")
    return tuple(integer(entry, "a coefficient") for entry in row)


def from_forms(
    dim_names: Sequence[str],
    symbol_names: Sequence[str],
    equalities: Sequence[Linear] = (),
    inequalities: Sequence[Linear] = (),
) -> FlatAffineConstraints:
    """The system in which each form is `== 0` or `>= 0`, with a local for each division."""
    divisions = divisions_in([*equalities, *inequalities])
    atoms: list[AffineExpr] = [
        *map(Dim, range(len(dim_names))),
        *map(Symbol, range(len(symbol_names))),
        *divisions,
    ]
    columns = {atom: column for column, atom in enumerate(atoms)}

    def row(form: Linear) -> list[int]:
        entries = [0] * len(atoms) + [form.constant]
        for atom, coefficient in form.terms:
            if atom not in columns:
                raise InvalidArgumentError(f"{atom} is not among the dims and symbols")
            entries[columns[atom]] = coefficient
        return entries

    bounds = list(inequalities)
    for atom, (numerator, divisor) in divisions.items():
        remainder = numerator.plus(Linear.atom(atom), -divisor)
        bounds += [remainder, remainder.times(-1).shifted(divisor - 1)]
    return FlatAffineConstraints(
        len(dim_names),
        len(symbol_names),
        len(divisions),
        map(row, equalities),
        map(row, bounds),
        dim_names,
        symbol_names,
    )
