"""The table of the languages that polyana reads."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from polyana.collector import seldom_collecting
from polyana.ir.nodes import Program


class Language(NamedTuple):
    """`reader` names a function of a text, a file's name and the name of the wanted function.

    It loads on first use, which keeps the other readers' libraries out of start-up.
    """

    suffixes: tuple[str, ...]
    reader: str
    options: tuple[str, ...] = ()
    """The keywords that its reader takes besides."""

    def read(
        self, text: str, file: str, function: str | None, options: Mapping[str, Any]
    ) -> list[Program]:
        module, _, name = self.reader.rpartition(".")
        read = getattr(import_module(module), name)
        with seldom_collecting():
            return list(read(text, file, function, **{x: options[x] for x in self.options}))


_PREPROCESSED = "include", "define"
LANGUAGES = {
    "c": Language((".c", ".h"), "polyana.readers.c.read_c", _PREPROCESSED),
    "c++": Language((".cpp", ".cc", ".cxx", ".hpp"), "polyana.readers.c.read_cpp", _PREPROCESSED),
    "mlir": Language((".mlir",), "polyana.readers.mlir.read_mlir"),
    "python": Language((".py",), "polyana.readers.python.read_python", ("like", "outermost")),
    "openscop": Language((".scop", ".openscop"), "polyana.openscop.reading.read_openscop"),
}
FORMATS = {suffix: name for name, language in LANGUAGES.items() for suffix in language.suffixes}
