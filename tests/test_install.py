"""A built wheel and a git+file:// install both work outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.external import EXAMPLES, ROOT


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    shutil.copytree(ROOT / "polyana", copy / "polyana", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def as_wheel(project):
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", project)
    return next((project / "dist").glob("*.whl"))


def as_repository(project):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "copy"]):
        call("git", *step, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_repository])
def test_an_installed_copy_analyses_all_three_languages(project, tmp_path, package):
    site = tmp_path / "site"
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    call(sys.executable, "-m", "pip", *install, package(project))
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}

    def modules(folder):
        return {
            path.relative_to(folder)
            for path in (folder / "polyana").rglob("*.[pc]*")
            if path.suffix in (".py", ".c")
        }

    assert modules(site) == modules(ROOT)
    assert (site / "polyana" / "py.typed").exists()
    assert str(site) in call(sys.executable, "-c", "import polyana; print(polyana)", **outside)
    files = [min(EXAMPLES.glob(f"*.{suffix}")) for suffix in ("c", "py", "mlir")]
    assert call(site / "bin" / "polyana", "analyze", *files, **outside).count("loops parallel") == 3
