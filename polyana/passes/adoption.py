"""A program from a user's hands, brought to the form that readers give."""

from __future__ import annotations

from dataclasses import replace

from polyana.ir.nodes import Program
from polyana.ir.validation import canonical
from polyana.passes.normalize import normalize
from polyana.passes.premises import guarded, with_premises
from polyana.passes.steps import with_settled_steps


def adopted(program: Program) -> Program:
    """A user's program, validated and named. Its source no longer describes its body."""
    program = canonical(program)
    kernel = normalize(with_settled_steps(program), keep_names=True)
    if steps := kernel.assumptions[len(program.assumptions) :]:
        general = normalize(with_settled_steps(program, assume=False), keep_names=True)
        kernel = with_premises(kernel, steps, guarded(general))
    return replace(kernel, transformed=True)
