"""Questions about transformations. Their machinery loads on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from polyana.affine.expr import integer
from polyana.analysis.reductions import Reduction, loop_reductions
from polyana.api.base import KernelBase, LoopBase
from polyana.errors import InvalidArgumentError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from polyana.api.kernel import Kernel
    from polyana.api.schedule import LoopName, Schedule
    from polyana.api.search import Trial
    from polyana.api.views import Access
    from polyana.transform.legality.order import DependenceGraph
    from polyana.transform.steps.catalog import Step


class Stride(NamedTuple):
    """How far an access moves in one iteration: in each subscript, and in row-major cells.

    Each is an int, a sympy formula, or None where it is irregular or the shape is not known.
    """

    access: Access
    subscripts: tuple[Any, ...]
    cells: Any


class KernelTransforms(KernelBase):
    @cached_property
    def _graph(self) -> DependenceGraph:
        from polyana.transform.legality.order import DependenceGraph

        return DependenceGraph(self._model, lambda: self._dependences)

    def schedule(self, steps: Iterable[Step] | str = ()) -> Schedule:
        """The kernel's own order, followed by `steps`: a list, or the text of `to_json`."""
        from polyana.api.schedule import Schedule

        start = Schedule(cast("Kernel", self), (), self._graph.plan)
        return start if isinstance(steps, tuple) and not steps else start.replay(steps)

    def auto_schedule(self, tile: bool | int | None = False, parallel: bool = False) -> Schedule:
        """A legal schedule from isl's scheduler. `tile` is a size, or True for sizes of ours."""
        from polyana.transform.search.automatic import automatic_steps

        size = bool(tile) if tile is None or isinstance(tile, bool) else integer(tile, "tile")
        if size is not False and size < 1:
            raise InvalidArgumentError(f"a tile size must be positive, not {size}")
        return self.schedule(automatic_steps(self._graph, size, parallel))

    def legal_matrices(self, loops: Sequence[LoopName], matrices: Any) -> Any:
        """For K integer matrices, K booleans: whether `transform` with each is proved legal."""
        from polyana.transform.legality.matrices import legal_matrices
        from polyana.transform.steps.catalog import names

        return legal_matrices(self._graph, names(loops, "loops"), matrices)

    def legal_permutations(self, loops: Sequence[LoopName]) -> list[tuple[str, ...]]:
        """The orders of nested loops that are proved legal."""
        return self.schedule().legal_permutations(loops)

    def tilable_bands(self) -> list[tuple[str, ...]]:
        """The longest runs of perfectly nested loops that can be tiled with any sizes."""
        return self.schedule().tilable_bands()

    def fusable_loops(self) -> list[tuple[str, str]]:
        """Each loop with the next loop beside it, where fusing them is proved legal."""
        return self.schedule().fusable_loops()

    def search(
        self,
        candidates: Iterable[Schedule],
        score: Callable[[Schedule], Any] | None = None,
        *,
        executor: Executor | None = None,
        progress: bool = False,
    ) -> list[Trial]:
        """Check schedules, and score the legal ones. Those come first, from the least score."""
        from polyana.api.search import search

        return search(cast("Kernel", self), candidates, score, executor, progress)


class LoopTransforms(LoopBase):
    __slots__ = ()

    @property
    def _graph(self) -> DependenceGraph:
        return cast("KernelTransforms", self._kernel)._graph

    @property
    def reductions(self) -> tuple[Reduction, ...]:
        """The variables that the loop only accumulates into, across its iterations."""
        carried = self._kernel._carried.get(self._model, ())
        return loop_reductions(self._kernel._model, self._model, carried, self._inside)

    def _inside(self) -> list[Any]:
        return self._graph.among([statement.number for statement in self._model.statements])

    @property
    def privatizable(self) -> tuple[str, ...]:
        """The variables that make the loop serial, though each iteration could have its own."""
        from polyana.transform.legality.exemptions import justified

        if self._model not in self._kernel._carried:
            return ()
        plan = self._graph.plan
        found = justified(self._graph, plan, plan.loop(self._model.node.name), False, True)
        return tuple(variable.array for variable in found.private)

    @property
    def distribution(self) -> tuple[tuple[str, ...], ...]:
        """The smallest groups of statements that `distribute` can part, in a legal order."""
        from polyana.transform.legality.questions import components
        from polyana.transform.steps.structure import values_of

        if not self._model.statements:
            return ()
        plan = self._graph.plan
        loop, ties = plan.loop(self._model.node.name), partial(values_of, plan.model)
        return tuple(map(tuple, components(self._graph, plan, loop, ties)))

    @property
    def strides(self) -> tuple[Stride, ...]:
        """One for each access in the loop that has subscripts. Inner indices are held fixed."""
        from polyana.analysis.strides import array_accesses, element_step, subscript_steps
        from polyana.api.views import Access

        model, steps = self._kernel._model, partial(subscript_steps, loop=self._model)
        return tuple(
            Stride(Access(self._kernel, x), moves := steps(x), element_step(model, x, moves))
            for x in array_accesses(self._model)
        )

    @property
    def invariant_accesses(self) -> tuple[Access, ...]:
        """The accesses whose subscripts do not change with this loop's index."""
        return tuple(x.access for x in self.strides if all(step == 0 for step in x.subscripts))
