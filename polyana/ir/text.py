"""The printers of expressions and nodes, under one name."""

from polyana.ir.expressions import show
from polyana.ir.nodes import show_header, show_statement

__all__ = ["show", "show_header", "show_statement"]
