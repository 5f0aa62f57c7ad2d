"""The loop IR: what every reader gives, every writer prints, and users' own passes rewrite.

`Kernel.program` is a kernel's IR, and `Kernel.from_program` makes a kernel of one. The names in
`__all__` are public; the modules behind them are not.
"""

from polyana.ir.builder import Builder
from polyana.ir.expressions import Cast, Index, Literal, Op, Opaque, Parameter, Ref, Span
from polyana.ir.nodes import Array, If, Loop, Program, Statement
from polyana.ir.traversal import rewrite, walk
from polyana.ir.validation import InvalidProgramError

__all__ = [
    "Array",
    "Builder",
    "Cast",
    "If",
    "Index",
    "InvalidProgramError",
    "Literal",
    "Loop",
    "Op",
    "Opaque",
    "Parameter",
    "Program",
    "Ref",
    "Span",
    "Statement",
    "rewrite",
    "walk",
]
