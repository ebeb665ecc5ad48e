"""Gestures from windows of a five-channel sensor: a record for each moment, and their n-grams."""

import numpy as np

from rvhd import hd

GESTURES = 6
CHANNELS = 5
WINDOW = 32
LEVELS = 16
N = 3
BATCH = 20


def data():
    """Each gesture is a noisy wave on every channel. A window starts anywhere in it."""
    random = np.random.default_rng(0)
    speeds = random.uniform(0.3, 0.9, (GESTURES, 1, 1))
    phases = random.uniform(0, 2 * np.pi, (GESTURES, 1, CHANNELS))
    y = np.arange(900) % GESTURES
    times = random.uniform(0, 100, (len(y), 1, 1)) + np.arange(WINDOW)[:, None]
    signal = np.sin(speeds[y] * times + phases[y]) + random.normal(
        0, 0.9, (len(y), WINDOW, CHANNELS)
    )
    x = np.digitize(signal, np.linspace(-2, 2, LEVELS - 1))
    return x[:600], x[600:], y[:600], y[600:]


def accuracy(space, x_train, x_test, y_train, y_test):
    channels, levels = space.random(CHANNELS), space.level(LEVELS)

    def encode_batch(windows):
        moments = hd.normalize(hd.hash_table(channels, levels[windows]))  # (windows, WINDOW, dim)
        return hd.normalize(hd.ngrams(moments, N))

    def encode(x):
        return hd.cat(encode_batch(x[start : start + BATCH]) for start in range(0, len(x), BATCH))

    classes = hd.update(space.empty(GESTURES), encode(x_train), index=y_train)
    return (hd.nearest(encode(x_test), classes) == y_test).mean()


if __name__ == "__main__":
    space = hd.Space(10_000)
    print(f"accuracy {accuracy(space, *data()):.1%}")
    print(space.report())
