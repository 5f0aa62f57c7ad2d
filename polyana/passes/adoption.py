"""A program from a user's hands, brought to the form that readers give."""

from __future__ import annotations

from dataclasses import replace

from polyana.ir.nodes import Program
from polyana.ir.validation import canonical
from polyana.passes.normalize import normalize
from polyana.passes.steps import with_settled_steps


def adopted(program: Program) -> Program:
    """Validated and named. Its source no longer describes its body."""
    program = with_settled_steps(canonical(program))
    return replace(normalize(program, keep_names=True), transformed=True)
