"""The table of the library functions that are modelled.

Each entry takes the builder and then the function's own arguments, under their own names.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from polyana.readers.python.values import Value

_Function = TypeVar("_Function", bound=Callable[..., Value])


class NotModelledError(Exception):
    """The function is modelled, but not with these arguments."""


class Table(dict[str, Callable[..., Value]]):
    def add(self, *names: str) -> Callable[[_Function], _Function]:
        """Enter a function under some names. One without a dot is NumPy's."""

        def enter(function: _Function) -> _Function:
            self.update({x if "." in x else f"numpy.{x}": function for x in names})
            return function

        return enter
