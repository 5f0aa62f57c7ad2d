"""Kernels from files, text and Python functions."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, overload

from polyana.api.decorated import DecoratedKernel
from polyana.api.kernel import Kernel
from polyana.api.languages import FORMATS, LANGUAGES
from polyana.budget import check_limit
from polyana.errors import (
    InvalidArgumentError,
    Location,
    PolyanaError,
    SourceError,
    UnknownNameError,
)
from polyana.ir.nodes import Loop, Program, nodes_in
from polyana.readers.failures import collecting

PathLike = str | os.PathLike[str]
Includes = PathLike | Iterable[PathLike]
Defines = Mapping[str, object] | None
Like = Mapping[str, object] | None


def load(
    path: PathLike,
    function: str | None = None,
    include: Includes = (),
    define: Defines = None,
    *,
    like: Like = None,
) -> Kernel:
    """Read the kernel of a file. The file is never executed.

    Args:
        path: A `.c`, `.cpp`, `.mlir`, `.py` or `.scop` file.
        function: The function to read, if the file has several with loops.
        include: Folders to search for headers, as with a C compiler's `-I`.
        define: Macros by name, as with `-D`.
        like: Examples of a Python function's arguments, by name: arrays, numbers, or text such as
            `"float64[:,:]"`. An example gives a rank and a type, never a size or a value. It is
            needed only where the source leaves a rank open.

    Raises:
        SourceError: The file cannot be read, has no kernel or several, or leaves a rank open.
        UnknownNameError: There is no such function.
        LimitError: The file is too large or too deeply nested.

    Examples:
        >>> import polyana as pa
        >>> pa.load("examples/diffusion.py", like={"u": "float32[:,:]"}).arrays["u"].dtype
        'float32'
    """
    options = _options(include, define, like, outermost=True)
    return _only(_read(*_text_of(path), str(path), function, options), str(path))


def load_all(
    path: PathLike,
    function: str | None = None,
    include: Includes = (),
    define: Defines = None,
    *,
    errors: list[PolyanaError] | None = None,
    like: Like = None,
) -> list[Kernel]:
    """Read every kernel of a file, in source order.

    Args:
        path: As for `load`.
        function: Read only the function with this name.
        include: As for `load`.
        define: As for `load`.
        errors: A list that takes the error of each function that cannot be read, so that the others
            still load. Each error has the function's name as its `function`.
        like: As for `load`.

    Raises:
        SourceError: A function cannot be read, and there is no `errors`. A fault of the whole file,
            such as a missing header, is always raised.

    Examples:
        >>> import polyana as pa
        >>> errors = []
        >>> [k.name for k in pa.load_all("examples/matmul.c", errors=errors)], errors
        (['matmul'], [])
    """
    if errors is not None and not isinstance(errors, list):
        raise InvalidArgumentError(f"errors takes a list to add the errors to, not {errors!r}")
    with collecting(errors):
        return _read(*_text_of(path), str(path), function, _options(include, define, like))


def _text_of(path: PathLike) -> tuple[str, str]:
    """The text of a file, and its format."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"expected the path of a file, not {path!r}")
    file, location = Path(path), Location(str(path))
    if file.suffix.lower() not in FORMATS:
        raise SourceError(
            "unknown kind of file", location, "give a .c, .mlir or .py file, or a .cpp or .scop"
        )
    try:
        check_limit("file_bytes", file.stat().st_size, "the size of this file", location)
        # Bytes that are not UTF-8 can stand in comments; anywhere else the reader refuses them.
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise SourceError(f"cannot read this file: {error.strerror}", location) from None
    return text, FORMATS[file.suffix.lower()]


def loads(
    text: str,
    format: str = "c",
    function: str | None = None,
    include: Includes = (),
    define: Defines = None,
    *,
    like: Like = None,
) -> Kernel:
    """Read a kernel from text.

    Args:
        text: The source.
        format: "c", "c++", "mlir", "python" or "openscop".
        function: As for `load`.
        include: As for `load`.
        define: As for `load`.
        like: As for `load`.

    Raises:
        SourceError: The text cannot be read, has no kernel or several, or leaves a rank open.
        UnknownNameError: There is no such format or function.

    Examples:
        >>> import polyana as pa
        >>> k = pa.loads("def f(A, x): return A @ x", "python", like={"A": [[1.0]], "x": [1.0]})
        >>> k.assumptions
        ('A_shape1 == x_shape0',)
    """
    if not isinstance(text, str):
        raise InvalidArgumentError(f"expected source text, not {type(text).__name__}")
    if format not in LANGUAGES:
        raise UnknownNameError("format", format, LANGUAGES)
    check_limit("file_bytes", len(text), "the size of this text")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    options = _options(include, define, like, outermost=True)
    return _only(_read(text, format, "<string>", function, options), "<string>")


@overload
def kernel(function: Callable[..., Any], *, like: Like = None) -> Kernel: ...
@overload
def kernel(*, like: Like = None) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Callable[..., Any] | None = None, *, like: Like = None) -> Any:
    """Decorate a Python function to read its source as a kernel. It can still be called.

    Ranks that neither `like` nor the source settle are taken from the first call. Until then, any
    question about the kernel raises a `SourceError`.

    Args:
        function: A function that is defined in a file, in IPython or in a notebook cell.
        like: Examples of its arguments, as for `load`. Write `@pa.kernel(like={...})`.

    Raises:
        SourceError: The function cannot be read, or Python has not kept its source.

    Examples:
        >>> import polyana as pa
        >>> @pa.kernel
        ... def double(A):
        ...     A[:] = 2 * A
        >>> double.loop("A_0").parallel
        True
    """
    return partial(kernel, like=like) if function is None else DecoratedKernel(function, like)


def path_list(paths: PathLike | Iterable[PathLike] | None) -> list[str]:
    """One path or several, as a list."""
    return [str(paths)] if isinstance(paths, str | os.PathLike) else list(map(str, paths or ()))


def _options(
    include: Includes, define: Defines, like: Like, outermost: bool = False
) -> dict[str, Any]:
    macros = {name: "1" if x is None else str(x) for name, x in (define or {}).items()}
    return {"include": path_list(include), "define": macros, "like": like, "outermost": outermost}


def _read(
    text: str, format: str, file: str, function: str | None, options: Mapping[str, Any]
) -> list[Kernel]:
    return [Kernel(program) for program in LANGUAGES[format].read(text, file, function, options)]


def _only(kernels: list[Kernel], file: str) -> Kernel:
    if not kernels:
        raise SourceError("there is no function with loops", Location(file))
    kernels = [kernel for kernel in kernels if _has_loops(kernel._program)] or kernels
    if len(kernels) > 1:
        names = ", ".join(kernel.name for kernel in kernels)
        raise SourceError(
            f"there are {len(kernels)} kernels ({names})",
            Location(file),
            "choose one with function=, or use load_all",
        )
    return kernels[0]


def _has_loops(program: Program) -> bool:
    return any(isinstance(node, Loop) for node in nodes_in(program.body))
