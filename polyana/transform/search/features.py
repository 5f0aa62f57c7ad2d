"""The shape of a plan as numbers, for cost models."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.transform.legality.questions import loops_in
from polyana.transform.plan import Plan
from polyana.transform.search.heuristics import Walk, walks
from polyana.transform.steps.catalog import Step


def plan_features(plan: Plan, steps: Sequence[Step]) -> dict[str, int]:
    """Every plan has the same keys."""
    used = [plan.axes[name] for name in dict.fromkeys(x for row in plan.rows for x in row.loops)]
    marks = [axis.mark for axis in used if axis.mark]
    depths = [[n for n, x in enumerate(row.loops) if not plan.axes[x].jam] for row in plan.rows]
    depth = max(map(len, depths), default=0)
    inner = [
        walk
        for row, own in zip(plan.rows, depths)
        if own and len(own) == depth
        for walk in walks(plan, row, own[-1]).values()
    ]
    sizes = [size for item in steps for size in _tile_sizes(item) if isinstance(size, int)]
    still, along = inner.count(Walk.STILL), inner.count(Walk.ALONG)
    return {
        "steps": len(steps),
        "nests": len(loops_in(plan, None)),
        "loops": len(plan.loop_names()),
        "depth": depth,
        "tiled_loops": sum(axis.tiles for axis in used),
        "smallest_tile": min(sizes, default=0),
        "largest_tile": max(sizes, default=0),
        "jam": max((axis.unroll for axis in used if axis.jam), default=1),
        "unroll": max((axis.unroll for axis in used if not axis.jam), default=1),
        "parallel_loops": sum(mark.threads for mark in marks),
        "vector_loops": sum(mark.vector for mark in marks),
        "packs": sum(len(axis.packs) for axis in used),
        "invariant_references": still,
        "contiguous_references": along,
        "strided_references": len(inner) - still - along,
    }


def _tile_sizes(item: Step) -> list[object]:
    arguments = item.arguments
    given = [arguments.get("size"), arguments.get("inner"), *arguments.get("sizes", {}).values()]
    return [size for x in given for size in (x if isinstance(x, tuple) else [x])]
