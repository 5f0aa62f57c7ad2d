"""The system's C compiler, which `CC` names, and the libraries that it builds."""

from __future__ import annotations

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from polyana.runtime.errors import CompilerError

# Without contraction into fused multiply-adds, results do not depend on the loops' shape.
_ALWAYS = ("-std=c99", "-shared", "-fPIC", "-fwrapv", "-ffp-contract=off", "-fno-math-errno")


def compiler() -> tuple[str, ...] | None:
    """The command that compiles C, or None if there is no such program."""
    return _command(os.environ.get("CC") or "cc", os.environ.get("PATH"))


@lru_cache(maxsize=8)
def _command(text: str, path: str | None) -> tuple[str, ...] | None:
    try:
        command = shlex.split(text)
    except ValueError as error:
        raise CompilerError(f"CC is not a command: {error}") from None
    return tuple(command) if command and shutil.which(command[0], path=path) else None


def build(source: str, flags: Sequence[str] = ("-O3",)) -> ctypes.CDLL:
    """The loaded library. Keep it for as long as its functions are in use."""
    command = compiler()
    if command is None:
        name = os.environ.get("CC") or "cc"
        raise CompilerError(f"the C compiler {name!r} was not found; name one in the variable CC")
    return _build((*command, *_ALWAYS, *flags), source)


def accepts(*flags: str) -> bool:
    return _accepts(compiler(), flags)


@lru_cache(maxsize=16)
def _accepts(_compiler: tuple[str, ...] | None, flags: tuple[str, ...]) -> bool:
    try:
        # With -fopenmp, the pragma makes the library need OpenMP's own.
        build("void probe(void) {\n#pragma omp parallel\n;}\n", flags)
    except CompilerError:
        return False
    return True


@lru_cache(maxsize=128)
def _build(command: tuple[str, ...], source: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(prefix="polyana-") as folder:
        code, built = Path(folder, "kernel.c"), Path(folder, "kernel.so")
        code.write_text(source, encoding="utf-8")
        try:
            arguments = [*command, str(code), "-o", str(built), "-lm"]
            done = subprocess.run(arguments, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise CompilerError(f"{shlex.join(command)} failed:\n{done.stderr[:2000]}".strip())
            library = ctypes.CDLL(str(built))
        except OSError as error:
            raise CompilerError(f"{command[0]} gave no library that loads: {error}") from None
    if "-fopenmp" not in command:  # OpenMP's threads outlive the call, and need their code
        close = ctypes.CDLL(None).dlclose
        weakref.finalize(library, close, ctypes.c_void_p(library._handle)).atexit = False
    return library
