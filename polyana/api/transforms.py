"""Questions about transformations. Their machinery loads on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from polyana.affine.expr import integer, listed, positive
from polyana.analysis.counts.cells import touched_arrays
from polyana.analysis.counts.tile_sizes import fitting_sizes
from polyana.analysis.locality.caches import caches_of, size_of
from polyana.api.base import KernelBase
from polyana.api.schedule import LoopName, Schedule
from polyana.api.search import Trial, search
from polyana.api.space import ScheduleSpace
from polyana.errors import InvalidArgumentError, UnknownNameError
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

    def auto_schedule(
        self,
        tile: bool | int | None = False,
        parallel: bool = False,
        private: bool = False,
        *,
        reassociate: bool = False,
    ) -> Schedule:
        """A legal schedule that polyana chooses. Its `explain` says what was done to each nest.

        Args:
            tile: True for a schedule that is meant to be fast on this machine. Otherwise the
                order is that of isl's scheduler, in tiles of this size if it is a number.
            parallel: Whether to mark loops for threads.
            private: Whether variables may be privatised, expanded and contracted.
            reassociate: Whether sums may run in another order. Without it, results are the same
                in every bit.

        Raises:
            InvalidArgumentError: If `tile` is a size that is not a positive integer.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def column_sums(N, A, s):
            ...     for j in range(N):
            ...         for i in range(N):
            ...             s[j] += A[i, j]''', format="python")
            >>> k.auto_schedule(tile=True).steps
            (permute(['i', 'j']), unroll_and_jam('i', factor=4), vectorize('j'))
        """
        from polyana.transform.search.automatic import automatic_steps

        size = bool(tile) if tile is None or isinstance(tile, bool) else integer(tile, "tile")
        if size is not False and size < 1:
            raise InvalidArgumentError(f"a tile size must be positive, not {size}")
        return self.schedule(automatic_steps(self._graph, size, parallel, private, reassociate))

    def tile_sizes(
        self,
        loops: Iterable[str],
        cache_bytes: int | str | None = None,
        *,
        multiple_of: int = 1,
        by: str = "footprint",
        **sizes: Any,
    ) -> dict[str, int]:
        """Sizes for `loops`, nearly equal and as large as lets a full tile fit in the cache.

        With `by="misses"` it goes on from those to the sizes with the fewest predicted misses.
        That takes the kernel's sizes as `cache_misses` does, and raises IllegalScheduleError if
        the loops cannot be tiled. With no `cache_bytes`, the cache is this machine's first.

        >>> import polyana as pa
        >>> pa.load("examples/matmul_update.c").tile_sizes(["i", "j", "k"], 32768, multiple_of=8)
        {'i': 32, 'j': 32, 'k': 48}
        """
        if by not in ("footprint", "misses"):
            raise UnknownNameError("way to choose sizes", by, ("footprint", "misses"))
        given = [loops] if isinstance(loops, str) else listed(loops, "loops")
        tiled = list(dict.fromkeys(self._find_loop(name).node.name for name in given))
        room = caches_of(None, 1)[0].size if cache_bytes is None else size_of(cache_bytes)
        multiple, model = positive(multiple_of, "multiple_of"), self._evaluated
        if sizes or by == "misses":
            from polyana.analysis.locality.layout import at_sizes

            model = self._derive(at_sizes(self._program, sizes))._evaluated
        fitting = fitting_sizes(model, tiled, touched_arrays(model), room, multiple)
        if by == "footprint":
            return fitting
        from polyana.transform.search.tile_sizes import fewest_misses

        def misses(trial: dict[str, int]) -> int:
            profile = self.schedule().tile(trial)._quick_profile(sizes)
            return int(profile.misses(max(room - room % 64, 64)))

        return fewest_misses(fitting, multiple, misses)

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
