"""The widget behind `explore`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, permutations
from typing import Any

import ipywidgets as widgets

from polyana.affine.expr import integer
from polyana.api.kernel import Kernel
from polyana.api.schedule import Schedule
from polyana.display import html
from polyana.display.plots.instances import parameters_near
from polyana.display.plots.pictures import rendered
from polyana.display.plots.request import COLOURINGS, KINDS, Request
from polyana.display.views import code_after, verdict_html
from polyana.errors import InvalidArgumentError, PolyanaError, UnknownNameError
from polyana.transform.plan import nested
from polyana.transform.steps.catalog import names

_MOST_LOOPS = 4


class Explorer(widgets.VBox):  # type: ignore[misc]
    """Steps are taken in a fixed order: the skews, then the permutation, then the tiling.

    `controls` has each control under its label.
    """

    def __init__(
        self, kernel: Kernel, loops: Sequence[str] | None, parameters: Mapping[str, int]
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise InvalidArgumentError(f"explore takes a kernel, not {type(kernel).__name__}")
        self._kernel, self._loops = kernel, _nest(kernel, loops)
        sizes = _first_sizes(kernel, parameters)
        self._sizes = {x: _slider(x, n, min(n, 1), max(n, 16)) for x, n in sizes.items()}
        self._skews = {
            (inner, outer): _slider(f"skew {inner} by {outer}", 0, -3, 3)
            for outer, inner in combinations(self._loops, 2)
        }
        self._tiles = {loop: _slider(f"tile {loop}", 1, 1, 8) for loop in self._loops}
        self._order = _menu("order", {", ".join(x): x for x in permutations(self._loops)})
        self._arrows = _menu("arrows", {"all": KINDS, **{x: (x,) for x in KINDS}, "none": ()})
        self._colour = _menu("colour", {x: x for x in COLOURINGS})
        groups = [
            [*self._sizes.values(), self._arrows, self._colour],
            [*self._skews.values(), self._order],
            list(self._tiles.values()),
        ]
        self.controls = {control.description: control for group in groups for control in group}
        self._verdict, self._notice, self._code = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self._picture = widgets.Image(format="png", layout={"align_self": "flex-start"})
        panel = widgets.HBox(list(map(widgets.VBox, groups)), layout={"flex_flow": "row wrap"})
        super().__init__([panel, self._verdict, self._notice, self._picture, self._code])
        for control in self.controls.values():
            control.observe(self._update, "value")
        self._update()

    @property
    def schedule(self) -> Schedule:
        """The schedule that the controls now describe."""
        schedule = self._kernel.schedule()
        # Inner loops go first, so that each factor multiplies an index that is not yet skewed.
        for (inner, outer), factor in reversed(self._skews.items()):
            if factor.value:
                schedule = schedule.skew(inner, by=outer, factor=factor.value)
        if self._order.value != self._loops:
            schedule = schedule.permute(self._order.value)
        sizes = {x: self._tiles[x].value for x in self._order.value if self._tiles[x].value > 1}
        return schedule.tile(sizes) if sizes else schedule

    def _update(self, change: object = None) -> None:
        """A step or a picture that is refused becomes a notice, and leaves nothing stale."""
        words, code, notice, picture = html.Html(), html.Html(), "", b""
        values = {name: slider.value for name, slider in self._sizes.items()}
        try:
            verdict = self.schedule.check()
            words = html.join([html.line(html.mono(repr(verdict.schedule))), verdict_html(verdict)])
            code = html.beside(code_after(verdict))
            request = Request(values, (), self._colour.value, self._arrows.value)
            picture = rendered(verdict, request, "png")
        except PolyanaError as error:
            notice = str(error)
        self._verdict.value, self._code.value = html.view(words), html.view(code)
        self._notice.value, self._picture.value = html.view(notice), picture
        self._picture.layout.display = None if picture else "none"

    def __repr__(self) -> str:
        return f"<controls for {self._kernel.name}: run this cell in Jupyter to use them>"


def _nest(kernel: Kernel, loops: Sequence[str] | None) -> tuple[str, ...]:
    """The given loops from the outermost, or the outer three around a deepest statement."""
    plan = kernel._graph.plan
    if loops is None:
        deepest = max((row.loops for row in plan.rows), key=len, default=())
        if not deepest:
            raise InvalidArgumentError(f"{kernel.name} has no loop to explore")
        return deepest[:3]
    spans = nested(plan, names(loops, "loops"))
    if len(spans) > _MOST_LOOPS:
        raise InvalidArgumentError(f"explore takes up to {_MOST_LOOPS} loops, not {len(spans)}")
    return tuple(span.name for span in spans)


def _first_sizes(kernel: Kernel, parameters: Mapping[str, int]) -> dict[str, int]:
    for name in parameters.keys() - set(kernel.parameters):
        raise UnknownNameError("parameter", name, kernel.parameters)
    request = Request({name: integer(value, name) for name, value in parameters.items()})
    size = 7 if all(loop.depth <= 3 for loop in kernel.loops) else 4
    return parameters_near(kernel._model, request, dict.fromkeys(kernel.parameters, size))


def _looks(label: str) -> dict[str, Any]:
    return {"description": label, "style": {"description_width": "7em"}}


def _slider(label: str, value: int, least: int, most: int) -> Any:
    return widgets.IntSlider(value, least, most, continuous_update=False, **_looks(label))


def _menu(label: str, options: Mapping[str, object]) -> Any:
    return widgets.Dropdown(options=list(options.items()), **_looks(label))
