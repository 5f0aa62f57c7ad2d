"""tadashi's side of `benchmarks.legality`. It runs in tadashi's own environment."""

import json
import sys
import time

from tadashi import TrEnum
from tadashi.apps import Simple
from tadashi.node_type import NodeType

source, utilities, steps = sys.argv[1:]
app = Simple(source, compiler_options=[f"-I{utilities}"])
(scop,) = app.scops
bands = [node for node in scop.schedule_tree if node.node_type == NodeType.BAND]
rounds = []
for _ in range(5):
    seconds, legal = 0.0, []
    for band, step, values in json.loads(steps):
        start = time.perf_counter()
        legal.append(bands[band].transform(TrEnum[step], *values))
        seconds += time.perf_counter() - start
        scop.rollback()
    rounds.append(seconds)
print(json.dumps({"seconds": min(rounds), "legal": legal}))
