"""Maps and integer sets whose inputs are named operands."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from polyana.affine import inputs
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.errors import InvalidArgumentError


def _operands(body: AffineMap | IntegerSet, operands: Iterable[Hashable]) -> tuple[Hashable, ...]:
    operands = inputs.listed(operands, "operands")
    if len(operands) != body.num_dims + body.num_symbols:
        raise InvalidArgumentError(f"{body!r} needs an operand for each dim and symbol")
    return operands


@dataclass(frozen=True, init=False)
class AffineValueMap:
    """A map with an operand for each dim and then each symbol."""

    map: AffineMap
    operands: tuple[Hashable, ...]

    def __init__(self, map: AffineMap, operands: Iterable[Hashable]) -> None:
        vars(self).update(map=map, operands=_operands(map, operands))


@dataclass(frozen=True, init=False)
class IntegerValueSet:
    """An integer set with an operand for each dim and then each symbol."""

    set: IntegerSet
    operands: tuple[Hashable, ...]

    def __init__(self, set: IntegerSet, operands: Iterable[Hashable]) -> None:
        vars(self).update(set=set, operands=_operands(set, operands))
