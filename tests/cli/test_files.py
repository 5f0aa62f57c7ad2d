import os
import resource
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import polyana as pa
from polyana.cli.main import app
from tests.isl.test_interrupts import endless

SOURCE = (
    "// padding\n" * 300 + "void f(int n, double *A) { for (int i = 0; i < n; i++) A[i] = 1; }\n"
)
REVERSE = ["transform", "big.c", "-s", "reverse(i)"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "big.c").write_text(SOURCE)
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        [*REVERSE, "--in-place"],
        [*REVERSE, "-o", "old.c", "--force"],
        [*REVERSE, "-o", "new.c"],
        ["analyze", "big.c", "--html", "old.html"],
    ],
)
def test_a_failed_write_leaves_the_old_file_whole(folder, command, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in ("old.c", "old.html"):
        (folder / name).write_text("old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limit[1]))
    try:
        error = CliRunner().invoke(app, command).exception
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert "cannot write" in str(error) and "File too large" in str(error)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_mode_and_a_link_are_kept(folder):
    real = (folder / "big.c").rename(folder / "real.c")
    real.chmod(0o751)
    (folder / "big.c").symlink_to("real.c")
    assert CliRunner().invoke(app, [*REVERSE, "--in-place"]).exit_code == 0
    assert (folder / "big.c").is_symlink() and "i--" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o751
    assert CliRunner().invoke(app, [*REVERSE, "-o", "new.c"]).exit_code == 0
    (folder / "plain").touch()
    assert (folder / "new.c").stat().st_mode == (folder / "plain").stat().st_mode


def test_a_pipe_is_written_to_and_not_replaced(folder):
    os.mkfifo("pipe")
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as reader:
        assert CliRunner().invoke(app, [*REVERSE, "-o", "pipe", "--force"]).exit_code == 0
        assert b"i--" in reader.communicate(timeout=60)[0]
    assert (folder / "pipe").is_fifo()


def test_each_file_has_the_time_limit_to_itself(monkeypatch):
    def load(path, *more, **keywords):
        return endless() if path == "slow.c" else pa.load_all(path, *more, **keywords)

    monkeypatch.setattr("polyana.cli.options.load_all", load)
    result = CliRunner().invoke(app, ["analyze", "slow.c", "big.c", "--limit", "seconds=1.5"])
    assert "limit of 1.5 s" in result.output and "kernel f(n)" in result.stdout


def test_a_function_on_tensors_is_not_replaced_by_one_on_memrefs(folder):
    text = """func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
      %r = arith.negf %a : tensor<4xf32>
      return %r : tensor<4xf32>\n}\n"""
    (folder / "t.mlir").write_text(text)
    result = CliRunner().invoke(app, ["transform", "t.mlir", "-s", "reverse(i0)", "--in-place"])
    assert "--to" in result.output and (folder / "t.mlir").read_text() == text
