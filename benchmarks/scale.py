"""`python -m benchmarks.scale`: how time and memory grow with the length of a chain of nests."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import polyana as pa
from benchmarks.chain import chain_mlir, chain_python


def measure(language, nests):
    text = {"python": chain_python, "mlir": chain_mlir}[language](nests, nests // 4)
    start = time.perf_counter()
    kernel = pa.loads(text, format=language)
    loaded = time.perf_counter()
    count = len(kernel.dependences())
    end = time.perf_counter()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"| {language} | {nests:,} | {count:,} | {loaded - start:.2f} s | {end - loaded:.2f} s "
        f"| {(end - loaded) / count * 1e6:.1f} µs | {megabytes:.0f} MB |"
    )


if __name__ == "__main__":
    print("| Input | Nests | Dependences | Reading | Analysis | Per dependence | Peak memory |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for language in ("python", "mlir"):
        for nests in (100, 1000, 10_000):
            with ProcessPoolExecutor(1) as process:  # a new one each time, for its peak memory
                print(process.submit(measure, language, nests).result(), flush=True)
