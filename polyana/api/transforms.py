"""Questions about transformations. Their machinery loads on first use."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, cast

from polyana.api.base import KernelBase, LoopBase

if TYPE_CHECKING:
    from polyana.api.kernel import Kernel
    from polyana.api.schedule import Schedule
    from polyana.transform.order import Subject
    from polyana.transform.steps import Step


class KernelTransforms(KernelBase):
    @cached_property
    def _subject(self) -> Subject:
        from polyana.transform.order import Subject

        return Subject(self._model, lambda: self._dependences)

    def schedule(self, steps: Iterable[Step] | str = ()) -> Schedule:
        """The kernel's own order, followed by `steps`: a list, or the text of `to_json`."""
        from polyana.api.schedule import Schedule

        start = Schedule(cast("Kernel", self), (), self._subject.plan)
        return start if isinstance(steps, tuple) and not steps else start.replay(steps)


class LoopTransforms(LoopBase):
    __slots__ = ()
