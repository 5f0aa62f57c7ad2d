"""TSVC and the test scops of Pluto, Clan and Candl, from checkouts that variables name."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import polyana as pa
from tests.support.external import PLUTO, TSVC, needs_compiler, needs_pluto, needs_tsvc

PARALLEL = "s124 s125 s127 s128 s152 s174 s278 s442 s1161 s1351 s1421"
SERIAL = "s123 s277 s421 s422 s423 s424 s481 s482"
# A reversed loop must start each iteration with the counters that it had going forward.
COUNTERS = {
    "s124": "j = i - 1;",
    "s125": "k = i * LEN_2D - 1;|k = i * LEN_2D + j - 1;",
    "s126": "k = i * LEN_2D + 1;",
    "s127": "j = 2 * i - 1;",
    "s128": "j = 2 * i - 1;",
    "s1351": "A = a + i; B = b + i; C = c + i;",
    "s122": "k = (i - n1 + 1) / n3;",
}
HEADER = re.compile(r"for \(int (\w+) *= *([^;]+);([^;]+);([^)]+)\)")


@pytest.fixture(scope="module")
def kernels():
    return {kernel.name: kernel for kernel in pa.load_all(TSVC / "src" / "tsvc.c")}


@needs_tsvc
def test_all_of_tsvc_loads_and_the_named_loops_get_their_answers(kernels):
    assert len(kernels.keys() - {"s151s", "test"}) == 151
    assert all(kernels[name].loops[-1].parallel for name in PARALLEL.split())
    assert not any(kernels[name].loops[-1].parallel for name in SERIAL.split())


def reversed_header(found, counters):
    index, start, test, step = found.groups()
    seen = f"{index}_seen"
    return (
        f"for (int {seen}[LEN_1D], left = -1, {index}; left < 0 && ({{ left = 0;"
        f" for ({index} = {start}; {test}; {step}) {seen}[left++] = {index}; 0; }}),"
        f" left > 0 && ({{ {index} = {seen}[--left]; {counters} 1; }});)"
    )


def digests(folder, lines):
    """What each function leaves in all the arrays, in a single repetition."""
    arrays = "a b c d e x aa bb cc tt flat_2d_array"
    digest = "".join(f"h = mix(h, {x}, sizeof {x});" for x in arrays.split())
    text = re.sub(r"nl < [^;]+;", "nl < 1;", "\n".join(lines)).replace(
        'printf("%10.3f\\t%f\\n", taken, result);',
        f'long h = 0; {digest} printf("%ld %a\\n", h, result);',
    )
    mix = "long mix(long h, void *p, long n) { while (n--) h = h * 31 + ((char *)p)[n]; return h; }"
    (folder / "main.c").write_text(f"{mix}\n{text}")
    source = TSVC / "src"
    files = [folder / "main.c", source / "common.c", source / "dummy.c"]
    subprocess.run(["cc", "-w", "-I", source, *files, "-o", folder / "main", "-lm"], check=True)
    output = subprocess.run([folder / "main"], check=True, capture_output=True, text=True)
    return output.stdout.splitlines()


@needs_tsvc
@needs_compiler
def test_each_parallel_loop_of_tsvc_may_run_reversed(kernels, tmp_path):
    original = (TSVC / "src" / "tsvc.c").read_text().split("\n")
    lines, count = list(original), 0
    for name, kernel in kernels.items():
        for loop in kernel.loops:
            if loop.parallel and (found := HEADER.search(lines[loop.line - 1])):
                choices = COUNTERS.get(name, "").split("|")
                header = reversed_header(found, choices[-1 if found[1] == "j" else 0])
                lines[loop.line - 1] = lines[loop.line - 1].replace(found[0], header)
                count += 1
    assert count > 60
    assert digests(tmp_path, lines) == digests(tmp_path, original)


@needs_pluto
def test_the_scops_of_pluto_clan_and_candl_load():
    """Clan and Candl are submodules of Pluto. Not all the files are C, and some lack headers."""
    folders = (PLUTO / "test", PLUTO / "clan" / "tests", PLUTO / "candl" / "tests")
    files = [Path(top, x) for folder in folders for top, _, names in os.walk(folder) for x in names]
    scops = [x for x in files if x.suffix == ".c" and b"pragma scop" in x.read_bytes()]
    failed = []
    for path in scops:
        try:
            pa.load_all(path)
        except pa.SourceError:
            failed.append(path.name)
    assert len(scops) > 50 and len(failed) <= 15 * len(scops) / 175 + 3, failed
