"""Counts as formulas."""

from polyana.api.base import DependenceBase, KernelBase, LoopBase, StatementBase


class KernelCounts(KernelBase):
    pass


class StatementCounts(StatementBase):
    __slots__ = ()


class LoopCounts(LoopBase):
    __slots__ = ()


class DependenceCounts(DependenceBase):
    __slots__ = ()
