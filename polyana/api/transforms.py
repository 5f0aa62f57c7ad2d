"""Questions about transformations. Their machinery loads on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from polyana.analysis.counts.cells import touched_arrays
from polyana.analysis.counts.tile_sizes import fitting_sizes
from polyana.analysis.locality.caches import caches_of, size_of
from polyana.api.base import KernelBase
from polyana.api.schedule import Schedule
from polyana.api.search import Trial, search
from polyana.api.space import ScheduleSpace
from polyana.api.steps.base import LoopName
from polyana.arguments import listed, positive
from polyana.errors import UnknownNameError
from polyana.transform.search.tile_sizes import fewest_misses
from polyana.transform.steps.catalog import Step, names

if TYPE_CHECKING:
    from concurrent.futures import Executor


class KernelTransforms(KernelBase):
    """The methods of `Kernel` that make schedules, or ask which are legal."""

    def schedule(self, steps: Iterable[Step] | str = ()) -> Schedule:
        """Start a schedule from the kernel's own order.

        Args:
            steps: Steps to take at once: those of another schedule, or the text of its `to_json`.

        Raises:
            InvalidArgumentError: The steps are malformed, or cannot be taken on this kernel.
            UnknownNameError: A step names a loop that the kernel does not have.

        Examples:
            >>> import polyana as pa
            >>> print(pa.load("examples/heat_1d.c").schedule())
            heat_1d.schedule()
            for t:
              for x:
                S0(t, x) at (t, x)
        """
        start = Schedule(self, (), self._graph.plan)
        return start if isinstance(steps, tuple) and not steps else start.replay(steps)

    def schedule_space(self) -> ScheduleSpace:
        """Give every affine row that puts no dependence backwards, for a scheduler of your own.

        Examples:
            >>> import polyana as pa
            >>> space = pa.load("examples/heat_1d.c").schedule_space()
            >>> space.contains({"S0": {"x": 1}}), space.contains({"S0": {"t": 1, "x": 1}})
            (False, True)
        """
        return ScheduleSpace(self)

    def auto_schedule(
        self,
        tile: bool | int | None = False,
        parallel: bool = False,
        private: bool = False,
        *,
        reassociate: bool = False,
    ) -> Schedule:
        """Let polyana choose a legal schedule. Its `explain` says what was done to each nest.

        Args:
            tile: True for a schedule that is meant to be fast on this machine. Otherwise the order
                is that of isl's scheduler, in tiles of this size if it is a number.
            parallel: Mark loops to run on threads.
            private: Let variables be privatised, expanded and contracted.
            reassociate: Let sums run in another order. Without it, results are the same in every
                bit.

        Raises:
            InvalidArgumentError: A tile size is not positive.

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

        size = (
            bool(tile) if tile is None or isinstance(tile, bool) else positive(tile, "a tile size")
        )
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
        """Choose tile sizes that are nearly equal, and as large as lets a full tile fit the cache.

        Args:
            loops: The names of the loops to tile.
            cache_bytes: The cache's size: a number, or text such as "32K". By default, that of this
                machine's first cache.
            multiple_of: Every size is a multiple of this.
            by: "footprint"; or "misses", to go on to the sizes with the fewest predicted misses.
            **sizes: The kernel's sizes, as for `cache_misses`. `by="misses"` needs them.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: Not even the smallest tile fits.
            IllegalScheduleError: With `by="misses"`, the loops cannot be tiled.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul_update.c")
            >>> k.tile_sizes(["i", "j", "k"], 32768, multiple_of=8)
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

        def misses(trial: dict[str, int]) -> int:
            profile = self.schedule().tile(trial)._quick_profile(sizes)
            return int(profile.misses(max(room - room % 64, 64)))

        return fewest_misses(fitting, multiple, misses)

    def legal_matrices(self, loops: Sequence[LoopName], matrices: Any) -> Any:
        """Judge many matrices at once: is `Schedule.transform` with each one proved legal?

        Args:
            loops: The names of d perfectly nested loops.
            matrices: Integers of shape `(K, d, d)`.

        Returns:
            A NumPy array of K booleans.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not perfectly nested, or the shape is wrong.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/heat_1d.c")
            >>> k.legal_matrices(["t", "x"], [[[0, 1], [1, 0]], [[1, 0], [1, 1]]]).tolist()
            [False, True]
        """
        from polyana.transform.legality.matrices import legal_matrices

        return legal_matrices(self._graph, names(loops, "loops"), matrices)

    def legal_permutations(self, loops: Sequence[LoopName]) -> list[tuple[str, ...]]:
        """List the orders of nested loops that are proved legal.

        Args:
            loops: The names of up to 8 nested loops.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not nested.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/gauss_seidel.c").legal_permutations(["t", "i", "j"])
            [('t', 'i', 'j'), ('t', 'j', 'i')]
        """
        return self.schedule().legal_permutations(loops)

    def tilable_bands(self) -> list[tuple[str, ...]]:
        """List the largest sets of nested loops that can be tiled together, with any sizes.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/gauss_seidel.c").tilable_bands()
            [('t',), ('i', 'j')]
        """
        return self.schedule().tilable_bands()

    def fusable_loops(self) -> list[tuple[str, str]]:
        """Pair each loop with the next loop beside it, where fusing them is proved legal.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("def f(A, B, C): B[:] = A[:] + 1; C[:] = B[:] * 2", "python")
            >>> k.fusable_loops()
            [('B_0', 'C_0')]
        """
        return self.schedule().fusable_loops()

    def search(
        self,
        candidates: Iterable[Schedule],
        score: Callable[[Schedule], Any] | None = None,
        *,
        executor: Executor | None = None,
        progress: bool = False,
    ) -> list[Trial]:
        """Check many schedules, and rank the legal ones by a score.

        Args:
            candidates: Schedules of this kernel.
            score: A function of a legal schedule; less is better. If it raises an exception, that
                trial's `error` holds it, and the search goes on.
            executor: Any `concurrent.futures.Executor`. For other processes, `score` must pickle.
            progress: Show a progress bar.

        Returns:
            A `Trial` for each candidate. The legal ones come first, from the least score, and a
            score of NaN goes after all others.

        Raises:
            InvalidArgumentError: A candidate is not a schedule of this kernel, or `score` is not a
                function.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/heat_1d.c")
            >>> skews = [k.schedule().skew("x", "t", f).interchange("t", "x") for f in (0, 3, 1)]
            >>> trials = k.search(skews, lambda s: s.steps[0].arguments["factor"])
            >>> [(trial.verdict.status, trial.score) for trial in trials]
            [('legal', 1), ('legal', 3), ('illegal', None)]
        """
        return search(self.schedule(), candidates, score, executor, progress)
