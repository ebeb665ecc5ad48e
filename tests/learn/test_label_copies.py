"""Beside pure noise, a column that repeats the label would give a perfect, false accuracy."""

import numpy as np
import pytest

from rvhd.learn import DataOptions, load_dataset, load_samples

ROW = np.arange(300)
CLASS = ROW // 50 % 3
NAMES = np.array(["rest", "wave", "punch"])
NOISE = np.random.default_rng(0).normal(size=len(ROW)).round(2)
SMALL = ROW[::25]


@pytest.fixture
def load(tmp_path):
    def load(columns, rows=ROW, **options):
        columns = {**columns, "activity": NAMES[CLASS]}
        lines = [",".join(str(values[row]) for values in columns.values()) for row in rows]
        (tmp_path / "data.csv").write_text("\n".join([",".join(columns), *lines]))
        return load_dataset(tmp_path / "data.csv", DataOptions(**options))

    return load


def features(data):
    return [column.name for column in data.schema.columns if column.features]


NAMED = {
    "number": {"activity_id": CLASS + 1},
    "words": {"ActivityName": np.array(["Ruhe", "Winken", "Schlag"])[CLASS]},
    "encoded": {"label_encoded": CLASS},
    "one indicator": {"is_wave": CLASS == 1},
    "dummies": {f"activity_{name}": (NAMES[CLASS] == name) * 1 for name in NAMES},
}
UNNAMED = {
    "codes": {"v": np.array([7.5, -1, 40])[CLASS]},
    "letters": {"v": np.array(["R", "W", "P"])[CLASS]},
    "empty cells": {"v": np.where(ROW % 9, CLASS.astype(str), "")},
    "empty for a class": {"v": np.array(["", "W", "P"])[CLASS]},
    "a slip": {"v": np.where(ROW == 3, 2, CLASS)},
    "one-hot": {"u": (CLASS == 0) * 1, "v": (CLASS == 1) * 1},
}
LOOSE = {
    "lagging": {"activity_id": np.roll(CLASS, 1)},
    "finer": {"activity_id": 2 * CLASS + ROW % 2},
}
COPIES = NAMED | UNNAMED | LOOSE


@pytest.mark.parametrize("options", [{}, {"window_length": 8, "split": "time"}], ids=str)
@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_is_left_out_of_rows_and_windows(load, copy, options):
    data = load({"noise": NOISE, **copy}, **options)
    assert features(data) == ["noise"]
    assert any(note.startswith("left out as the label in another form") for note in data.notes)


@pytest.mark.parametrize("copy", NAMED.values(), ids=NAMED)
def test_a_name_shows_a_copy_in_a_small_table(load, copy):
    assert features(load({"noise": NOISE, **copy}, SMALL)) == ["noise"]


@pytest.mark.parametrize("name", ["legs", "activity_level", "y"])
def test_a_feature_may_match_the_classes_of_a_small_table(load, name):
    assert features(load({name: 2 * CLASS, "noise": NOISE}, SMALL)) == [name, "noise"]


@pytest.mark.parametrize(
    "values",
    [CLASS == 1, CLASS + NOISE / 100, np.where(ROW % 20, CLASS, 1)],
    ids=["marks one class", "measured", "mostly right"],
)
def test_a_good_feature_of_a_long_table_is_kept(load, values):
    assert features(load({"v": values, "noise": NOISE})) == ["v", "noise"]


def test_a_copy_is_kept_if_asked_for_or_alone(load):
    assert features(load({"v": CLASS, "noise": NOISE}, numeric=["v"])) == ["v", "noise"]
    assert features(load({"v": CLASS})) == ["v"]


@pytest.mark.parametrize("rows", [ROW, SMALL], ids=["long", "small"])
def test_a_copy_does_not_take_the_place_of_a_text(load, rows):
    texts = [f"this is message number {row}" for row in ROW]
    assert features(load({"message": texts, "v": CLASS}, rows)) == ["message"]


def test_new_rows_need_no_copy(load, tmp_path):
    schema = load({"noise": NOISE, "activity_id": CLASS}).schema
    (tmp_path / "new.csv").write_text("noise\n0.5\n1.5\n")
    assert load_samples(tmp_path / "new.csv", schema).x.tolist() == [[0.5], [1.5]]


def test_a_copy_in_an_array_is_blanked(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.c_[NOISE, CLASS + 1], y=NAMES[CLASS])
    assert load_dataset(tmp_path / "data.npz").x_train.any(axis=0).tolist() == [True, False]


def test_the_numbers_of_many_classes_do_not_take_the_place_of_single_words(tmp_path):
    lines = (f"w{row}x,{row // 25},{'abcdefghijkl'[row // 25]}\n" for row in ROW)
    (tmp_path / "words.csv").write_text("word,v,language\n" + "".join(lines))
    assert features(load_dataset(tmp_path / "words.csv")) == ["word"]
