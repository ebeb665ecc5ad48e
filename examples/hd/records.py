"""Record encoding: each of a digit's 64 pixels is a key, and its grey level the value."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from rvhd import hd

CLASSES = 10
GREYS = 17
PASSES = 5
BATCH = 100


def data():
    x, y = load_digits(return_X_y=True)
    return train_test_split(x.astype(int), y, test_size=0.25, random_state=0)


def accuracy(space, x_train, x_test, y_train, y_test):
    pixels, greys = space.random(x_train.shape[1]), space.level(GREYS)

    def encode(x):
        batches = (x[start : start + BATCH] for start in range(0, len(x), BATCH))
        return hd.cat(hd.normalize(hd.hash_table(pixels, greys[rows])) for rows in batches)

    samples = encode(x_train)
    classes = hd.update(space.empty(CLASSES), samples, index=y_train)
    for _ in range(PASSES):  # move each mistake to its own class, and away from the wrong one
        for start in range(0, len(samples), BATCH):
            batch, labels = samples[start : start + BATCH], y_train[start : start + BATCH]
            guesses = hd.nearest(batch, classes)
            wrong = guesses != labels
            hd.update(classes, batch[wrong], weight=2, index=labels[wrong])
            hd.update(classes, batch[wrong], weight=-2, index=guesses[wrong])
    return (hd.nearest(encode(x_test), classes) == y_test).mean()


if __name__ == "__main__":
    space = hd.Space(10_000)
    print(f"accuracy {accuracy(space, *data()):.1%}")
    print(space.report())
