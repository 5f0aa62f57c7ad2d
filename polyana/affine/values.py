"""Maps and integer sets whose inputs are named operands.

An operand is any hashable label, usually a name. One that is used as a symbol anywhere is a
symbol everywhere, since a value that is fixed can always stand in for a dim.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from polyana.affine import inputs
from polyana.affine.divisibility import is_multiple
from polyana.affine.expr import AffineExpr, Constant
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.arguments import in_order, position_in
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.viewable import Mathematical

Body = TypeVar("Body", AffineMap, IntegerSet)
Operands = tuple[Hashable, ...]


@dataclass(frozen=True, init=False)
class AffineValueMap(Mathematical):
    """A map with an operand for each dim and then each symbol.

    >>> subscript = AffineValueMap(AffineMap.parse("(d0, d1) -> (d0 - d1)"), ["k", "j"])
    >>> k = AffineValueMap(AffineMap.parse("(d0, d1) -> (d0 * 4 + d1)"), ["i", "j"])
    >>> subscript.substitute("k", k)
    AffineValueMap(map=(d0) -> (d0 * 4), operands=('i',))
    """

    map: AffineMap
    operands: Operands

    def __init__(self, map: AffineMap, operands: Iterable[Hashable]) -> None:
        vars(self).update(map=map, operands=_checked(map, AffineMap, operands))

    def evaluate(self, values: Mapping[Hashable, int]) -> tuple[int, ...]:
        """The results, given a value for each operand."""
        return self.map.evaluate(*_point(self.map, self.operands, values))

    def simplify(self) -> AffineValueMap:
        """Merge duplicate operands, simplify, and drop the operands that are then unused."""
        return AffineValueMap(*_substituted(self.map, self.operands, {}))

    def substitute(
        self, operand: Hashable, producer: AffineValueMap, result: int = 0
    ) -> AffineValueMap:
        """Put a result of `producer` in place of an operand, and simplify."""
        definitions = _definition(self.operands, operand, producer, result)
        return AffineValueMap(*_substituted(self.map, self.operands, definitions))

    def difference(self, other: AffineValueMap) -> AffineValueMap:
        """`self - other`, result by result, simplified."""
        count = self.map.num_results
        if not isinstance(other, AffineValueMap) or other.map.num_results != count:
            raise InvalidArgumentError(f"expected a value map with {count} results: {other!r}")
        dims = inputs.variables(2 * count, 0)
        subtract = AffineMap(2 * count, 0, [a - b for a, b in zip(dims, dims[count:])])
        sides = [side._only(k) for side in (self, other) for k in range(count)]
        definitions: dict[Hashable, AffineValueMap] = dict(enumerate(sides))
        return AffineValueMap(*_substituted(subtract, tuple(definitions), definitions))

    def is_multiple_of(self, result: int, factor: int) -> bool:
        """Whether a result is proved always to be a multiple of `factor`."""
        return is_multiple(self._only(result).simplify().map.results[0], factor)

    def is_constant(self, result: int = 0) -> bool:
        """Whether a result simplifies to an integer."""
        return isinstance(self._only(result).simplify().map.results[0], Constant)

    def is_function_of(self, result: int, operand: Hashable) -> bool:
        """Whether a result still mentions an operand when it is simplified."""
        return operand in self._only(result).simplify().operands

    def _only(self, result: int) -> AffineValueMap:
        expr = self.map.results[position_in(self.map.results, result, "result")]
        only = AffineMap(self.map.num_dims, self.map.num_symbols, [expr])
        return AffineValueMap(only, self.operands)


@dataclass(frozen=True, init=False)
class IntegerValueSet(Mathematical):
    """An integer set with an operand for each dim and then each symbol."""

    set: IntegerSet
    operands: Operands

    def __init__(self, set: IntegerSet, operands: Iterable[Hashable]) -> None:
        vars(self).update(set=set, operands=_checked(set, IntegerSet, operands))

    def contains(self, values: Mapping[Hashable, int]) -> bool:
        """Whether every constraint holds, given a value for each operand."""
        return self.set.contains(*_point(self.set, self.operands, values))

    def simplify(self) -> IntegerValueSet:
        """Merge duplicate operands, simplify, and drop the operands that are then unused."""
        return IntegerValueSet(*_substituted(self.set, self.operands, {}))

    def substitute(
        self, operand: Hashable, producer: AffineValueMap, result: int = 0
    ) -> IntegerValueSet:
        """Put a result of `producer` in place of an operand, and simplify."""
        definitions = _definition(self.operands, operand, producer, result)
        return IntegerValueSet(*_substituted(self.set, self.operands, definitions))

    def is_function_of(self, operand: Hashable) -> bool:
        """Whether the constraints still mention an operand when they are simplified."""
        return operand in self.simplify().operands


def _checked(body: Body, kind: type[Body], operands: Iterable[Hashable]) -> Operands:
    if not isinstance(body, kind):
        raise InvalidArgumentError(f"expected an {kind.__name__}, not {body!r}")
    operands = in_order(operands, "operands")
    if len(operands) != body.num_dims + body.num_symbols:
        raise InvalidArgumentError(
            f"{body!r} needs {body.num_dims + body.num_symbols} operands, not {len(operands)}"
        )
    try:
        hash(operands)
    except TypeError:
        raise InvalidArgumentError(f"operands must be hashable: {operands!r}") from None
    return operands


def _point(
    body: Body, operands: Operands, values: Mapping[Hashable, int]
) -> tuple[Sequence[int], Sequence[int]]:
    for operand in operands:
        if not isinstance(values, Mapping) or operand not in values:
            raise InvalidArgumentError(f"expected a dict with a value for {operand!r}")
    point = [values[operand] for operand in operands]
    return point[: body.num_dims], point[body.num_dims :]


def _definition(
    operands: Operands, operand: Hashable, producer: AffineValueMap, result: int
) -> dict[Hashable, AffineValueMap]:
    if operand not in operands:
        raise UnknownNameError("operand", operand, map(str, operands))
    if not isinstance(producer, AffineValueMap):
        raise InvalidArgumentError(f"expected an AffineValueMap to substitute, not {producer!r}")
    return {operand: producer._only(result)}


def _substituted(
    body: Body, operands: Operands, definitions: Mapping[Hashable, AffineValueMap]
) -> tuple[Body, Operands]:
    """`body` with the defined operands replaced, simplified, and the operands it then uses."""
    is_symbol: dict[Hashable, bool] = {}
    for position, operand in enumerate(operands):
        producer = definitions.get(operand)
        for k, name in enumerate(producer.operands if producer else [operand]):
            fixed = position >= body.num_dims or bool(producer and k >= producer.map.num_dims)
            is_symbol[name] = is_symbol.get(name, False) or fixed
    names = sorted(is_symbol, key=is_symbol.__getitem__)
    num_symbols = sum(is_symbol.values())
    num_dims = len(names) - num_symbols
    variable = dict(zip(names, inputs.variables(num_dims, num_symbols)))

    def meaning(operand: Hashable) -> AffineExpr:
        if operand not in definitions:
            return variable[operand]
        inner, inner_operands = definitions[operand].map, definitions[operand].operands
        old = inputs.variables(inner.num_dims, inner.num_symbols)
        return inner.results[0].substitute({v: variable[x] for v, x in zip(old, inner_operands)})

    replacements = zip(inputs.variables(body.num_dims, body.num_symbols), map(meaning, operands))
    merged = body._rewritten(num_dims, num_symbols, dict(replacements)).simplify()
    used = set(inputs.variables_in(merged._exprs))
    return merged.drop_unused_inputs(), tuple(name for name in names if variable[name] in used)
