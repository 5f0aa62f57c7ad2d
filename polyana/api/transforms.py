"""Questions about transformations. Their machinery loads on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from polyana.affine.expr import integer
from polyana.api.base import KernelBase
from polyana.api.schedule import LoopName, Schedule
from polyana.api.search import Trial, search
from polyana.api.space import ScheduleSpace
from polyana.errors import InvalidArgumentError
from polyana.transform.steps.catalog import Step, names

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from polyana.api.kernel import Kernel


class KernelTransforms(KernelBase):
    def schedule(self, steps: Iterable[Step] | str = ()) -> Schedule:
        """The kernel's own order, followed by `steps`: a list, or the text of `to_json`."""

        start = Schedule(cast("Kernel", self), (), self._graph.plan)
        return start if isinstance(steps, tuple) and not steps else start.replay(steps)

    def schedule_space(self) -> ScheduleSpace:
        """Every affine row that puts no dependence backwards. `ScheduleSpace` has an example."""
        return ScheduleSpace(self)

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

        return legal_matrices(self._graph, names(loops, "loops"), matrices)

    def legal_permutations(self, loops: Sequence[LoopName]) -> list[tuple[str, ...]]:
        """The orders of nested loops that are proved legal."""
        return self.schedule().legal_permutations(loops)

    def tilable_bands(self) -> list[tuple[str, ...]]:
        """The largest sets of nested loops that can be tiled together with any sizes."""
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
        """Check schedules, and score the legal ones. Those come first, from the least score.

        A score of NaN goes after all others. If `score` raises an exception, that trial's `error`
        holds it, and the search goes on.
        """

        return search(cast("Kernel", self), candidates, score, executor, progress)
