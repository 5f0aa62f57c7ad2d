from typer.testing import CliRunner

import polyana as pa
from polyana.cli.main import app

PREFIX = "def prefix(N, A):\n    for i in range(1, N):\n        A[i] += A[i - 1]\n"


def run(tmp_path, *more):
    path = tmp_path / "prefix.py"
    path.write_text(PREFIX)
    return CliRunner().invoke(app, ["crosscheck", str(path), *more])


def test_agreement_is_listed(tmp_path):
    result = run(tmp_path, "--param", "N=5")
    assert result.exit_code == 0
    assert "comparisons agree" in result.stdout and "domain of S0: agrees with isl" in result.stdout


def test_a_disagreement_fails_and_shows_its_point(tmp_path, monkeypatch):
    monkeypatch.setattr(pa.Loop, "parallel", True)
    result = run(tmp_path)
    assert result.exit_code == 1
    assert "parallel loops: DIFFERS at N=" in result.stdout


def test_a_bad_file_loses_no_other_result(tmp_path):
    result = run(tmp_path, str(tmp_path / "missing.c"))
    assert result.exit_code == 1
    assert "comparisons agree" in result.stdout and "missing.c" in result.stderr
