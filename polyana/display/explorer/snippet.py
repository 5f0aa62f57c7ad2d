"""A schedule as Python that runs when it is pasted into a cell."""

from __future__ import annotations

import re
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

from polyana.api.kernel import Kernel
from polyana.api.schedule import Schedule
from polyana.errors import PolyanaError
from polyana.transform.steps.tiling import numbered

Namespace = MutableMapping[str, Any]

_WIDEST = 80


def snippet(schedule: Schedule, variables: Namespace) -> str:
    """The schedule as an expression over the user's `variables`.

    If none of them leads to its kernel, this adds one that holds it.
    """
    calls = [f"{_expression(schedule.kernel, variables)}.schedule()", *map(repr, schedule.steps)]
    line = ".".join(calls)
    return line if len(line) <= _WIDEST else "(\n    " + "\n    .".join(calls) + "\n)"


def _expression(kernel: Kernel, variables: Namespace) -> str:
    # IPython keeps recent results in `_` and `_3`, and overwrites them.
    held = {x: y for x, y in variables.items() if isinstance(y, Kernel) and not x.startswith("_")}
    for name, other in sorted(held.items(), key=lambda entry: entry[1] is not kernel):
        with suppress(PolyanaError):
            if (calls := _narrowing(other, kernel)) is not None:
                return name + calls
    name = numbered(re.sub(r"\W", "_", f"explored_{kernel.name}"), variables)
    variables[name] = kernel
    return name


def _narrowing(wide: Kernel, kernel: Kernel) -> str | None:
    """The calls of `bind` and `assume` that make one kernel of another, if there are any."""
    if wide.name != kernel.name:
        return None
    calls = ""
    if values := {x: n for x, n in kernel.program.bound if x in wide.parameters}:
        wide = wide.bind(**values)
        calls = f".bind({', '.join(f'{x}={n}' for x, n in values.items())})"
    for condition in kernel.assumptions:
        if condition not in wide.assumptions:
            wide, calls = wide.assume(condition), f"{calls}.assume({condition!r})"
    return calls if wide == kernel else None
