"""PolyBench/C 4.2.1 from the checkout that POLYBENCH names, with its expected results."""

import json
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
