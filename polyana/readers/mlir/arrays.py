"""The variable that stands for a buffer or a tensor, with what its type says about memory."""

from __future__ import annotations

import re
from typing import Any

from polyana.ir.expressions import Expr
from polyana.ir.nodes import Array
from polyana.readers.mlir.syntax.tree import Type


def array_of(
    name: str, shape: tuple[Expr | None, ...], type: Type, storage: Any, contents: Any = None
) -> Array:
    dtype = type.element.dtype if type.element else None
    size = _bytes(type.element) if type.element and not dtype else None
    return Array(
        name, shape, dtype, storage, contents, cell_bytes=size, is_row_major=_is_row_major(type)
    )


def _bytes(cell: Type) -> int | None:
    """LLVM pads an integer, and a vector of one dimension, to a power of two."""
    count, part = 1, cell.number
    if cell.kind == "vector" and cell.element and cell.shape and len(cell.shape) == 1:
        count, part = cell.shape[0] or 0, cell.element.number
    elif match := re.fullmatch(r"complex<(\w+)>", cell.name):
        count, part = 2, Type.named(match[1]).number
    bits = count * part.width if part else 0
    return 1 << ((bits - 1) // 8).bit_length() if bits else None


def _is_row_major(type: Type) -> bool:
    """Whether any strides that are written out are the usual ones."""
    usual: int | None = 1
    for stride, extent in zip(reversed(type.strides or ()), reversed(type.shape or ())):
        if stride is None or stride != usual:
            return False
        usual = None if extent is None else stride * extent
    return True
