"""The system's C compiler, which `CC` names, and the libraries that it builds.

Libraries are cached on disk under a hash of all that went into them.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import platformdirs

from polyana.runtime.errors import CompilerError

# Without contraction into fused multiply-adds, results do not depend on the loops' shape.
_ALWAYS = ("-std=c99", "-shared", "-fPIC", "-fwrapv", "-ffp-contract=off", "-fno-math-errno")
_MOST_CACHED = 4000  # about 20 kB each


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
    return _build((*required_compiler(), *_ALWAYS, "-fopenmp-simd", *flags), source)


def required_compiler() -> tuple[str, ...]:
    if (command := compiler()) is None:
        raise CompilerError(
            f"the C compiler {os.environ.get('CC') or 'cc'!r} was not found; install gcc or clang, "
            "as with `apt install gcc`, or name a compiler in the variable CC"
        )
    return command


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
    cached = _place_in_cache(command, source)
    try:
        library = ctypes.CDLL(str(cached))
    except OSError:
        library = _compiled(command, source, cached)
    if "-fopenmp" not in command:  # OpenMP's threads outlive the call, and need their code
        close = ctypes.CDLL(None).dlclose
        weakref.finalize(library, close, ctypes.c_void_p(library._handle)).atexit = False
    elif pause := getattr(library, "omp_pause_resource_all", None):
        _end_threads_before_a_fork(ctypes.cast(pause, ctypes.c_void_p).value)
    return library


@lru_cache(maxsize=8)
def _end_threads_before_a_fork(pause: int) -> None:
    """A child process would wait for ever on the threads of its parent's pool."""
    hard = 2  # omp_pause_hard
    os.register_at_fork(before=lambda: ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(pause)(hard))


def _place_in_cache(command: tuple[str, ...], source: str) -> Path:
    program = Path(shutil.which(command[0]) or command[0]).stat()
    # Machines may share a home folder, and -march=native means something else on each.
    host = platform.node() if any("native" in word for word in command) else ""
    inputs = command, source, program.st_size, program.st_mtime, platform.machine(), host
    folder = os.environ.get("POLYANA_CACHE") or platformdirs.user_cache_dir("polyana")
    return Path(folder, "compiled", f"{hashlib.sha256(repr(inputs).encode()).hexdigest()}.so")


def _compiled(command: tuple[str, ...], source: str, cached: Path) -> ctypes.CDLL:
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
        with suppress(OSError):  # a cache that cannot be written only costs time
            _keep(built, cached)
    return library


def _keep(built: Path, cached: Path) -> None:
    """Another process may be loading the same file, so it appears whole or not at all."""
    cached.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        os.replace(shutil.copy(built, folder), cached)
    if len(os.listdir(cached.parent)) > _MOST_CACHED:
        files = sorted(cached.parent.glob("*.so"), key=lambda file: file.stat().st_mtime)
        for file in files[: _MOST_CACHED // 4]:
            file.unlink()
