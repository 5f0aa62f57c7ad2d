"""Forward declarations, for the few methods whose algorithm stands above their class.

`expr.simplify()` builds expressions, and a system's `union` is a set of systems. Such a method
calls a function that its own module declares and a later module defines, so imports form no
circle. `import polyana` loads every module that defines one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Body = TypeVar("Body", bound=Callable[..., Any])


class Forward(Generic[P, R]):
    """A function whose body is given later, by decorating it with `define`."""

    _body: Callable[P, R]

    def define(self, body: Body) -> Body:
        self._body = body
        return body

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._body(*args, **kwargs)
