"""MLIR's `dense<...>` constants, to and from text and NumPy."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any

from polyana.budget import check_limit, current_limits, limit_error
from polyana.errors import InvalidArgumentError, Location, SourceError, UnsupportedError
from polyana.ir.elements import ElementType

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_SPACE = r"(?:\s|//[^\n]*)*+"
_TOKEN = re.compile(_SPACE + r'("[^"\n]*"|-?\s*[0-9](?:[eE][-+]|[\w.])*|\w+|\S|\Z)')
_EXTENT = re.compile(_SPACE + r"([0-9]{1,18})\s*x")
_LONGEST_LIST = 100  # MLIR prints more elements than this in hex
_SIZE = "the size of this constant"


@dataclass(frozen=True, slots=True, repr=False)
class DenseElements:
    """A constant tensor or vector of integers or floats. Make one with `parse` or `from_numpy`.

    >>> table = DenseElements.parse("dense<[[7, 7], [7, 7]]> : tensor<2x2xindex>")
    >>> table.is_splat, str(table)
    (True, 'dense<7> : tensor<2x2xindex>')
    """

    shape: tuple[int, ...]
    _element: ElementType
    _data: bytes  # little-endian and row-major; a splat keeps one element
    _container: str = "tensor"

    def __post_init__(self) -> None:
        first = self._data[: self._element.size] if prod(self.shape) else b""
        if not first or self._data == first * (len(self._data) // len(first)):
            object.__setattr__(self, "_data", first)

    @staticmethod
    def parse(text: str) -> DenseElements:
        """Read `dense<...> : tensor<...>`, or the same of a `vector`."""
        if not isinstance(text, str):
            raise InvalidArgumentError(f"expected text to parse, not {text!r}")
        reader = _Reader(text, 0, "")
        reader.expect("dense", "<")
        literal = reader.start
        closing = re.compile(r"(?://[^\n]*|[^>])*+").match(text, literal)
        reader.seek(closing.end() if closing else literal)
        reader.expect(">", ":")
        container, shape, element = reader.shaped_type()
        reader.expect("")
        return read_literal(text, literal, "", shape, element, container)

    @staticmethod
    def from_numpy(array: ArrayLike, element_type: str | None = None) -> DenseElements:
        """A tensor of `array`'s values, by default of the type that matches its own.

        >>> print(DenseElements.from_numpy([1, 2], "index"))
        dense<[1, 2]> : tensor<2xindex>
        """
        import numpy as np

        try:
            values = np.asarray(array)
        except ValueError as error:
            raise InvalidArgumentError(f"this is not an array: {error}") from None
        kind, width = values.dtype.kind, 8 * values.itemsize
        own = {"b": "i1", "i": f"i{width}", "u": f"ui{width}", "f": f"f{width}"}.get(kind)
        if own is None:
            raise InvalidArgumentError(f"a dense constant cannot hold {values.dtype} values")
        element = ElementType.named(str(element_type or own))
        if element is None:
            raise InvalidArgumentError(f"{element_type or own!r} is not an integer or float type")
        if kind == "f" and not element.is_float:
            raise InvalidArgumentError(f"{element.name} needs integers, not {values.dtype} values")
        check_limit("dense_elements", values.size, _SIZE)
        if element.dtype == values.dtype.name:
            data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        else:
            data = _pack(map(element.encode, values.ravel().tolist()), element)
        return DenseElements(values.shape, element, data)

    @property
    def element_type(self) -> str:
        """MLIR's name for the type of an element."""
        return self._element.name

    @property
    def is_splat(self) -> bool:
        """Whether there are elements, and all have the same bits."""
        return len(self._data) == self._element.size

    def _bits(self) -> list[int]:
        size, data = self._element.size, self._data
        return [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]

    def values(self) -> tuple[int | float, ...]:
        """The elements in row-major order. Signless integers read as signed, except `i1`."""
        check_limit("dense_elements", prod(self.shape), _SIZE)
        values = tuple(map(self._element.decode, self._bits()))
        return values * prod(self.shape) if self.is_splat else values

    def to_numpy(self) -> NDArray[Any]:
        """A new array. `index` is `int64`; a type that NumPy lacks takes the next wider one."""
        import numpy as np

        element = self._element
        check_limit("dense_elements", prod(self.shape), _SIZE)
        if element.width > 64 or len(self.shape) > 64 or prod(filter(None, self.shape)) >> 56:
            raise UnsupportedError(f"NumPy has no array like {self._type()}")
        if element.dtype:
            stored = np.frombuffer(self._data, np.dtype(element.dtype).newbyteorder("<"))
            flat = stored.astype(element.dtype)
        else:
            size = 1 << (element.size - 1).bit_length()
            wider = "f4" if element.is_float else f"{'u' if element.signs == 'u' else 'i'}{size}"
            flat = np.array([element.decode(bits) for bits in self._bits()], wider)
        return np.full(self.shape, flat[0]) if self.is_splat else flat.reshape(self.shape)

    def _type(self) -> str:
        return f"{self._container}<{''.join(f'{n}x' for n in self.shape)}{self.element_type}>"

    def __str__(self) -> str:
        return f"dense<{literal_of(self)}> : {self._type()}"

    def __repr__(self) -> str:
        return f"DenseElements.parse({str(self)!r})"


def of_values(
    values: Iterable[int | float], shape: Sequence[int], element: ElementType
) -> DenseElements:
    """A tensor of row-major values."""
    return DenseElements(tuple(shape), element, _pack(map(element.encode, values), element))


