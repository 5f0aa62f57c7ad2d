"""Misses against the size of a cache, and the roofline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from polyana.analysis.locality.caches import size_text
from polyana.analysis.locality.profile import ReuseProfile
from polyana.analysis.locality.roofline import Roofline
from polyana.display.palette import GREY, SERIES
from polyana.display.plots.canvas import Canvas, key, legend, themed, title

_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vP"


def draw_profiles(profiles: Sequence[ReuseProfile], where: Canvas) -> Axes:
    """One profile shows each of its arrays too. Several show their totals."""
    ax, first = where.chart(), profiles[0]
    curves = [(profile.label, profile.curve()) for profile in profiles]
    if len(profiles) == 1:
        arrays = first.arrays if first.arrays[1:] else ()
        curves = [("all arrays", first.curve()), *((x, first.curve(x)) for x in arrays)]
    least = 8 * first.line_bytes
    most = 4 * max(least, *(sizes[-1] for _, (sizes, _) in curves))
    keys, top = [], 1
    for (label, (sizes, misses)), colour, dash in zip(curves, _colours(), cycle(_DASHES)):
        style = {"color": colour, "linestyle": dash, "linewidth": 1.6}
        ax.step([*sizes, most], [*misses, misses[-1]], where="post", **style)
        keys.append(key(label, **style))
        top = max(top, misses[sizes <= least][-1])
    ax.set_xscale("log", base=2)
    ax.set(yscale="log", xlim=(least, most), xlabel="size of the cache", ylabel="misses")
    ax.set_ylim(top=2 * top)
    ax.xaxis.set_major_locator(LogLocator(8))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: size_text(max(1, round(x)))))
    return _finish(ax, where, keys, profiles, all(x.exact for x in profiles), "LRU misses")


def draw_rooflines(rooflines: Sequence[Roofline], where: Canvas) -> Axes:
    """Draw the roofs of the first roofline, one for each cache, and a point for each roofline."""
    ax, first = where.chart(), rooflines[0]
    seen = [float(level.intensity) for each in rooflines for level in each.levels]
    seen = [x for x in (*seen, *(first.peak / rate for rate in first.bandwidths)) if 0 < x < np.inf]
    intensities, keys = np.geomspace(min(seen) / 4, max(seen) * 4, 200), []
    for level, rate, colour, dash in zip(
        first.levels, first.bandwidths, _colours(), cycle(_DASHES)
    ):
        style = {"color": colour, "linestyle": dash}
        ax.plot(intensities, np.minimum(intensities * rate, first.peak) / 1e9, **style)
        keys.append(key(f"into {size_text(level.cache_bytes)}: {rate / 1e9:.3g} GB/s", **style))
    for each, marker in zip(rooflines, cycle(_MARKERS)):
        for level, bound, colour in zip(each.levels, each.bounds, _colours()):
            ax.plot(float(level.intensity), bound / 1e9, marker=marker, color=colour)
        keys.append(key(each.label, marker=marker, color=themed(GREY), linestyle=""))
    ax.set(xscale="log", yscale="log", xlabel="flops per byte of traffic", ylabel="Gflop/s at most")
    exact = all(level.exact for each in rooflines for level in each.levels)
    return _finish(ax, where, keys, rooflines, exact, "roofline")


def _colours() -> Iterator[str]:
    return cycle(map(themed, SERIES))


def _finish(
    ax: Any, where: Canvas, keys: list[Any], shown: Sequence[Any], exact: bool, what: str
) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    title(ax, shown[0].label * (len(shown) == 1), what + ", estimated" * (not exact))
    legend(ax, keys)
    return where.finish(ax)
