"""Which loops of an automatic schedule run on threads."""

from __future__ import annotations

from polyana.transform.legality.questions import carried, loops_in, perfect_nest
from polyana.transform.plan import Span
from polyana.transform.search.draft import Draft
from polyana.transform.search.scheduler import band_from
from polyana.transform.steps.catalog import step

_ROWS, _COLUMNS = 32, 1024


def tile_for_wavefront(draft: Draft, loop: Span) -> bool:
    """Two outer loops that both carry dependences are parallel only along a front of tiles."""
    band = band_from(draft, loop)[:2] if loop.depth == 0 else []
    serial = len(band) == 2 and all(any(carried(draft.graph, draft.plan, x)) for x in band)
    return serial and draft.attempt(step("tile", {loop.name: _ROWS, band[1].name: _COLUMNS}))


def _is_short(draft: Draft, loop: Span) -> bool:
    """Whether it is innermost, or runs through one tile."""
    around = draft.plan.around(loop)
    return not draft.loops_in(loop) or f"{loop.name}_tile" in around


def parallelize(draft: Draft, around: Span | None, innermost: bool) -> None:
    """The outermost loop that is parallel, or a wavefront of tiles.

    Starting threads costs too much for a short loop inside others, unless `innermost` allows it.
    """
    for loop in loops_in(draft.plan, around):
        if around and not innermost and _is_short(draft, loop):
            continue
        marks = [step("parallelize", x.name, False, False) for x in perfect_nest(draft.plan, loop)]
        if draft.attempt(marks[0]):
            continue
        tiles = [x.name for x in band_from(draft, loop)[:2] if draft.plan.axes[x.name].tiles]
        if len(tiles) < 2 or not (
            draft.attempt(marks[1]) or draft.attempt(step("wavefront", tiles, True))
        ):
            parallelize(draft, loop, innermost)
