"""The kernel of a decorated function, which can be read again for the arguments of a call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

from polyana.api.kernel import Kernel
from polyana.errors import SourceError
from polyana.ir.nodes import Program

_Examples = Mapping[str, object]


class DecoratedKernel(Kernel):
    """Its answers are for the ranks that the source gives, or else for those of the first call.

    A call with other ranks runs a kernel that is read for them, as Numba would compile another.
    """

    def __init__(self, function: Callable[..., Any], like: _Examples | None = None) -> None:
        from polyana.readers.python import OpenRankError, read_function

        self.__wrapped__ = inspect.unwrap(function) if callable(function) else function
        self._like, self._others = like, dict[object, Kernel]()
        self._reading: Program | SourceError
        self._is_called = self._is_specialised = False
        try:
            self._reading = read_function(function, like)
        except OpenRankError as error:
            error.args = (f"{error}\nor call the function once, and the ranks are that call's",)
            self._reading = error

    @property
    def _program(self) -> Program:  # type: ignore[override]
        if isinstance(self._reading, SourceError):
            raise self._reading
        return self._reading

    def _derive(self, program: Program) -> Any:
        return Kernel(program)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._program,)

    def _for_call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Kernel:
        from polyana.readers.python import read_function

        given: dict[str, Any] = {}
        with suppress(TypeError):  # the run says what is wrong with the call
            given = dict(
                inspect.signature(self.__wrapped__).bind_partial(*args, **kwargs).arguments
            )
        examples = {x: y for x, y in given.items() if isinstance(y, Number) or hasattr(y, "ndim")}
        examples = {x: y for x, y in examples.items() if x not in (self._like or {})}
        is_first, self._is_called = not self._is_called, True
        if isinstance(self._reading, Program) and not self._is_specialised:
            ranks = {x.name: len(x.shape) for x in self._reading.arrays}
            if all(getattr(y, "ndim", 0) == ranks.get(x, 0) for x, y in examples.items()):
                return Kernel(self._reading)
        key = tuple(
            (x, getattr(y, "ndim", 0), getattr(y, "dtype", type(y))) for x, y in examples.items()
        )
        if key not in self._others:
            self._others[key] = Kernel(
                read_function(self.__wrapped__, {**(self._like or {}), **examples})
            )
        if is_first or isinstance(self._reading, SourceError):
            # Whatever has been worked out so far was for ranks that were guessed.
            own = "__wrapped__", "_like", "_others", "_is_called"
            self.__dict__ = {name: vars(self)[name] for name in own}
            self._reading, self._is_specialised = self._others[key]._program, True
        return self._others[key]

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._for_call(args, kwargs).run(*args, **kwargs)

    __call__ = run

    def compile(self, openmp: bool = False, flags: Sequence[str] = ("-O3",)) -> Callable[..., Any]:
        if isinstance(self._reading, Program):
            return super().compile(openmp, flags)
        return lambda *x, **y: self._for_call(x, y).compile(openmp, flags)(*x, **y)

    def __repr__(self) -> str:
        if isinstance(self._reading, Program):
            return super().__repr__()
        return f"<kernel {self.__wrapped__.__name__}, whose ranks its first call will give>"

    def _repr_html_(self) -> Any:
        return super()._repr_html_() if isinstance(self._reading, Program) else None

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return super()._repr_mimebundle_() if isinstance(self._reading, Program) else {}
