"""The `polyana` command and its subcommands."""

import gc
import sys
from typing import Annotated

import typer

import polyana
from polyana.cli import options
from polyana.cli.analyze import analyze
from polyana.cli.crosscheck import crosscheck
from polyana.cli.transform import transform
from polyana.cli.tune import tune
from polyana.errors import PolyanaError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(analyze)
app.command()(transform)
app.command()(tune)
app.command()(crosscheck)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"polyana {polyana.__version__}")
        raise typer.Exit


@app.callback()
def _polyana(
    timeout: options.Timeout = None,
    limit: options.Limit = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Exact polyhedral analysis of loops in Python, C and MLIR."""


def main() -> None:
    gc.set_threshold(200_000)  # nearly all that is built stays alive, so frequent scans only cost
    try:
        app(prog_name="polyana")
    except PolyanaError as error:
        sys.exit(f"error: {error}")
