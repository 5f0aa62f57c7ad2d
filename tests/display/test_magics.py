import re
from types import SimpleNamespace

import pytest
from IPython.core.error import UsageError

import polyana as pa
from tests.support.external import EXAMPLES

FILL = "void fill(int A[]) {\n for (int i = 0; i < SIZE; i++) A[i] = 0;\n}"


@pytest.fixture
def shell():
    """A stand-in, since a real shell takes over the process. The notebooks use a real one."""
    shell = SimpleNamespace(user_ns={})
    shell.register_magic_function = lambda function, kind: setattr(shell, kind, function)
    pa.load_ipython_extension(shell)
    return shell


def test_a_cell_becomes_a_kernel_with_the_editors_line_numbers(shell):
    kernel = shell.cell("c -D SIZE=5", FILL)
    assert shell.user_ns == {"fill": kernel}
    assert (kernel.loop("i").constant_trip_count, kernel.loop("i").line) == (5, 3)
    shell.cell("mlir k", (EXAMPLES / "bit_reversal.mlir").read_text())
    assert shell.user_ns["k"].name == "bit_reversal"


@pytest.mark.parametrize(
    "line, cell, message",
    [
        ("", FILL, "required"),
        ("fortran", FILL, "invalid choice"),
        ("c 'k", FILL, "quotation"),
        ("c 1k", FILL, "variable"),
        ("c", "void f(int n) {\n for (;;", "^line 3: "),
        ("c -D SIZE=5", FILL + FILL.replace("fill", "other"), "choose one with --function$"),
    ],
)
def test_errors_are_short(shell, line, cell, message):
    with pytest.raises(UsageError, match=message):
        shell.cell(line, cell)
    assert not shell.user_ns


def test_advice_works_in_a_cell(shell):
    cell = "def f(A, x):\n    return A @ x"
    with pytest.raises(UsageError) as refusal:
        shell.cell("python", cell)
    assert "like={" not in str(refusal.value)
    flags = " ".join(re.findall(r"--like '.*?'", str(refusal.value)))
    assert len(shell.cell(f"python {flags}", cell).loops) >= 3


def test_no_name_is_replaced_without_a_word(shell, capsys):
    kernel = shell.cell("c -D SIZE=5", FILL.replace("fill", "sum"))
    assert shell.user_ns == {"sum_kernel": kernel} and "sum_kernel" in capsys.readouterr().out
    shell.user_ns["fill"] = 3
    shell.cell("c -D SIZE=5", FILL)
    assert "replaces the variable fill" in capsys.readouterr().out
    shell.cell("c -D SIZE=5", FILL)
    assert not capsys.readouterr().out
