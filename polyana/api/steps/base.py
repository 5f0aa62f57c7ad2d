"""What the classes of steps share."""

from __future__ import annotations

from typing import Any, Self

from polyana.api.views import Loop, Statement
from polyana.transform.steps.catalog import Step

LoopName = str | Loop
PartName = str | Loop | Statement


class Steps:
    __slots__ = ()

    def _then(self, step: Step) -> Self:
        """The schedule with one more step."""
        raise NotImplementedError


def one_list(items: tuple[Any, ...]) -> Any:
    """Names may be given one by one, or as a list."""
    return items[0] if len(items) == 1 and isinstance(items[0], list | tuple) else items
