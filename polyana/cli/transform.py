"""`polyana transform`."""

import re
import sys
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polyana.api.kernel import Kernel
from polyana.api.schedule import Schedule
from polyana.cli import options
from polyana.cli.batch import for_each_file
from polyana.cli.files import check_output, write_output
from polyana.cli.step_text import with_step
from polyana.errors import InvalidArgumentError, PolyanaError


class Language(StrEnum):
    C = "c"
    PYTHON = "python"
    MLIR = "mlir"
    OPENSCOP = "openscop"


def transform(
    context: typer.Context,
    file: options.File,
    step: Annotated[
        options.Strings,
        typer.Option("--step", "-s", metavar="CALL", help="Such as 'skew(j, by=i)'. Repeatable."),
    ] = None,
    steps: Annotated[
        Path | None, typer.Option(metavar="JSON", help="Take saved steps, before any --step.")
    ] = None,
    auto: Annotated[bool, typer.Option("--auto", help="Start from a fast auto_schedule.")] = False,
    tile_size: Annotated[int | None, typer.Option(min=1, help="The tile size of --auto.")] = None,
    parallel: Annotated[bool, typer.Option("--parallel", help="Let --auto mark loops.")] = False,
    reassociate: Annotated[
        bool, typer.Option("--reassociate", help="Let --auto reorder sums.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Say what was done.")] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Add skews and shifts.")] = False,
    to: Annotated[Language | None, typer.Option(help="Print only the kernel, like this.")] = None,
    as_json: options.StepsAsJson = False,
    openmp: Annotated[bool, typer.Option(help="Give parallel loops a pragma.")] = True,
    output: options.Output = None,
    force: options.Force = False,
    in_place: Annotated[bool, typer.Option("--in-place", help="Overwrite FILE.")] = False,
    include: options.Include = None,
    define: options.Define = None,
    function: options.Function = None,
    param: options.Param = None,
    assume: options.Assume = None,
    like: options.Like = None,
    timeout: options.Timeout = None,
    limit: options.Limit = None,
) -> None:
    """Apply steps, if they are legal, and print the file with only its kernel replaced."""
    if in_place and (output or to or as_json):
        raise InvalidArgumentError("--in-place cannot go with --output, --to or --json")
    if not auto and (tile_size or parallel):
        raise InvalidArgumentError("--tile-size and --parallel need --auto")
    if reassociate and not auto:
        raise InvalidArgumentError("--reassociate needs --auto; or name a sum, -s 'reassociate(s)'")
    check_output(output, force)
    try:
        saved = steps.read_text(encoding="utf-8-sig", errors="replace") if steps else None
    except OSError as error:
        raise InvalidArgumentError(f"{steps}: {error.strerror}") from None
    selection = options.Selection(function, include, define, param, assume, like)
    start = (tile_size or True, parallel, reassociate) if auto else None
    job = _Job(selection, start, saved, tuple(step or ()), repair, to, as_json, openmp, explain)
    (result,) = for_each_file(context, job.run, [file])
    if isinstance(result, PolyanaError):
        raise typer.Exit(1)
    write_output(Path(file) if in_place else output, result)


@dataclass(frozen=True)
class _Job:
    """What to do with a file. It pickles, so it can run in a process with a timeout."""

    selection: options.Selection
    auto: tuple[int, bool, bool] | None
    saved: str | None
    steps: tuple[str, ...]
    repair: bool
    to: Language | None
    as_json: bool
    openmp: bool
    explain: bool

    def run(self, path: str) -> bytes:
        from polyana.cli.splice import TILE_SIZE, left_out, spliced

        kernels = self.selection.kernels(path)
        if self.steps or self.saved or self.as_json or not self.auto:
            kernels = [options.only_one(kernels)]
        schedules = [self.schedule(kernel) for kernel in kernels]
        results = [schedule.apply() for schedule in schedules]
        if self.as_json:
            return f"{schedules[0].to_json()}\n".encode()
        if self.to:
            return "\n".join(map(self.alone, results)).encode()
        programs = [result._program for result in results]
        original = Path(path).read_bytes()
        words = re.findall(r"\w+", original.decode(errors="replace"))
        sizes = [name for name in schedules[0]._plan.sizes if name not in words]
        text = spliced(original, programs, self.openmp, sizes, [x.program for x in kernels])
        for name in sizes:
            print(f"note: {name} is a new global variable, set to {TILE_SIZE}", file=sys.stderr)
        for program in programs:
            if lost := left_out(program):
                print(f"note: {program.name} no longer has its {', '.join(lost)}", file=sys.stderr)
        return text

    def schedule(self, kernel: Kernel) -> Schedule:
        schedule = kernel.schedule()
        if self.auto:
            tile, parallel, reassociate = self.auto
            schedule = kernel.auto_schedule(tile, parallel, private=True, reassociate=reassociate)
        if self.saved is not None:
            schedule = schedule.replay(self.saved)
        for text in self.steps:
            schedule = with_step(schedule, text)
        if self.repair and not schedule.check():
            schedule = schedule.repair()
            print(f"repaired: {schedule!r}", file=sys.stderr)
        if self.explain:
            print(schedule.explain(), file=sys.stderr)
        return schedule

    def alone(self, kernel: Kernel) -> str:
        if self.to is Language.C:
            return kernel.to_c(self.openmp)
        if self.to is Language.OPENSCOP:
            return kernel.to_openscop()
        return kernel.to_python() if self.to is Language.PYTHON else kernel.to_mlir()
