"""An emission made callable, as compiled C or as Python."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.nodes import written_arrays
from polyana.runtime.routine import Routine
from polyana.sparse.environment import Environment
from polyana.sparse.operands import Plan
from polyana.sparse.tuning import HELPERS, flags_for, with_prefetches
from polyana.sparse.variables import Types
from polyana.writers.python import to_python


class Code:
    """It is C if values have a type. Each argument is a name, an operand, a role and a level."""

    def __init__(self, plan: Plan, types: Types, counting: bool) -> None:
        program, parts, _ = Environment(plan, types, counting).emit()
        numbers = {operand.access: number for number, operand in enumerate(plan.operands)}
        self.arguments = [
            (name, numbers[access] if access else None, role, level)
            for name, (access, role, level) in parts.items()
        ]
        self.routine: Routine | None = None
        if types.values:
            tuned = replace(program, body=with_prefetches(program.body))
            self.routine = Routine(tuned, flags_for(plan), HELPERS)
            return
        # The text holds only identifiers and numbers that the writer spelled.
        defined: dict[str, Any] = {}
        exec(to_python(replace(program, name="pa_entry")), defined)
        self.function = defined["pa_entry"]
        # Positions are multiplied, so they must be Python's integers, which do not wrap.
        self.listed = {name for name, part in parts.items() if part.role in ("pos", "crd")}
        self.listed -= written_arrays(program.body)

    def __call__(self, arguments: Mapping[str, Any]) -> None:
        if self.routine:
            self.routine(arguments, arguments)
            return
        plain = [
            x.tolist() if name in self.listed else x[()] if isinstance(x, np.ndarray) else x
            for name, x in arguments.items()
        ]
        try:
            with np.errstate(all="ignore"):
                self.function(*plain)
        except OverflowError:
            raise UnsupportedError("a product of constants does not fit in 64 bits") from None
