"""Questions about transformations."""

from polyana.api.base import KernelBase, LoopBase


class KernelTransforms(KernelBase):
    pass


class LoopTransforms(LoopBase):
    __slots__ = ()
