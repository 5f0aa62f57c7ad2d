"""What a function sees of the world: its file, and the names that it does not bind itself."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from polyana.budget import check_limit, current_limits
from polyana.errors import Location, SourceError
from polyana.ir.expressions import Expr
from polyana.readers.python.inputs import Given
from polyana.readers.python.syntax import depth_of, levels_under


class Data(Enum):
    """An object that is neither a constant nor part of a library."""

    OUTER = "outer"


@dataclass(frozen=True, eq=False)
class Helper:
    """A function of the user's. `scope` is that of the function that defines it, if one does."""

    definition: ast.FunctionDef
    around: Surroundings
    scope: Any = None
    defaults: Mapping[str, Any] | None = None
    """The values of its defaults, where Python has computed them."""


Binding = Expr | tuple[Any, ...] | str | Helper | Given | Data
"""A constant or several, the dotted name of something imported, a function, or other data."""

_CUSTOMARY = {"np": "numpy", "numpy": "numpy", "math": "math", "pa": "polyana"}
_CUSTOMARY |= {"polyana": "polyana", "kernel": "polyana.kernel", "builtins": "builtins"}
_CUSTOMARY |= {"nb": "numba", "numba": "numba", "njit": "numba.njit", "prange": "numba.prange"}


@dataclass(frozen=True)
class Surroundings:
    file: str
    text: str
    find: Callable[[str], Binding | None]

    def binding(self, name: str) -> Binding | None:
        """Text that leaves out its imports may still say `np` and `math`."""
        if (found := self.find(name)) is not None:
            return found
        return f"builtins.{name}" if hasattr(builtins, name) else _CUSTOMARY.get(name)

    def qualified(self, node: ast.expr) -> str | None:
        """The library's name for `node`, such as `numpy.sqrt`."""
        if isinstance(node, ast.Attribute) and (owner := self.qualified(node.value)):
            return f"{owner}.{node.attr}"
        found = self.binding(node.id) if isinstance(node, ast.Name) else None
        return found if isinstance(found, str) else None

    def location(self, node: ast.AST) -> Location:
        return Location(self.file, getattr(node, "lineno", 0))

    def error(self, problem: str, node: ast.AST, hint: str = "") -> SourceError:
        return SourceError(problem, self.location(node), hint, self.line(node))

    def line(self, node: ast.AST) -> str:
        number = self.location(node).line
        return "".join(self.text.split("\n", number)[number - 1 : number])

    def check_nesting(self, root: ast.AST) -> None:
        limit = current_limits().nesting
        for depth, level in enumerate(levels_under(root) if depth_of(root) > limit else (), 1):
            for node in (x for x in level if hasattr(x, "lineno")) if depth > limit else ():
                check_limit("nesting", depth, "the nesting of this code", self.location(node))
