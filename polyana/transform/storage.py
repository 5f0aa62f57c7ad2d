"""What a plan says about memory, besides the model that it orders.

`privatize` and `expand` rewrite the model at once, so later steps see fewer dependences.
`contract` and `pack` are requests: code generation fits them to the final order.
"""

from __future__ import annotations

from typing import NamedTuple

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.witness import Witness


class Pack(NamedTuple):
    """A buffer for `array` in the body of a loop.

    `panels` pairs dimensions with widths. Dimensions count back from the last, which is -1.
    """

    array: str
    order: tuple[int, ...] = ()
    panels: tuple[tuple[int, int], ...] = ()
    read_only: bool = False


class Loss(NamedTuple):
    """A value that a change of storage keeps from its reader, and the `effect` in words.

    There is no dependence where the value comes from the caller, or goes there.
    """

    witness: Witness
    effect: str
    dependence: DependenceModel | None = None


class Storage(NamedTuple):
    """`copies` pairs each variable that a step has made with the one that it stands for.

    `saves` pairs each statement that writes a copy's value back with the one that it goes with.
    """

    copies: tuple[tuple[str, str], ...] = ()
    saves: tuple[tuple[str, str], ...] = ()
    contracted: tuple[str, ...] = ()
    reassociated: tuple[str, ...] = ()
    losses: tuple[Loss, ...] = ()

    def family(self, *arrays: str) -> tuple[str, ...]:
        """The variables with their copies, which answer to the same names."""
        found = dict.fromkeys(arrays)
        for copy, origin in self.copies:
            if origin in found:
                found[copy] = None
        return tuple(found)
