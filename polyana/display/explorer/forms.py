"""A form for each step in the catalog, made from the signature of its `Schedule` method."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from polyana.api.schedule import Schedule
from polyana.display import html
from polyana.display.explorer.parts import labelled, row
from polyana.errors import InvalidArgumentError
from polyana.transform.plan import Plan
from polyana.transform.steps.catalog import STEP_NAMES

_QUOTED = r""""[^"]*"|'[^']*'"""
_NAME = r"(?<![\w.])(?!(?:True|False|None)\b)[^\W\d][\w.]*"
_SEVERAL = re.compile(r"Sequence|Iterable")
_SNUG = {"width": "auto"}
_PART = re.compile(r"Loop|Part|Statement")


def value_of(text: str) -> Any:
    """What was typed in a box: a Python literal, in which names and dicts need no punctuation.

    >>> value_of("i, j.1"), value_of("i: 32, j: [Tj, 4]"), value_of("n=100")
    (('i', 'j.1'), {'i': 32, 'j': ['Tj', 4]}, {'n': 100})
    """

    def spelled(match: re.Match[str]) -> str:
        return match["quoted"] or (":" if match[0] == "=" else repr(match[0]))

    literal = re.sub(rf"(?P<quoted>{_QUOTED})|{_NAME}|=", spelled, text.strip())
    if ":" in re.sub(_QUOTED, "", literal) and not literal.startswith(("{", "[")):
        literal = f"{{{literal}}}"
    try:
        return ast.literal_eval(literal)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise InvalidArgumentError(
            f"cannot read {text!r}; write a number, a list such as i, j, or pairs such as "
            "i: 32, j: 32, with quotes around any formula"
        ) from None


class StepForm(widgets.VBox):  # type: ignore[misc]
    """A menu of the steps, and `fields` for the arguments of the one that is chosen."""

    def __init__(self, schedule: Schedule, button: Any) -> None:
        self.menu = labelled(widgets.Dropdown, "step", options=sorted(STEP_NAMES), value="tile")
        self.fields: dict[str, Any] = {}
        self._schedule, self._button = schedule, button
        self._row, self._help = row(), widgets.HTML()
        super().__init__([self._row, self._help])
        self.menu.observe(self._fill, "value")
        self._fill()

    def offer(self, schedule: Schedule) -> None:
        """List the loops, statements and arrays of this schedule."""
        old, self._schedule = self._schedule._plan, schedule
        if any(_choices(x, old) != _choices(x, schedule._plan) for x in self._parameters()):
            self._fill()

    def taken(self, schedule: Schedule) -> Schedule:
        """The schedule with the step that the form describes."""
        listed, named = [], {}
        for parameter in self._parameters():
            value = _argument(parameter, self.fields[parameter.name].value)
            if parameter.kind is parameter.VAR_POSITIONAL:
                listed.append(value)
            else:
                named[parameter.name] = value
        return self._method()(schedule, *listed, **named)

    def _method(self) -> Callable[..., Schedule]:
        method: Callable[..., Schedule] = getattr(Schedule, self.menu.value)
        return method

    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self._method()).parameters.values())[1:]

    def _fill(self, change: object = None) -> None:
        stale, plan = self.fields, self._schedule._plan
        self.fields, taken = {}, list[Any]()
        for parameter in self._parameters():
            self.fields[parameter.name] = field = _field(parameter, plan, taken)
            taken.append(field.value)
        self._row.children = [self.menu, *self.fields.values(), self._button]
        for field in stale.values():
            field.close()
        self._help.value = html.view(_help(inspect.getdoc(self._method()) or ""))


def _help(docstring: str) -> html.Html:
    """What a step does, with the rest of what is said about it folded away."""

    def line(text: str) -> html.Html:
        return html.line(*[html.mono(x) if n % 2 else x for n, x in enumerate(text.split("`"))])

    summary, _, rest = re.split(r"Raises:|Examples:|>>>", docstring)[0].partition("\n\n")
    lines = re.split(r"\n\n|\n {4}(?=[*\w]+: )", rest.replace("Args:", ""))
    details = html.join(line(x) for x in lines if x.strip())
    return html.join([line(summary), html.folded("more about it", details) if details else ""])


def _choices(parameter: inspect.Parameter, plan: Plan) -> list[str]:
    """The names that an argument can take, if it takes names."""
    kind = str(parameter.annotation)
    if parameter.name == "array":
        return list(plan.model.arrays)
    statements = list(map(plan.name, plan.rows)) * bool(re.search("Part|Statement", kind))
    return [*plan.loop_names(), *statements] if _PART.search(kind) else []


def _field(parameter: inspect.Parameter, plan: Plan, taken: list[Any]) -> Any:
    """A menu starts at a name that the fields before it have not `taken`."""
    name, kind, default = parameter.name, str(parameter.annotation), parameter.default
    choices = _choices(parameter, plan)
    if kind == "bool":
        return widgets.Checkbox(default is True, description=name, indent=False, layout=_SNUG)
    if choices and not _SEVERAL.search(kind):
        if default is None:
            options = [("(default)", None), *zip(choices, choices)]
            return labelled(widgets.Dropdown, name, options=options)
        first = next((x for x in choices if x not in taken), choices[0])
        return labelled(widgets.Dropdown, name, options=choices, value=first)
    loops = plan.loop_names()
    nest = [x for x in max((y.loops for y in plan.rows), key=len, default=()) if x in loops]
    examples = {
        "sizes": ", ".join(f"{x}: 32" for x in loops),
        "matrix": "[[1, 0], [1, 1]]",
        "condition": "2 * i < N",
        "groups": "[[S0], [S1, S2]]",
        "maps": "S0: '(i, j) -> (j, i)'",
    }
    hint = examples.get(name, ", ".join(nest) if choices else "")
    text = "" if default in (parameter.empty, None, ()) else str(default)
    width = "7em" if kind.startswith(("int", "bool")) else "20em"
    return labelled(widgets.Text, name, width, value=text, placeholder=hint and f"such as {hint}")


def _argument(parameter: inspect.Parameter, given: object) -> Any:
    kind = str(parameter.annotation)
    if not isinstance(given, str):
        return given
    if not given.strip():
        if parameter.default is parameter.empty:
            raise InvalidArgumentError(f"this step needs a value for {parameter.name}")
        return parameter.default
    if _PART.search(kind) and not _SEVERAL.search(kind):
        return given
    try:
        value = value_of(given)
    except InvalidArgumentError:
        if kind not in ("str", "int | str", "Any"):
            raise
        return given  # a formula, or isl's text
    alone = isinstance(value, str) or (type(value) is int and kind.startswith("Sequence"))
    return [value] if alone and _SEVERAL.search(kind) else value
