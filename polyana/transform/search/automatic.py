"""Automatic schedules: which recipes are followed, and in what order."""

from __future__ import annotations

from polyana.transform.legality.order import DependenceGraph
from polyana.transform.plan import Span
from polyana.transform.search import scheduler
from polyana.transform.search.draft import Chooser, Draft
from polyana.transform.search.recipes import (
    fusion,
    ordering,
    products,
    stencils,
    sweeps,
    threads,
    variables,
)
from polyana.transform.steps.catalog import Step


def automatic_steps(
    graph: DependenceGraph,
    tile: bool | int,
    parallel: bool,
    private: bool = False,
    reassociate: bool = False,
    choose: Chooser | None = None,
) -> list[Step]:
    """With `tile=True` each nest gets the recipe that suits it. Otherwise isl gives the order."""
    draft = Draft(graph, choose)
    if private:
        variables.privatize(draft)
    if reassociate:
        variables.reassociate(draft)
    if tile is not True:
        scheduler.reschedule(draft)
    for name in draft.plan.loop_names():
        if draft.plan.axes[name].mark:
            draft.take("serialize", name)
    if tile is True:
        ordering.order(draft, private)
        fusion.fuse(draft, None, parallel)
        _block(draft, None, parallel)
        sweeps.vectorize(draft)
    elif tile:
        for nest in draft.loops_in(None):
            scheduler.tile_bands(draft, nest, tile)
    if parallel:
        threads.parallelize(draft, None, innermost=tile is not True)
    if private:
        variables.contract(draft)
    return variables.without_idle_copies(draft)


def _block(draft: Draft, around: Span | None, parallel: bool) -> None:
    """The first recipe that applies to a loop deals with all that it holds."""
    for name in [loop.name for loop in draft.loops_in(around)]:
        sweeps.strip_windows(draft, draft.plan.loop(name))
        loop = draft.plan.loop(name)
        if not (
            products.block(draft, loop)
            or stencils.tile_in_time(draft, loop, parallel)
            or (parallel and threads.tile_for_wavefront(draft, loop))
            or sweeps.improve(draft, loop)
        ):
            _block(draft, loop, parallel)
