"""Time one marginal with pgmpy, for exact.py, in an interpreter that need not have necker."""

import json
import resource
import signal
import sys
import time
from itertools import combinations, islice
from pathlib import Path

import numpy as np
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteMarkovNetwork

MOST_SECONDS, MOST_BYTES = 10, 10 << 30

task = json.loads(sys.argv[1])
words = iter(Path(task["path"]).read_text().split()[1:])


def counted(kind):
    return [kind(word) for word in islice(words, int(next(words)))]


sizes = counted(int)
scopes = [counted(int) for _ in range(int(next(words)))]
model = DiscreteMarkovNetwork()
model.add_nodes_from(range(len(sizes)))
for scope in scopes:
    table = np.array(counted(float))
    model.add_edges_from(combinations(scope, 2))
    # pgmpy multiplies plain weights, which overflow on several models unless they are scaled.
    model.add_factors(DiscreteFactor(scope, [sizes[v] for v in scope], table / table.max()))


def give_up(*_):
    raise TimeoutError


def seconds_for(order, limit):
    """The time of one query, or infinity if it is too slow, too large or wrong."""
    signal.setitimer(signal.ITIMER_REAL, limit)
    start = time.perf_counter()
    try:
        evidence = dict(task["evidence"])
        found = engine.query(
            [task["target"]], evidence, elimination_order=order, show_progress=False
        )
    except (MemoryError, TimeoutError):
        return np.inf
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    seconds = time.perf_counter() - start
    right = np.allclose(found.values / found.values.sum(), task["truth"], atol=1e-6)
    return seconds if right else np.inf


resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
signal.signal(signal.SIGALRM, give_up)
engine, best = VariableElimination(model), np.inf
for order in task["orders"]:
    for _ in range(3):
        seconds = seconds_for(order, min(2 * best, MOST_SECONDS))
        best = min(best, seconds)
        if seconds > 1:
            break
print(json.dumps(best if best < np.inf else None))
