"""Controls that skew, reorder and tile one nest, for trying many values quickly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, permutations
from typing import Any

import ipywidgets as widgets

from polyana.api.schedule import Schedule
from polyana.display.explorer.parts import labelled
from polyana.errors import InvalidArgumentError
from polyana.transform.plan import Plan, nested
from polyana.transform.steps.catalog import names

_MOST_LOOPS = 4

Settings = Mapping[str, Any]
"""The values of controls, by label."""


class _Slider(widgets.IntSlider):  # type: ignore[misc]
    """Its range grows to hold any value that is assigned."""

    min: int
    max: int

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "value" and isinstance(value, int):
            self.min, self.max = min(self.min, value), max(self.max, value)
        super().__setattr__(name, value)


class NestControls:
    """The controls of one nest. Their steps are the skews, then the order, then the tiling."""

    def __init__(self, plan: Plan, loops: Sequence[str] | None) -> None:
        self._loops = _nest(plan, loops)
        self._skews = {
            (x, by): labelled(_Slider, f"skew {x} by {by}", "7em", min=-3, max=3, readout=False)
            for by, x in combinations(self._loops, 2)
        }
        orders = [(", ".join(x), x) for x in permutations(self._loops)]
        self._order = labelled(widgets.Dropdown, "order", options=orders)
        self._tiles = {
            x: labelled(widgets.IntText, f"tile {x}", "4.5em", value=1) for x in self._loops
        }
        every = [*self._skews.values(), self._order, *self._tiles.values()]
        self.controls = {control.description: control for control in every}

    def settings(self) -> Settings:
        return {label: control.value for label, control in self.controls.items()}

    def show(self, schedule: Schedule, settings: Settings) -> None:
        """Set the controls. One that has no setting gets the value at which it adds no step."""
        order = self._order_in(schedule)
        rest = {x.description: 0 for x in self._skews.values()} | {"order": order or self._loops}
        for label, control in self.controls.items():
            control.value = settings.get(label, rest.get(label, 1))
            control.disabled = order is None

    def after(self, schedule: Schedule) -> Schedule:
        """The schedule, followed by the steps that the controls describe."""
        present, order = self._order_in(schedule) or self._loops, self._order.value
        # Inner loops go first, so that each factor multiplies an index that is not yet skewed.
        for (inner, outer), factor in reversed(self._skews.items()):
            if factor.value:
                schedule = schedule.skew(inner, by=outer, factor=factor.value)
        if order != present:
            schedule = schedule.permute(order)
        sizes = {x: self._tiles[x].value for x in order if self._tiles[x].value != 1}
        return schedule.tile(sizes) if sizes else schedule

    def _order_in(self, schedule: Schedule) -> tuple[str, ...] | None:
        """The order of the nest's loops in a schedule, or None if its steps took the nest apart."""
        try:
            order = tuple(span.name for span in nested(schedule._plan, self._loops))
        except InvalidArgumentError:
            return None
        return order if set(order) == set(self._loops) else None


def _nest(plan: Plan, loops: Sequence[str] | None) -> tuple[str, ...]:
    """The given loops from the outermost, or the outer three around a deepest statement."""
    if loops is None:
        deepest = max((row.loops for row in plan.rows), key=len, default=())
        if not deepest:
            raise InvalidArgumentError(f"{plan.model.program.name} has no loop to explore")
        return deepest[:3]
    spans = nested(plan, names(loops, "loops"))
    if len(spans) > _MOST_LOOPS:
        raise InvalidArgumentError(f"explore takes up to {_MOST_LOOPS} loops, not {len(spans)}")
    return tuple(span.name for span in spans)
