"""`python -m benchmarks [TOPIC...]`: each benchmark beside its peer, as a Markdown table."""

import importlib
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import Result


def results_of(topic: str) -> list[Result]:
    return importlib.import_module(f"benchmarks.{topic}").run()


def figure(x: float) -> str:
    return f"{x:,.0f}" if x >= 100 else f"{x:.3g}"


def main() -> int:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    topics = sys.argv[1:] or [path.stem for path in modules if "\ndef run(" in path.read_text()]
    print("| Work | Peer | Ours | Peer's | Peer's / ours | Answers |\n|---|---|--:|--:|--:|---|")
    agreed = True
    for topic in topics:
        with ProcessPoolExecutor(1) as process:  # so that no topic inherits another's heap
            results = process.submit(results_of, topic).result()
        for result in results:
            ours, theirs = (f"{figure(x)} {result.unit}" for x in (result.ours, result.theirs))
            answers = "same" if result.same_answers else "DIFFERENT"
            ratio = f"{result.theirs / result.ours:.2f}"
            print(
                "",
                result.work,
                result.peer,
                ours,
                theirs,
                ratio,
                answers,
                "",
                sep=" | ",
                flush=True,
            )
            agreed = agreed and result.same_answers
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
