import json

from typer.testing import CliRunner

from polyana.cli.main import app
from tests.support.external import EXAMPLES, needs_compiler

pytestmark = needs_compiler


def analyze(*options):
    return CliRunner().invoke(app, ["analyze", str(EXAMPLES / "matmul_update.c"), *options])


def test_misses_in_the_report_and_in_json():
    options = "--cache", "4K,1M", "--param", "n=48"
    assert "1 MiB: 864 misses in 442,368 accesses" in analyze(*options).output
    small, large = json.loads(analyze(*options, "--json").stdout)["kernels"][0]["caches"]
    assert (small["cache_bytes"], large["misses"], large["intensity"]) == (4096, 864, 4.0)


def test_a_missing_size_names_its_option():
    result = analyze("--cache", "4K")
    assert result.exit_code == 1 and "--param n=1000" in result.output
