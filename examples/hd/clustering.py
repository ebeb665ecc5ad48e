"""Clustering: k-means on the records of digits, by cosine and without their labels."""

import numpy as np
from sklearn.datasets import load_digits

from rvhd import hd

CLUSTERS = 10
GREYS = 17
ROUNDS = 10
BATCH = 100


def data():
    x, y = load_digits(return_X_y=True)
    return x.astype(int), y


def accuracy(space, x, y):
    """The share of digits that are of the commonest kind in their cluster."""
    pixels, greys = space.random(x.shape[1]), space.level(GREYS)
    batches = (x[start : start + BATCH] for start in range(0, len(x), BATCH))
    samples = hd.cat(hd.normalize(hd.hash_table(pixels, greys[rows])) for rows in batches)

    centres = samples[:CLUSTERS]
    for _ in range(ROUNDS):
        clusters = hd.nearest(samples, centres)
        centres = hd.update(space.empty(CLUSTERS), samples, index=clusters)
    return sum(np.bincount(y[clusters == k]).max(initial=0) for k in range(CLUSTERS)) / len(y)


if __name__ == "__main__":
    space = hd.Space(10_000)
    print(f"accuracy {accuracy(space, *data()):.1%}")
    print(space.report())