def first_of(dense: DenseElements) -> int | float:
    """The first element, which is all that a splat of any size has to tell."""
    return dense._element.decode(int.from_bytes(dense._data[: dense._element.size], "little"))


def literal_of(dense: DenseElements) -> str:
    """What stands between `dense<` and `>`."""
    element, data = dense._element, dense._data
    if len(data) > _LONGEST_LIST * element.size:
        if element.width == 1:  # eight to a byte, the first lowest
            bits = int(bytes(48 + bit for bit in reversed(data)), 2)
            data = bits.to_bytes((len(data) + 7) // 8, "little")
        return f'"0x{data.hex().upper()}"'
    items = [element.show(bits) for bits in dense._bits()]
    for extent in reversed(dense.shape) if len(items) > 1 else ():
        items = [f"[{', '.join(items[i : i + extent])}]" for i in range(0, len(items), extent)]
    return "".join(items)


def read_literal(
    text: str, offset: int, file: str, shape: Sequence[int], element: ElementType, container: str
) -> DenseElements:
    """The constant of a known type whose literal starts at `offset`, after `dense<`."""
    reader, count = _Reader(text, offset, file), prod(shape)
    if reader.token == ">":
        if count:
            raise reader.error(f"the type has {count} elements, but none is given")
        data = b""
    elif reader.token == "[":
        reader.check_size(count)
        data = _pack(reader.nested(shape, element), element)
    elif reader.token.startswith('"'):
        data = reader.hexadecimal(count, element)
    else:
        data = _pack([reader.number(element)], element)
    reader.expect(">")
    return DenseElements(tuple(shape), element, data, container)


def _pack(elements: Iterable[int], element: ElementType) -> bytes:
    data, size = bytearray(), element.size
    for bits in elements:
        data += bits.to_bytes(size, "little")
    return bytes(data)


class _Reader:
    def __init__(self, text: str, offset: int, file: str) -> None:
        self.text, self.file = text, file
        self.seek(offset)

    def seek(self, offset: int) -> None:
        match = _TOKEN.match(self.text, offset)
        assert match  # the pattern accepts any character, and the end
        self.token, self.start, self.end = match[1], match.start(1), match.end()

    def error(self, problem: str) -> SourceError:
        return SourceError.at(problem, self.text, self.start, self.file)

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if self.token != token:
                wanted, found = (repr(x[:40]) if x else "the end" for x in (token, self.token))
                raise self.error(f"expected {wanted}, found {found}")
            self.seek(self.end)

    def check_size(self, count: int) -> None:
        if count > current_limits().dense_elements:
            place = self.error("")
            raise limit_error(
                "dense_elements", _SIZE, Location(self.file, place.line, place.column)
            )

    def shaped_type(self) -> tuple[str, list[int], ElementType]:
        container, shape = "vector" if self.token == "vector" else "tensor", []
        self.expect(container, "<")
        while extent := _EXTENT.match(self.text, self.start):
            shape.append(int(extent[1]))
            check_limit("nesting", len(shape), "the rank of this constant")
            self.seek(extent.end())
        element = ElementType.named(self.token)
        if element is None:
            raise self.error("expected a constant size, or an integer, index or float type")
        self.expect(self.token, ">")
        return container, shape, element

    def number(self, element: ElementType) -> int:
        try:
            bits = element.parse("".join(self.token.split()))
        except InvalidArgumentError as error:
            raise self.error(str(error)) from None
        self.seek(self.end)
        return bits

    def nested(self, shape: Sequence[int], element: ElementType) -> Iterable[int]:
        """The elements of lists within lists, whose lengths must be `shape`."""
        counts: list[int] = []  # of the items so far in each open list
        while True:
            if (self.token == "[") != (len(counts) < len(shape)):
                raise self.error(f"the type has rank {len(shape)}, so lists nest that deep")
            if self.token == "[":
                self.expect("[")
                counts.append(0)
                if self.token != "]":
                    continue
            else:
                yield self.number(element)
                counts[-1] += 1
            while self.token == "]":
                if (count := counts.pop()) != shape[len(counts)]:
                    wanted = shape[len(counts)]
                    raise self.error(f"this list has {count} items, but the type has {wanted}")
                self.expect("]")
                if not counts:
                    return
                counts[-1] += 1
            self.expect(",")
            if counts[-1] >= shape[len(counts) - 1]:
                raise self.error(f"the type has only {shape[len(counts) - 1]} items in this list")

    def hexadecimal(self, count: int, element: ElementType) -> bytes:
        digits = self.token[3:-1]
        if not re.fullmatch(r'"0x[0-9a-fA-F]*+"', self.token) or len(digits) % 2:
            raise self.error('expected "0x" and two hex digits for each byte')
        data, size = bytes.fromhex(digits), element.size
        splat = data in (b"\0", b"\xff") if element.width == 1 else len(data) == size
        if not splat:
            self.check_size(count)
            needed = (count + 7) // 8 if element.width == 1 else count * size
            if len(data) != needed:
                raise self.error(f"these are {len(data)} bytes, but the type needs {needed}")
        if element.width == 1:
            data = bytes(data[i // 8] >> i % 8 & 1 for i in range(1 if splat else count))
        elif element.width % 8:
            words = (data[i : i + size] for i in range(0, len(data), size))
            data = _pack((int.from_bytes(x, "little") % 2**element.width for x in words), element)
        self.seek(self.end)
        return data
