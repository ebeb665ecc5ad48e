"""Language recognition: a text is the sum of its trigrams, and a language the sum of its texts."""

import numpy as np

from rvhd import hd

NAMES = ["Alpha", "Beta", "Gamma", "Delta", "Epsilon", "Zeta"]
LETTERS = 27
LENGTH = 100
BATCH = 50


def data():
    """Made-up languages, each with its own chances for the letter that follows another."""
    random = np.random.default_rng(0)
    shared = random.dirichlet(np.full(LETTERS, 0.2), LETTERS)
    own = random.dirichlet(np.full(LETTERS, 0.2), (len(NAMES), LETTERS))
    chances = (0.7 * shared + 0.3 * own).cumsum(axis=-1)
    y = np.arange(1800) % len(NAMES)
    x = np.zeros((len(y), LENGTH), int)
    for i in range(1, LENGTH):
        x[:, i] = (chances[y, x[:, i - 1]] > random.random((len(y), 1))).argmax(axis=1)
    return x[:1200], x[1200:], y[:1200], y[1200:]


def accuracy(space, x_train, x_test, y_train, y_test):
    letters = space.random(LETTERS)

    def encode(x):
        batches = (x[start : start + BATCH] for start in range(0, len(x), BATCH))
        return hd.cat(hd.normalize(hd.ngrams(letters[texts], n=3)) for texts in batches)

    profiles = hd.update(space.empty(len(NAMES)), encode(x_train), index=y_train)
    languages = hd.ItemMemory(profiles, NAMES)
    return np.mean(np.array(NAMES)[y_test] == languages.nearest(encode(x_test)))


if __name__ == "__main__":
    space = hd.Space(10_000)
    print(f"accuracy {accuracy(space, *data()):.1%}")
    print(space.report())
