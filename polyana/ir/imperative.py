"""What an emitter needs beyond counted loops. Writers print it; the analysis never sees it."""

from __future__ import annotations

from dataclasses import dataclass

from polyana.ir.nodes import If


@dataclass(frozen=True, slots=True)
class While(If):
    """An `If` with no `orelse` that repeats until its condition fails."""
