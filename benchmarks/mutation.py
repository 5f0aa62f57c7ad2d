"""How many small changes to the examples `verify` tells apart from the originals.

Run as `python -m benchmarks.mutation [COUNT]`. Each survivor is printed, to be looked at: it
may compute the same as its original.
"""

from __future__ import annotations

import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polyana as pa

EXAMPLES = Path(__file__).parents[1] / "examples"
CHANGES = {
    r" \+ ": [" - ", " * "],
    r" - ": [" + "],
    r" \* ": [" + "],
    r" / ": [" * "],
    r" \+= ": [" -= ", " = "],
    r" -= ": [" += "],
    r" < ": [" <= ", " > "],
    r" <= ": [" < "],
    r" > ": [" >= ", " < "],
    r" >= ": [" > "],
    r" == ": [" != "],
    r"\bmin\(": ["max("],
    r"\bmax\(": ["min("],
    r"(?<![\w.])0(?![\w.])": ["1"],
    r"(?<![\w.])1(?![\w.])": ["0", "2"],
    r"(?<![\w.])2(?![\w.])": ["3"],
    r"(?<![\w.])\d+\.\d+": [r"(\g<0> + 1e-6)"],
    r"(?<=\[)i\b": ["j"],
    r"(?<=\[)j\b": ["i"],
    r"(?<=\[)k\b": ["i"],
}
ASIDES = re.compile(
    r'/\*.*?\*/|//[^\n]*|""".*?"""|^\s*#[^\n]*|  # [^\n]*', re.DOTALL | re.MULTILINE
)


def mutants(path: Path) -> Iterator[tuple[Path, int, str]]:
    """Each text that differs from the file in one place of its kernel, with that line's number."""
    text, source = path.read_text(), pa.load(path).program.source
    assert source is not None
    code = ASIDES.sub(lambda found: re.sub(r".", "~", found[0]), text)
    for pattern, replacements in CHANGES.items():
        for found in re.finditer(pattern, code):
            line = text.count("\n", 0, found.start()) + 1
            for new in replacements if source.first_line < line <= source.last_line else ():
                yield path, line, text[: found.start()] + found.expand(new) + text[found.end() :]


def verdict(path: Path, text: str) -> str:
    original = pa.load(path)
    try:
        mutant = pa.loads(text, format="c" if path.suffix == ".c" else "python")
    except pa.PolyanaError:
        return "not a program"
    statuses = set()
    for values in ((9, 4, 3), (4, 9, 6), (8, 7, 2)):  # even and odd, and each the largest once
        sizes = dict.fromkeys(mutant.parameters, 100)  # extents, if a subscript now wraps
        for position, name in enumerate(original.parameters):
            axis = name.partition("_shape")[2]  # arrays that NumPy combines must have one shape
            sizes[name] = values[int(axis or position) % 3]
        with pa.limits(seconds=20):
            statuses.add(pa.verify(original, mutant, sizes, compiled=False).status)
        if "differ" in statuses:
            return "differ"
    return "agree" if "agree" in statuses else "inconclusive"


def main(count: int = 300) -> None:
    files = sorted(x for x in EXAMPLES.iterdir() if x.suffix in (".c", ".py"))
    found = [mutant for path in files for mutant in mutants(path)]
    tally: Counter[str] = Counter()
    for path, line, text in random.Random(0).sample(found, min(count, len(found))):
        try:
            status = verdict(path, text)
        except pa.PolyanaError as error:
            status = f"refused ({type(error).__name__})"
        tally[status] += 1
        if status not in ("differ", "not a program"):
            old, new = (x.splitlines()[line - 1].strip() for x in (path.read_text(), text))
            print(f"{status}: {path.name}:{line}\n  - {old}\n  + {new}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
