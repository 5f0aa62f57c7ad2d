"""The options that commands share, and the kernels that they select."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from polyana.api.kernel import Kernel
from polyana.api.loading import load_all
from polyana.budget import limits
from polyana.errors import (
    InvalidArgumentError,
    Location,
    PolyanaError,
    SourceError,
    UnknownNameError,
)


def _shared(context: typer.Context, parameter: typer.CallbackParam, value: Any) -> Any:
    """Keep an option that may stand before the command's name or after it."""
    if value is not None and value != []:
        context.meta[f"polyana.{parameter.name}"] = value
    return value


def _repeated(*names: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


Strings = list[str] | None
File = Annotated[str, typer.Argument(metavar="FILE", help="C, Python, MLIR or OpenScop.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="C, Python, MLIR or OpenScop.")]
Include = Annotated[
    Strings, _repeated("-I", "--include", metavar="DIR", help="Look for C headers here.")
]
Define = Annotated[
    Strings, _repeated("-D", "--define", metavar="NAME=VALUE", help="Define a C macro.")
]
Like = Annotated[
    Strings,
    _repeated("--like", metavar="A=float64[:,:]", help="Give a Python argument's type and rank."),
]
Function = Annotated[str | None, typer.Option(metavar="NAME", help="Only this function.")]
Param = Annotated[Strings, _repeated("--param", metavar="N=8", help="Give a parameter a value.")]
Assume = Annotated[Strings, _repeated("--assume", metavar="TEXT", help="Such as 'N >= 4'.")]
StepsAsJson = Annotated[bool, typer.Option("--json", help="Print the steps, not code.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write a new file.")]
Force = Annotated[bool, typer.Option("--force", help="Let --output overwrite.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, help="Work on this many files at once.")]
Timeout = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1e6,
        metavar="SECONDS",
        help="Give up on a file after this long.",
        callback=_shared,
    ),
]
Limit = Annotated[
    Strings, _repeated("--limit", metavar="NAME=VALUE", help="Change a limit.", callback=_shared)
]


def integers(settings: Sequence[str] | None, option: str) -> dict[str, int]:
    """`NAME=VALUE` settings whose values are integers."""
    values = {}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        try:
            values[name.strip()] = int(value)
        except ValueError:
            raise InvalidArgumentError(f"{option} takes NAME=INTEGER, not {setting!r}") from None
    return values


def limit_settings(settings: Sequence[str] | None) -> dict[str, float]:
    """The limits that `--limit` changes. Only the seconds may have a fraction."""
    changes: dict[str, float] = {}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        if name.strip() != "seconds":
            changes |= integers([setting], "--limit")
            continue
        try:
            changes["seconds"] = float(value)
        except ValueError:
            raise InvalidArgumentError(f"--limit takes seconds=NUMBER, not {setting!r}") from None
    with limits(**changes):  # a mistake is reported once, not for each file
        return changes


@dataclass(frozen=True)
class Selection:
    """The options that say how to read a file. It pickles, so workers can take it."""

    function: str | None = None
    include: Strings = None
    define: Strings = None
    param: Strings = None
    assume: Strings = None
    like: Strings = None

    def kernels(self, path: str, errors: list[PolyanaError] | None = None) -> list[Kernel]:
        settings = (setting.partition("=") for setting in self.define or ())
        macros = {name: value if sign else "1" for name, sign, value in settings}
        like = {x.partition("=")[0].strip(): x.partition("=")[2] for x in self.like or ()}
        include = self.include or ()
        kernels = load_all(path, self.function, include, macros, errors=errors, like=like)
        if not kernels and errors:
            return []
        if not kernels:
            raise SourceError("there is no function with loops", Location(path))
        for condition in self.assume or ():
            kernels = [kernel.assume(condition) for kernel in kernels]
        values = integers(self.param, "--param")
        known = dict.fromkeys(name for kernel in kernels for name in kernel.parameters)
        for name in values:
            if name not in known:
                raise UnknownNameError("parameter", name, known)
        if not values:
            return kernels
        return [k.bind(**{n: v for n, v in values.items() if n in k.parameters}) for k in kernels]


def only_one(kernels: Sequence[Kernel]) -> Kernel:
    if len(kernels) > 1:
        names = ", ".join(kernel.name for kernel in kernels)
        raise InvalidArgumentError(f"choose one of the kernels with --function: {names}")
    return kernels[0]
