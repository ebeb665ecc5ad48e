"""Run the examples of rvhd.hd with several seeds, and save their data in a folder for the peer.

Prints each one's accuracies and the share of its time that is spent outside `Machine.run`. That is
the median over the seeds, and counts the making of the space, but neither imports nor data.
"""

import json
import runpy
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from rvhd import Machine, hd

folder, seeds = Path(sys.argv[1]), int(sys.argv[2])
runs = []
plain_run = Machine.run


def timed_run(machine, limit=None):
    start = time.thread_time()
    outcome = plain_run(machine, limit)
    runs.append(time.thread_time() - start)
    return outcome


Machine.run = timed_run
results = {}
for path in sorted((Path(__file__).parents[2] / "examples" / "hd").glob("*.py")):
    example = runpy.run_path(str(path))
    data, accuracies, shares = example["data"](), [], []
    settings = {name: value for name, value in example.items() if name.isupper()}
    np.savez(folder / path.stem, *data, settings=json.dumps(settings))
    for seed in range(seeds):
        runs.clear()
        start = time.thread_time()
        accuracies.append(example["accuracy"](hd.Space(10_000, seed=seed), *data))
        shares.append(1 - sum(runs) / (time.thread_time() - start))
    results[path.stem] = {"accuracies": accuracies, "python": median(shares)}
print(json.dumps(results))
