"""`%%polyana c` and `%%polyana mlir`: a cell of source text becomes a kernel."""

from __future__ import annotations

import shlex
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser

from polyana.api.kernel import Kernel
from polyana.api.languages import LANGUAGES
from polyana.api.loading import loads
from polyana.errors import PolyanaError


def register(shell: Any) -> None:
    def polyana(line: str, cell: str) -> Kernel:
        """%%polyana c|mlir|python [NAME] [--function F] [-I DIR] [-D NAME=VALUE]

        Read the cell as a kernel, show it, and store it as NAME, or else under its own name.
        """
        try:
            options = _parser().parse_args(shlex.split(line))
            if options.name and not options.name.isidentifier():
                raise UsageError(f"{options.name!r} cannot be the name of a variable")
            pairs = (text.partition("=") for text in options.define)
            macros = {name: value if sign else None for name, sign, value in pairs}
            # With a line in place of the magic's own, lines count as the editor shows them.
            kernel = loads("\n" + cell, options.format, options.function, options.include, macros)
        except (PolyanaError, ValueError) as error:  # shlex raises the second for an open quote
            raise UsageError(str(error)) from None
        shell.user_ns[options.name or kernel.name] = kernel
        return kernel

    shell.register_magic_function(polyana, "cell")


def _parser() -> Any:
    make: Any = MagicArgumentParser
    parser = make(prog="%%polyana")
    parser.add_argument("format", choices=list(LANGUAGES))
    parser.add_argument("name", nargs="?")
    parser.add_argument("--function")
    parser.add_argument("-I", dest="include", action="append", default=[])
    parser.add_argument("-D", dest="define", action="append", default=[])
    return parser
