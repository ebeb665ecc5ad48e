"""Classes are recorded one after another, so a clock beside noise would give them away."""

import numpy as np
import pytest

from rvhd.errors import RvhdError
from rvhd.learn import DataOptions, Model, Settings, load_dataset, load_samples, train

N = 300
random = np.random.default_rng(0)
ROW = np.arange(N)
LABELS = np.array(["rest", "wave", "punch"])[ROW * 3 // N]
NOISE = random.normal(size=N).round(2)
JITTERED = random.integers(4, 7, N).cumsum()
AT_RANDOM = random.exponential(size=N).cumsum().round(4)
SHUFFLED = random.permutation(N)


@pytest.fixture
def load(tmp_path):
    def load(name, values, labels=LABELS, order=ROW, first=False, **options):
        columns = [values, NOISE, labels] if first else [NOISE, values, labels]
        header = f"{name},noise,kind\n" if first else f"noise,{name},kind\n"
        rows = (",".join(str(column[row]) for column in columns) + "\n" for row in order)
        (tmp_path / "log.csv").write_text((header if name else "") + "".join(rows))
        return load_dataset(tmp_path / "log.csv", DataOptions(**options))

    return load


def assert_left_out(data):
    assert sorted([*data.x_train.flat, *data.x_test.flat]) == sorted(NOISE)
    assert any(note.startswith("left out as") for note in data.notes)


CLOCKS = {
    "jittered": JITTERED,
    "fractions": (ROW * 0.02 + random.normal(0, 0.003, N)).round(4),
    "irregular": random.integers(1, 10, N).cumsum(),
    "descending": 9000 - JITTERED,
    "repeats": ROW * 2 // 5,
    "gaps": JITTERED + ROW // 37 * 5000,
    "restarts": np.concatenate([np.arange(length) for length in (40, 60, 100, 25, 75)]),
    "wraps": JITTERED % 256,
    "missing": np.where(ROW % 50, JITTERED.astype(str), ""),
    "unit": [f"{value} ms" for value in JITTERED],
    "epoch seconds": 1.7e9 + AT_RANDOM,
    "epoch milliseconds": (1.7e12 + 1000 * AT_RANDOM).astype(int),
    "day as digits": 20240301 + ROW // 100,
    "ISO": [f"2024-03-01T12:00:{row // 30:02}Z" for row in ROW],
    "time of day": [f"9:{row // 30:02}:00" for row in ROW],
    "month": [f"2024-{row // 30 + 1:02}" for row in ROW],
}


@pytest.mark.parametrize("name", ["v", ""])
@pytest.mark.parametrize("values", CLOCKS.values(), ids=CLOCKS)
def test_a_clock_is_left_out_under_any_name(load, name, values):
    assert_left_out(load(name, values))


@pytest.mark.parametrize("order", [ROW, SHUFFLED], ids=["in order", "shuffled"])
@pytest.mark.parametrize("values", [JITTERED, AT_RANDOM, AT_RANDOM + ROW // 100 * 9000])
@pytest.mark.parametrize("name", ["t", "Time (ms)", "sensorTimestamp", "created_at", "frame_no"])
def test_a_name_tells_what_the_values_may_not(load, name, values, order):
    assert_left_out(load(name, values, order=order))


def test_other_signs_of_a_clock(load):
    assert_left_out(load("v", JITTERED, order=SHUFFLED))
    assert_left_out(load("v", 1.7e9 + AT_RANDOM, order=SHUFFLED))
    assert_left_out(load("v", AT_RANDOM, labels=ROW // 25 % 3))
    assert_left_out(load("", AT_RANDOM, first=True))
    assert_left_out(load("recording_id", ROW // 50))


MEASUREMENTS = {
    "normal": ("v", np.sort(random.normal(size=N))),
    "uniform": ("v", np.sort(random.uniform(size=N))),
    "nameless": ("", np.sort(random.normal(size=N))),
    "descending": ("v", -np.sort(random.lognormal(size=N))),
    "rounded": ("v", np.sort(random.normal(5, 1, N)).round(1)),
    "whole": ("v", np.sort(random.integers(0, N, N))),
    "sorted in each class": ("v", np.sort(random.normal(size=(3, 100))).ravel()),
    "smooth": ("v", np.sin(ROW / 9)),
    "levels": ("v", ROW % 5),
    "duration": ("reaction_time", np.sort(random.lognormal(size=N))),
    "duration named time": ("time", random.lognormal(size=N)),
    "of an epoch": ("epoch_power", random.normal(size=N)),
    "hour": ("hour", ROW % 24),
    "set in steps": ("dose", ROW // 10),
    "temperature": ("T", np.sort(random.normal(size=N))),
}


@pytest.mark.parametrize(("name", "values"), MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_a_measurement_stays(load, name, values):
    data = load(name, values, first=True)
    assert sorted([*data.x_train[:, 0], *data.x_test[:, 0]]) == sorted(values)


def test_the_user_is_told_and_has_the_last_word(load, tmp_path):
    data = load("time", JITTERED)
    assert "clocks or counters" in data.notes[1] and data.notes[1].endswith("'time'")
    samples = load_samples(tmp_path / "log.csv", data.schema)
    assert samples.identifiers == {"time": [*map(str, JITTERED)]}
    assert load("time", JITTERED, numeric=["time"]).x_train.shape[1] == 2
    assert "the rows are in their order" in load("v", np.sort(NOISE)).notes[1]
    with pytest.raises(RvhdError, match="no column is left to learn from"):
        load("time", JITTERED, ignore=["noise"])


def test_a_clock_in_an_array_has_no_effect_on_the_model(tmp_path):
    path = tmp_path / "log.npz"
    np.savez(path, x=np.c_[NOISE, JITTERED], y=LABELS)
    data = load_dataset(path)
    assert data.notes[0].endswith("(--numeric keeps one): column 2")
    model = Model.of(train(data, Settings(256, 1)))
    with_clock, without = (
        model.predict(np.c_[NOISE, clock]).labels for clock in (JITTERED, 0 * ROW)
    )
    np.testing.assert_equal(with_clock, without)
    assert load_dataset(path, DataOptions(numeric=[2])).x_train[:, 1].all()
