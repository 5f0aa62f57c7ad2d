"""The explorer: its history of steps, its buttons, and the views that follow each change."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

import ipywidgets as widgets

from polyana.api.kernel import Kernel
from polyana.api.schedule import Schedule
from polyana.api.verdict import Verdict
from polyana.arguments import integer
from polyana.display import code, html
from polyana.display.explorer.forms import StepForm, value_of
from polyana.display.explorer.nest import NestControls, Settings
from polyana.display.explorer.parts import labelled, row
from polyana.display.explorer.snippet import Namespace, snippet
from polyana.display.html import Html
from polyana.display.plots.instances import parameters_near
from polyana.display.plots.pictures import rendered
from polyana.display.plots.request import COLOURINGS, KINDS, Request, TooManyPointsError
from polyana.display.views import code_after, verdict_html
from polyana.errors import InvalidArgumentError, PolyanaError
from polyana.transform.outline import outline


class _State(NamedTuple):
    """`schedule` is `base`, followed by the steps of the nest's controls at these settings."""

    schedule: Schedule
    base: Schedule
    settings: Settings


class Explorer(widgets.VBox):  # type: ignore[misc]
    """`controls` has each control and button by its label, and `form` is the form for a step."""

    def __init__(
        self,
        kernel: Kernel,
        loops: Sequence[str] | None,
        parameters: Mapping[str, int],
        variables: Namespace,
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise InvalidArgumentError(f"explore takes a kernel, not {type(kernel).__name__}")
        start = kernel.schedule()
        self._kernel, self._variables = kernel, variables
        self._nest = NestControls(start._plan, loops)
        self._history, self._now = [_State(start, start, {})], 0
        self._limits, self._is_busy = copy_context(), False
        self._has_chosen_sizes = bool(parameters)
        values = _first_values(kernel, parameters)
        self._sizes = {x: labelled(widgets.IntText, x, "5em", value=n) for x, n in values.items()}
        arrows = [("all", KINDS), *((x, (x,)) for x in KINDS), ("none", ())]
        self._arrows = labelled(widgets.Dropdown, "arrows", options=arrows)
        self._colour = labelled(widgets.Dropdown, "colour", options=COLOURINGS)
        self._measure_at = labelled(widgets.Text, "measure at", "16em", value=_real_sizes(kernel))
        self._buttons = buttons = self._make_buttons()
        self.form = StepForm(start, buttons["Add step"])
        drawing = [*self._sizes.values(), self._arrows, self._colour]
        others = [*buttons.values(), self._measure_at, *self._nest.controls.values(), *drawing]
        self.controls = {control.description: control for control in others}

        self._status, self._steps, self._figures = (widgets.HTML() for _ in range(3))
        self._verdict, self._notice, self._code = (widgets.HTML() for _ in range(3))
        self._picture = widgets.Image(format="png", layout={"align_self": "flex-start"})
        panel = [
            self.form,
            row(*self._nest.controls.values()),
            row(*drawing),
            row(self._measure_at, buttons["Predict misses"], buttons["Measure time"]),
            self._figures,
            row(*(buttons[x] for x in ("Undo", "Redo", "Reset", "Repair", "Auto")), self._status),
            self._steps,
        ]
        views = [self._verdict, self._notice, self._picture, self._code]
        super().__init__([widgets.VBox(panel), *views])
        for control in self._nest.controls.values():
            control.observe(partial(self._act, self._follow_nest), "value")
        for control in self._sizes.values():
            control.observe(partial(self._act, self._resize), "value")
        for control in (self._arrows, self._colour):
            control.observe(partial(self._act, self._draw), "value")
        self._act(self._show)

    @property
    def schedule(self) -> Schedule:
        """The schedule on show."""
        return self._history[self._now].schedule

    def _make_buttons(self) -> dict[str, Any]:
        kernel = self._kernel
        actions: dict[str, Callable[[], None]] = {
            "Add step": lambda: self._go_to(self.form.taken(self.schedule)),
            "Undo": partial(self._travel, -1),
            "Redo": partial(self._travel, 1),
            "Reset": lambda: self._go_to(kernel.schedule()),
            "Repair": lambda: self._go_to(self.schedule.repair()),
            "Auto": lambda: self._go_to(kernel.auto_schedule(tile=True)),
            "Predict misses": partial(self._measure, "cache_misses", "predicted misses"),
            "Measure time": partial(self._measure, "time", "measured time"),
        }
        buttons = {x: widgets.Button(description=x, layout={"width": "auto"}) for x in actions}
        for label, action in actions.items():
            buttons[label].on_click(partial(self._act, action))
        buttons["Add step"].button_style = "primary"
        return buttons

    def _act(self, action: Callable[[], None], event: object = None) -> None:
        """Run under the limits that held when the explorer was made. A refusal becomes a notice."""
        if self._is_busy:  # the explorer is moving its own controls
            return
        self._is_busy, self._notice.value = True, ""
        self._status.value = html.view(html.badge("working ..."))
        try:
            self._limits.run(action)
        except PolyanaError as error:
            self._notice.value = html.view(html.warning(error))
        finally:
            self._is_busy, self._status.value = False, ""

    def _go_to(self, schedule: Schedule) -> None:
        self._record(_State(schedule, schedule, {}))

    def _follow_nest(self) -> None:
        _, base, settings = self._history[self._now]
        try:
            schedule = self._nest.after(base)
        except PolyanaError:
            self._nest.show(base, settings)
            raise
        self._record(_State(schedule, base, self._nest.settings()))

    def _record(self, state: _State) -> None:
        if state.schedule != self.schedule:
            self._now += 1
            self._history[self._now :] = [state]
        self._history[self._now] = state
        self._show()

    def _travel(self, distance: int) -> None:
        if 0 <= self._now + distance < len(self._history):
            self._now += distance
            self._show()

    def _show(self) -> None:
        """Update every view, the quickest first. If one fails, none keeps the last schedule."""
        schedule, base, settings = self._history[self._now]
        self._nest.show(base, settings)
        self.form.offer(schedule)
        self._buttons["Undo"].disabled = not self._now
        self._buttons["Redo"].disabled = self._now == len(self._history) - 1
        self._steps.value, self._figures.value = html.view(self._steps_html()), ""
        self._judged: Verdict | None = None
        try:
            self._judged = verdict = schedule.check()
            self._verdict.value = html.view(verdict_html(verdict))
            self._code.value = html.view(html.beside(code_after(verdict)))
        except BaseException:  # an interrupt too
            self._verdict.value = self._code.value = ""
            self._set_picture(b"")
            raise
        self._buttons["Repair"].disabled = bool(verdict)
        self._draw()

    def _steps_html(self) -> Html:
        steps = code.block(snippet(self.schedule, self._variables), "python")
        loops = html.mono("\n".join(outline(self.schedule._plan)))
        return html.join([html.beside(("steps, to copy", steps)), html.folded("loops", loops)])

    def _resize(self) -> None:
        self._has_chosen_sizes = True
        self._draw()

    def _draw(self) -> None:
        picture = b""
        try:
            picture = b"" if self._judged is None else self._picture_of(self._judged)
        finally:
            self._set_picture(picture)

    def _picture_of(self, verdict: Verdict) -> bytes:
        """The picture as a PNG. Unless the user chose sizes, they are to show the witness."""
        values = {name: control.value for name, control in self._sizes.items()}
        request = Request(values, (), self._colour.value, self._arrows.value)
        if self._has_chosen_sizes:
            return rendered(verdict, request, "png")
        if not verdict.witness:
            with suppress(TooManyPointsError):
                return rendered(verdict, request, "png")
        return rendered(verdict, request._replace(values={}), "png")

    def _set_picture(self, picture: bytes) -> None:
        self._picture.value = picture
        self._picture.layout.display = None if picture else "none"

    def _measure(self, method: str, title: str) -> None:
        """Ask the kernel's own order, and the schedule, the same question."""
        self._figures.value, text = "", self._measure_at.value.strip()
        sizes = value_of(text) if text else {}
        if not isinstance(sizes, dict) or not all(isinstance(name, str) for name in sizes):
            raise InvalidArgumentError(f"give the sizes by name, as in n=256, not as {text!r}")
        rows = []
        if self.schedule.steps:
            rows.append(["with these steps", repr(getattr(self.schedule, method)(**sizes))])
        sizes = {x: n for x, n in sizes.items() if x not in self.schedule._plan.sizes}
        rows.insert(0, ["as written", repr(getattr(self._kernel, method)(**sizes))])
        self._figures.value = html.view(html.table(["", title + (text and f" at {text}")], rows))

    def __repr__(self) -> str:
        return f"<controls for {self._kernel.name}: run this cell in Jupyter to use them>"


def _first_values(kernel: Kernel, given: Mapping[str, int]) -> dict[str, int]:
    """The picture's first values: for all parameters, and for the indices that are sliced."""
    request = Request({name: integer(value, name) for name, value in given.items()})
    request.check_names(list({x.node.index: x for x in kernel._model.loops}), kernel.parameters)
    return _sizes_near(kernel, request, 7, 4) | dict(request.values)


def _real_sizes(kernel: Kernel) -> str:
    sizes = _sizes_near(kernel, Request({}), 256, 32)
    return ", ".join(f"{name}={value}" for name, value in sizes.items())


def _sizes_near(kernel: Kernel, request: Request, shallow: int, deep: int) -> dict[str, int]:
    size = shallow if all(loop.depth <= 3 for loop in kernel.loops) else deep
    return parameters_near(kernel._model, request, dict.fromkeys(kernel.parameters, size))
