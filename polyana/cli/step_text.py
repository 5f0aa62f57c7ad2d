"""A step as typed on the command line: a call of a `Schedule` method, with quotes optional."""

from __future__ import annotations

import ast
import inspect
import re
from typing import Any

from polyana.api.schedule import Schedule
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.transform.steps.catalog import STEP_NAMES

_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
_BARE_CONDITION = re.compile(r"""([^,]*,(?:\s*condition\s*=(?!=))?)([^'"]*)""")
_WORD = re.compile(r"""('[^']*'|"[^"]*"|\d[\w.]*|[%\w$][\w.$]*)(\s*=)?""")


def with_step(schedule: Schedule, text: str) -> Schedule:
    """The schedule after a step such as `skew(j, by=i)` or `tile(i.0=32, j=32)`."""
    call = _CALL.fullmatch(text)
    malformed = InvalidArgumentError(f"write a step as a call, such as 'skew(j, by=i)': {text!r}")
    if call is None:
        raise malformed
    name, inside = call.groups()
    if name not in STEP_NAMES:
        raise UnknownNameError("step", name, STEP_NAMES)
    if name == "split" and (bare := _BARE_CONDITION.fullmatch(inside)):
        inside = f"{bare[1]} {bare[2].strip()!r}"
    try:
        items = iter(ast.literal_eval(f"[{_WORD.sub(_as_literal, inside)}]"))
        values: list[Any] = []
        keywords: dict[str, Any] = {}
        for item in items:
            if item is ...:
                key = next(items)
                keywords[key] = next(items)
            else:
                values.append(item)
    except (ValueError, SyntaxError, TypeError, StopIteration, RecursionError, MemoryError):
        raise malformed from None
    if name == "tile" and not values:
        values, keywords = [keywords], {}
    method = getattr(schedule, name)
    try:
        inspect.signature(method).bind(*values, **keywords)
    except TypeError as error:
        raise InvalidArgumentError(f"{text}: {error}") from None
    result: Schedule = method(*values, **keywords)
    return result


def _as_literal(match: re.Match[str]) -> str:
    """A bare name gets quotes, and `name=` becomes the list items `..., "name",`."""
    word, is_key = match.groups()
    plain = word[0] in "'\"" or word[0].isdigit() or word in ("True", "False", "None")
    literal = word if plain else repr(word)
    return f"..., {literal}," if is_key else literal
