"""The algorithms of examples/hd in torchhd's MAP model. Prints their accuracies for each seed."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import torchhd

DIM = 10_000


def encoded(x, encode):
    return torch.cat([torchhd.normalize(encode(rows)) for rows in x.split(4)])


def records_of(x, greys):
    keys, values = torchhd.random(x.shape[1], DIM), torchhd.level(greys, DIM)
    return encoded(x, lambda rows: torchhd.hash_table(keys, values[rows]))


def sums(samples, labels, count):
    return torchhd.empty(count, DIM).index_add_(0, labels, samples)


def nearest(samples, classes):
    return torchhd.cosine_similarity(samples, classes).argmax(-1)


def share(is_right):
    return is_right.double().mean().item()


def records(given, x_train, x_test, y_train, y_test):
    samples, tests = records_of(torch.cat([x_train, x_test]), given.GREYS).split(len(x_train))
    classes = sums(samples, y_train, given.CLASSES)
    for _ in range(given.PASSES):
        for batch, labels in zip(
            samples.split(given.BATCH), y_train.split(given.BATCH), strict=True
        ):
            guesses = nearest(batch, classes)
            wrong = guesses != labels
            classes.index_add_(0, labels[wrong], batch[wrong], alpha=2)
            classes.index_add_(0, guesses[wrong], batch[wrong], alpha=-2)
    return share(nearest(tests, classes) == y_test)


def gestures(given, x_train, x_test, y_train, y_test):
    channels, levels = torchhd.random(given.CHANNELS, DIM), torchhd.level(given.LEVELS, DIM)

    def encode(windows):
        moments = torchhd.normalize(torchhd.hash_table(channels, levels[windows]))
        return torchhd.ngrams(moments, given.N)

    classes = sums(encoded(x_train, encode), y_train, given.GESTURES)
    return share(nearest(encoded(x_test, encode), classes) == y_test)


def languages(given, x_train, x_test, y_train, y_test):
    letters = torchhd.random(given.LETTERS, DIM)

    def encode(texts):
        return torchhd.ngrams(letters[texts], 3)

    profiles = sums(encoded(x_train, encode), y_train, len(given.NAMES))
    return share(nearest(encoded(x_test, encode), profiles) == y_test)


def clustering(given, x, y):
    samples = records_of(x, given.GREYS)
    centres = samples[: given.CLUSTERS]
    for _ in range(given.ROUNDS):
        clusters = nearest(samples, centres)
        centres = sums(samples, clusters, given.CLUSTERS)
    return sum(y[clusters == k].bincount().max().item() for k in clusters.unique()) / len(y)


torch.set_num_threads(1)
results = {}
for example in (records, gestures, languages, clustering):
    with np.load(Path(sys.argv[1]) / f"{example.__name__}.npz") as saved:
        settings = SimpleNamespace(**json.loads(saved["settings"].item()))
        data = [torch.from_numpy(saved[name]) for name in sorted(saved) if name != "settings"]
    results[example.__name__] = []
    for seed in range(int(sys.argv[2])):
        torch.manual_seed(seed)
        results[example.__name__].append(example(settings, *data))
print(json.dumps(results))
