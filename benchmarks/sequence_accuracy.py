"""The accuracy and cycles of windows and texts, beside scikit-learn on the same split.

Run `python -m benchmarks.sequence_accuracy`. The signals are generated. The texts are the messages
of this machine's translation catalogues, so their figures depend on what is installed.
"""

import gettext
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from rvhd.learn import Dataset, as_texts, cut_windows, train
from rvhd.learn.data.dataset import Array
from rvhd.learn.data.spans import Spans, plain_text

SEED = 7
SUBJECTS = 10
GESTURES = 6
CHANNELS = 4
ROWS = 400
WINDOW = 32
LANGUAGES = "de fr es it pt nl sv da pl cs ru uk bg el ja zh_CN ko vi tr fi"
CATALOGUES = Path("/usr/share/locale")


def signals(are_waves: bool) -> Dataset:
    """Gestures are noisy waves, or differ only in how strong each channel's noise is."""
    random, parts = np.random.default_rng(SEED), []
    speeds = random.uniform(0.3, 0.9, (GESTURES, 1, 1))
    phases = random.uniform(0, 2 * np.pi, (GESTURES, 1, CHANNELS))
    strengths = random.uniform(0.5, 1.5, (GESTURES, 1, CHANNELS))
    for _ in range(SUBJECTS):
        times = np.arange(ROWS)[:, None] * random.uniform(0.9, 1.1)
        noise = random.normal(size=(GESTURES, ROWS, CHANNELS))
        x = np.sin(speeds * times + phases) + 0.7 * noise if are_waves else strengths * noise
        parts.append(x * random.uniform(0.8, 1.2, CHANNELS) + random.normal(0, 0.15, CHANNELS))
    subjects, y = np.divmod(np.arange(SUBJECTS * GESTURES).repeat(ROWS), GESTURES)
    log = np.reshape(parts, (-1, CHANNELS))
    name = "waves" if are_waves else "noise"
    return Dataset.split(*cut_windows(log, y, WINDOW, subjects=subjects), name)


def messages(language: str) -> Iterator[tuple[str, str]]:
    """Each program's translated messages of 30 to 200 characters."""
    for path in sorted(CATALOGUES.glob(f"{language}/LC_MESSAGES/*.mo")):
        with path.open("rb") as stream, suppress(ValueError, IndexError, OSError):
            for key, text in vars(gettext.GNUTranslations(stream))["_catalog"].items():
                if key and key != text and 30 <= len(text) <= 200 and "iso_" not in path.stem:
                    yield plain_text(text).decode(), path.stem


def texts(name: str, labels: dict[str, str], each: int) -> Dataset:
    everything, y = np.array([*labels], object), np.array([*labels.values()])
    order = np.random.default_rng(SEED).permutation(len(y))
    chosen = np.concatenate([order[y[order] == label][:each] for label in np.unique(y)])
    return Dataset.split(as_texts(everything[chosen]), y[chosen], name)


def statistics(windows: Spans) -> Array:
    """Each channel's mean and likeness to the row before, and the channels' covariances."""
    x = np.array([*windows])
    centred = x - x.mean(axis=1, keepdims=True)
    covariances = np.einsum("wti,wtj->wij", centred, centred).reshape(len(x), -1)
    return np.hstack([x.mean(axis=1), (centred[:, 1:] * centred[:, :-1]).mean(axis=1), covariances])


def conventional_accuracy(data: Dataset) -> float:
    parts = data.x_train, data.x_test
    if data.x_train.window:
        known, new = map(statistics, parts)
        model = RandomForestClassifier(random_state=0)
    else:
        known, new = (np.array([text.tobytes().decode() for text in part]) for part in parts)
        model = make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(3, 3)), LinearSVC())
    return float(model.fit(known, data.y_train).score(new, data.y_test))


def main() -> None:
    languages = {text: code for code in LANGUAGES.split() for text, _ in messages(code)}
    german = dict(messages("de"))
    largest = dict(Counter(german.values()).most_common(6))
    programs = {text: program for text, program in german.items() if program in largest}
    sets = [signals(True), signals(False), texts("languages", languages, 250)]
    for data in [*sets, texts("programs", programs, 500)]:
        result = train(data, baseline=True)
        assert result.matches_numpy and result.baseline
        unit, scalar = (run.phases["inference"].cycles for run in (result.run, result.baseline))
        tested = len(data.y_test)
        print(
            f"{data.name}: {len(data.y_train):,} + {tested:,} samples; {result.accuracy:.1%} "
            f"against {conventional_accuracy(data):.1%}; {unit / tested:,.0f} cycles a sample, or "
            f"{scalar / tested:,.0f} in RV32IM"
        )


if __name__ == "__main__":
    main()
