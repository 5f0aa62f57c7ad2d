"""What a kernel and its parts hold. `Kernel` inherits its methods from one class for each topic."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

from polyana.analysis.builder import build_model
from polyana.analysis.counts.evaluations import with_evaluations
from polyana.analysis.dataflow import dataflow_dependences
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.memory import MemoryDependences
from polyana.analysis.model import LoopModel, Model
from polyana.analysis.reasons import Reason, reasons_of
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.nodes import Program
from polyana.transform.legality.order import DependenceGraph
from polyana.viewable import Viewable


class KernelBase(Viewable):
    """A program, and what has been worked out about it so far."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def _derive(self, program: Program) -> Self:
        return type(self)(program)

    @property
    def _model(self) -> Model:
        # Parts of a model are compared by identity, so threads that race must share the winner.
        model: Model | None = self.__dict__.get("_built")
        return model or self.__dict__.setdefault("_built", build_model(self._program))

    @cached_property
    def _memory(self) -> MemoryDependences:
        return MemoryDependences(self._model)

    @property
    def _dependences(self) -> list[DependenceModel]:
        return self._memory.all

    @cached_property
    def _dataflow(self) -> list[DependenceModel]:
        return dataflow_dependences(self._model)

    @cached_property
    def _graph(self) -> DependenceGraph:
        return DependenceGraph(self._memory)

    @cached_property
    def _evaluated(self) -> Model:
        """The model that counts use, in which tests and returned values are statements too."""
        return with_evaluations(self._model)

    def _find_loop(self, name: str) -> LoopModel:
        loops = self._model.loops
        for loop in loops:
            if loop.node.name == name:
                return loop
        if alike := [loop.node.name for loop in loops if loop.node.index == name]:
            raise InvalidArgumentError(
                f"the loop name {name!r} is ambiguous; choose from {', '.join(alike)}"
            )
        raise UnknownNameError("loop", name, [loop.node.name for loop in loops])

    @cached_property
    def _hash(self) -> int:
        return hash(self._program)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, KernelBase) and self._program == other._program)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._program,)


class View(Viewable):
    """A part of a kernel. It is equal to the same part of an equal kernel."""

    __slots__ = ("_kernel", "_model")
    _kernel: KernelBase
    _model: Any

    def __init__(self, kernel: KernelBase, model: Any) -> None:
        self._kernel, self._model = kernel, model

    @property
    def reasons(self) -> tuple[Reason, ...]:
        """The constructs that keep it from being exact, with their lines. Empty if it is exact.

        >>> import polyana as pa
        >>> k = pa.loads("void f(int *A) { for (int i = 0; i < 9; i++) if (A[i] < 0) A[i] = 0; }")
        >>> print(*k.statements[0].reasons)
        line 1: the test A[i] < 0 depends on data
        """
        return reasons_of(self._kernel._model, self._model)

    def _key(self) -> Any:
        """Plain data from which `_find` recovers the model."""
        raise NotImplementedError

    @classmethod
    def _find(cls, kernel: KernelBase, key: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def _restore(cls, kernel: KernelBase, key: Any) -> Self:
        return cls(kernel, cls._find(kernel, key))

    def __hash__(self) -> int:
        return hash(self._key())

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, View) and type(other) is type(self) and other._key() == self._key()
        return same and isinstance(other, View) and other._kernel == self._kernel

    def __reduce__(self) -> tuple[Any, ...]:
        return self._restore, (self._kernel, self._key())
