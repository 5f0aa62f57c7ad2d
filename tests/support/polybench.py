"""PolyBench/C 4.2.1 from the checkout that POLYBENCH names, with its expected results."""

import json
import re
from pathlib import Path

import polyana as pa
from tests.support.external import POLYBENCH, SHARED

_EXPECTED = SHARED / "polybench" / "expected.json"

CHECKOUT = POLYBENCH or Path()
ENTRIES = (
    {Path(entry["file"]).stem: entry for entry in json.loads(_EXPECTED.read_text())}
    if _EXPECTED.exists()
    else {}
)


def load_polybench(name, **define):
    """The unmodified kernel, such as "gemm"."""
    entry = ENTRIES[name]
    return pa.load(
        CHECKOUT / entry["file"], include=[CHECKOUT / "utilities"], define=entry["define"] | define
    )


def load_dataset(name, dataset, **define):
    """The kernel for a dataset such as "LARGE", and that dataset's sizes."""
    path = CHECKOUT / ENTRIES[name]["file"]
    kernel = pa.load(
        path, include=[CHECKOUT / "utilities"], define={f"{dataset}_DATASET": 1, **define}
    )
    block = re.search(
        rf"ifdef {dataset}_DATASET(.*?)endif", path.with_suffix(".h").read_text(), re.S
    )
    sizes = {macro.lower(): int(value) for macro, value in re.findall(r"(\w+) (\d+)", block[1])}
    return kernel, {parameter: sizes[parameter.lower()] for parameter in kernel.parameters}
