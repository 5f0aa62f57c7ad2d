"""`polyana tune`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from polyana.budget import limits
from polyana.cli import options
from polyana.cli.files import check_output, write_output


def tune(
    context: typer.Context,
    file: options.File,
    param: Annotated[
        options.Strings,
        typer.Option("--param", metavar="N=1000", help="A size to tune at. The code takes any."),
    ] = None,
    seconds: Annotated[float, typer.Option(help="How long tuning may take.")] = 60,
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep trials here, and resume from them.")
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Try at most this many.")] = None,
    parallel: Annotated[bool, typer.Option("--parallel", help="Let it use threads.")] = False,
    flags: Annotated[str, typer.Option(metavar="TEXT", help="For the C compiler.")] = "-O3",
    as_json: options.StepsAsJson = False,
    output: options.Output = None,
    force: options.Force = False,
    include: options.Include = None,
    define: options.Define = None,
    function: options.Function = None,
    assume: options.Assume = None,
    like: options.Like = None,
    timeout: options.Timeout = None,
    limit: options.Limit = None,
) -> None:
    """Search for a fast schedule by measurement, and print the file with its kernel replaced."""
    from polyana.cli.splice import spliced

    check_output(output, force)
    with limits(**options.limit_settings(context.meta.get("polyana.limit"))):
        selection = options.Selection(function, include, define, None, assume, like)
        kernel = options.only_one(selection.kernels(file))
        source = Path(file).read_bytes()  # it may be edited while tuning runs
        if not as_json:
            spliced(source, [kernel.program], True)  # a refusal must come before the search
        best = kernel.tune(
            min(seconds, context.meta.get("polyana.timeout", seconds)),
            store=store,
            trials=trials,
            parallel=parallel,
            flags=flags.split(),
            values=options.integers(param, "--param"),
        )
        print(best.summary(), file=sys.stderr)
        if as_json:
            result = f"{best.to_json()}\n".encode()
        else:
            programs = [best.apply().program] if best.steps else []
            result = spliced(source, programs, True, read=[kernel.program])
    write_output(output, result)
