"""A system with named dims and symbols, and the ways to rearrange its columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.inputs import variables
from polyana.affine.integer_set import IntegerSet
from polyana.affine.linear import linearize
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.constraints.elimination import projected
from polyana.constraints.forms import Forms, to_system
from polyana.constraints.names import Names, merged_symbols, numbered, position_of, spliced
from polyana.constraints.rows import Row, System, negated, shifted
from polyana.constraints.steps import Steps
from polyana.errors import InvalidArgumentError


class Labelled(NamedTuple):
    """The columns of `system` are the dims, the symbols, and then locals."""

    dims: Names
    symbols: Names
    system: System

    @staticmethod
    def of(dims: Names, symbols: Names, forms: Forms) -> Labelled:
        return Labelled(dims, symbols, to_system(variables(len(dims), len(symbols)), forms))

    @property
    def num_named(self) -> int:
        return len(self.dims) + len(self.symbols)


def inserted(system: System, position: int, count: int) -> System:
    """The system with `count` unused columns before the one at `position`."""
    columns = range(system.num_columns)
    return system.select([*columns[:position], *[None] * count, *columns[position:]])


def hidden(labelled: Labelled, span: range) -> Labelled:
    """The columns of `span` as the last locals."""
    dims, symbols, system = labelled
    columns = range(system.num_columns)
    first, last = (max(0, end - len(dims)) for end in (span.start, span.stop))
    return Labelled(
        spliced("dim", dims, span.start, span.stop),
        spliced("symbol", symbols, first, last),
        system.select([*columns[: span.start], *columns[span.stop :], *span]),
    )


def project_out(labelled: Labelled, span: range, steps: Steps) -> Labelled:
    rest = hidden(labelled, span)
    return rest._replace(system=projected(rest.system, rest.num_named, steps))


def removed(labelled: Labelled, span: range) -> Labelled:
    """Without the columns of `span`, which no row may use."""
    if any(map(labelled.system.uses, span)):
        raise InvalidArgumentError("a row uses that column; project_out removes it exactly")
    dims, symbols, system = hidden(labelled, span)
    return Labelled(dims, symbols, system.select(range(system.num_columns - len(span))))


def placed(labelled: Labelled, dims: Names, symbols: Names, places: Sequence[int]) -> Labelled:
    """Each dim and symbol moved to its place among new ones. Those in one place become one."""
    system, width = labelled.system, len(dims) + len(symbols)
    num_locals = system.num_columns - len(places)
    targets = [*places, *range(width, width + num_locals + 1)]

    def moved(row: Sequence[int]) -> Row:
        entries = [0] * (width + num_locals + 1)
        for target, entry in zip(targets, row):
            entries[target] += entry
        return tuple(entries)

    equalities, inequalities = ([*map(moved, rows)] for rows in system[1:])
    return Labelled(dims, symbols, System(width + num_locals, equalities, inequalities))


def aligned(labelled: Labelled, dims: Names, symbols: Names) -> Labelled:
    """Over these dims and symbols, matched by name. A dim may become a symbol, or the reverse."""
    old = labelled.dims + labelled.symbols
    if len(set(old)) < len(old):
        raise InvalidArgumentError(f"to align by name, names must differ: {', '.join(old)}")
    places = [position_of("new dim or symbol", name, dims + symbols) for name in old]
    return placed(labelled, dims, symbols, places)


def in_common_space(first: Labelled, second: Labelled) -> tuple[Labelled, Labelled]:
    """Both with the dims of `first`, matched by position, and with the symbols of both."""
    num_dims = len(first.dims)
    if len(second.dims) != num_dims:
        raise InvalidArgumentError(f"one set has {num_dims} dims and the other {len(second.dims)}")
    symbols, positions = merged_symbols(first.symbols, second.symbols)
    places = [*range(num_dims), *(num_dims + position for position in positions)]
    return (
        placed(first, first.dims, symbols, range(first.num_named)),
        placed(second, first.dims, symbols, places),
    )


def intersection(first: Labelled, second: Labelled) -> Labelled:
    first, second = in_common_space(first, second)
    return first._replace(system=first.system.join(second.system, first.num_named))


def of_set(source: IntegerSet | IntegerValueSet) -> Labelled:
    if isinstance(source, IntegerValueSet):
        return _with_operands(of_set(source.set), source.operands, source.set.num_dims)
    if not isinstance(source, IntegerSet):
        raise InvalidArgumentError(f"expected a set of integer points, not {source!r}")
    dims, symbols = numbered("dim", source.num_dims), numbered("symbol", source.num_symbols)
    return Labelled.of(dims, symbols, Forms.of(source.constraints))


def graph_of(source: AffineMap | AffineValueMap) -> Labelled:
    """The dims of a map and then a dim per result, equal to that result."""
    if isinstance(source, AffineValueMap):
        return _with_operands(graph_of(source.map), source.operands, source.map.num_dims)
    if not isinstance(source, AffineMap):
        raise InvalidArgumentError(f"expected an AffineMap or an AffineValueMap, not {source!r}")
    results = enumerate(source.results, source.num_dims)
    return Labelled.of(
        numbered("dim", source.num_dims + len(source.results)),
        numbered("symbol", source.num_symbols),
        Forms([linearize(Dim(position) - result) for position, result in results]),
    )


def composed(labelled: Labelled, source: AffineMap | AffineValueMap) -> Labelled:
    """With a dim after the others for each result of a map."""
    graph = graph_of(source)
    if isinstance(source, AffineMap):
        if source.num_dims != len(labelled.dims):
            raise InvalidArgumentError(f"{source!r} does not take {len(labelled.dims)} dims")
        return intersection(_with_results(labelled, len(source.results)), graph)
    # An operand is the column of its name, and a new symbol if there is none.
    num_inputs, names = len(graph.dims) - len(source.map.results), labelled.dims + labelled.symbols
    operands = graph.dims[:num_inputs] + graph.symbols
    symbols = labelled.symbols + tuple(name for name in operands if name not in names)
    wide = placed(labelled, labelled.dims, symbols, range(len(names)))
    wide = _with_results(wide, len(source.map.results))
    places = [position_of("column", name, wide.dims + symbols) for name in operands]
    places[num_inputs:num_inputs] = range(len(labelled.dims), len(wide.dims))
    return intersection(wide, placed(graph, wide.dims, symbols, places))


def _with_results(labelled: Labelled, count: int) -> Labelled:
    dims, symbols, system = labelled
    end = len(dims)
    names = spliced("dim", dims + symbols, end, end, count)[: end + count]
    return Labelled(names, symbols, inserted(system, end, count))


def _with_operands(labelled: Labelled, operands: Sequence[object], num_inputs: int) -> Labelled:
    """One column for each distinct operand, named after it. Dims past the inputs stay."""
    names = [str(operand) for operand in operands]
    if len(set(names)) < len(set(operands)):
        raise InvalidArgumentError(f"different operands have the same name: {', '.join(names)}")
    dims = tuple(dict.fromkeys(names[:num_inputs]))
    symbols = tuple(name for name in dict.fromkeys(names[num_inputs:]) if name not in dims)
    inputs = Labelled(dims, symbols, System(len(dims + symbols)))
    wide = _with_results(inputs, len(labelled.dims) - num_inputs).dims
    places = [(wide + symbols).index(name) for name in names]
    places[num_inputs:num_inputs] = range(len(dims), len(wide))
    return placed(labelled, wide, symbols, places)


def with_floordiv(system: System, numerator: Row, divisor: int) -> System:
    """With a last column that is `numerator floordiv divisor`."""
    if divisor <= 0:
        raise InvalidArgumentError(f"floordiv needs a positive divisor, not {divisor}")
    last = system.num_columns
    remainder = (*numerator[:-1], -divisor, numerator[-1])
    below_divisor = negated(shifted(remainder, -divisor))
    return inserted(system, last, 1).where(remainder, below_divisor)
