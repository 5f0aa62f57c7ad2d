"""`%%polyana c` and `%%polyana mlir`: a cell of source text becomes a kernel."""

from __future__ import annotations

import builtins
import keyword
import re
import shlex
from collections.abc import Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser

from polyana.api.kernel import Kernel
from polyana.api.languages import LANGUAGES
from polyana.api.loading import loads
from polyana.errors import PolyanaError

# The readers advise callers of `loads`. In a cell, the same things are said with flags.
_WORDING = {
    r"function=, or use load_all": "--function",
    r" or function='\w+'|like=\{.*?\} or ": "",
    r"(?m)(give |with )like=$": r"\1--like",
    r"^<string>:(\d+)(:\d+)?": r"line \1",
    r"^<string>: ": "",
}


def register(shell: Any) -> None:
    def polyana(line: str, cell: str) -> Kernel:
        """%%polyana c|mlir|python [NAME] [--function F] [-I DIR] [-D NAME=VALUE] [--like A=TYPE]

        Read the cell as a kernel, show it, and store it as NAME, or else under its own name.
        """
        try:
            options = _parser().parse_args(shlex.split(line))
            if options.name and not options.name.isidentifier():
                raise UsageError(f"{options.name!r} cannot be the name of a variable")
            pairs = (text.partition("=") for text in options.define)
            macros = {name: value if sign else None for name, sign, value in pairs}
            # With a line in place of the magic's own, lines count as the editor shows them.
            text, like = "\n" + cell, dict(x.partition("=")[::2] for x in options.like)
            kernel = loads(
                text, options.format, options.function, options.include, macros, like=like
            )
        except (PolyanaError, ValueError) as error:  # shlex raises the second for an open quote
            raise UsageError(_reworded(str(error))) from None
        shell.user_ns[options.name or _variable(kernel.name, shell.user_ns)] = kernel
        return kernel

    shell.register_magic_function(polyana, "cell")


def _reworded(message: str) -> str:
    for pattern, words in _WORDING.items():
        message = re.sub(pattern, words, message)
    return message


def _variable(name: str, variables: Mapping[str, object]) -> str:
    """The variable to store a kernel in. It tells the user if that is renamed or replaced."""
    plain = re.sub(r"\W|^(?=\d)", "_", name)
    if plain != name or keyword.iskeyword(name) or hasattr(builtins, name):
        print(
            f"The kernel is stored as {plain}_kernel, since the name {name} is not free in Python."
        )
        name = f"{plain}_kernel"
    if name in variables and not isinstance(variables[name], Kernel):
        print(f"The kernel replaces the variable {name}. A NAME after the language avoids that.")
    return name


def _parser() -> Any:
    make: Any = MagicArgumentParser
    parser = make(prog="%%polyana")
    parser.add_argument("format", choices=list(LANGUAGES))
    parser.add_argument("name", nargs="?")
    parser.add_argument("--function")
    parser.add_argument("-I", dest="include", action="append", default=[])
    parser.add_argument("-D", dest="define", action="append", default=[])
    parser.add_argument("--like", action="append", default=[])
    return parser
