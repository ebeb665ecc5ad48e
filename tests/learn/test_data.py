import re

import numpy as np
import pytest

from rvhd.errors import RvhdError
from rvhd.learn import Dataset, load_dataset

X = np.arange(120.0).reshape(30, 4)
Y = np.arange(30) % 3
CLEAN = {"x_train": X, "y_train": Y, "x_test": X[:6], "y_test": Y[:6]}
NAMES = np.array(["ant", "bee", "cat"])


def load(folder, arrays):
    np.savez_compressed(folder / "data.npz", **arrays)
    return load_dataset(folder / "data.npz")


@pytest.mark.parametrize(
    "arrays",
    [
        {**CLEAN, "notes": np.array([{}])},
        {name.capitalize(): array for name, array in CLEAN.items()},
        {**CLEAN, "x_train": X.reshape(30, 2, 2).astype(np.uint8)},
        {**CLEAN, "x_train": np.asfortranarray(X).astype(">f2")},
        {**CLEAN, "x_train": X.astype(str)},
        {**CLEAN, "y_train": Y[:, None] * 1.0},
        {**CLEAN, "y_train": np.eye(3)[Y], "y_test": np.eye(3)[Y[:6]]},
        {**CLEAN, "y_train": Y * 10 - 5, "y_test": Y[:6] * 10 - 5},
        {**CLEAN, "y_train": NAMES[Y], "y_test": NAMES[Y[:6]].astype(bytes)},
    ],
)
def test_ways_of_saving_give_the_same_data(tmp_path, arrays):
    data = load(tmp_path, arrays)
    np.testing.assert_equal({name: getattr(data, name) for name in CLEAN}, CLEAN)


@pytest.mark.parametrize("arrays", [{"X": X, "y": Y}, {"x_train": X, "y_train": Y}])
def test_unsplit_data_spares_a_fifth_of_each_class(tmp_path, arrays):
    data = load(tmp_path, arrays)
    assert list(np.bincount(data.y_test)) == [2, 2, 2]
    assert sorted([*data.x_train[:, 0], *data.x_test[:, 0]]) == list(X[:, 0])


def test_a_class_seen_only_in_testing_matches_no_prediction():
    assert list(Dataset.from_arrays(X, Y, X[:2], [2, 9]).y_test) == [2, -1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_test": np.where(X == 7, -np.inf, X)[:6].astype("f4")}, "x_test[1, 3] is -inf"),
        ({"y_train": np.where(Y == 2, np.nan, Y)}, "y_train[2] is nan"),
        ({"x_train": np.full((30, 4), "red")}, "x_train is not a table of numbers"),
        ({"x_train": X * 1j}, "x_train holds complex128"),
        ({"x_train": X.astype(object)}, "it holds Python objects"),
        ({"x_test": X[:0], "y_test": Y[:0]}, "x_test has no samples"),
        ({"y_train": Y[1:]}, "x_train has 30 rows and y_train has 29"),
        ({"x_test": X[:6, 1:]}, "x_train has 4 features and x_test has 3"),
        ({"y_train": np.ones((30, 2))}, "y_train needs one label for each sample"),
        ({"y_train": Y * 0}, "every training label is 0"),
        ({"y_train": np.arange(30) / 7}, "are measurements, not classes"),
        ({"y_test": NAMES[Y[:6]]}, "share no class; they start with 'ant' and 0"),
        ({"y_test": None}, "it holds 'x_train', 'y_train', 'x_test'"),
    ],
)
def test_bad_arrays_are_named(tmp_path, changes, message):
    arrays = {name: array for name, array in {**CLEAN, **changes}.items() if array is not None}
    with pytest.raises(RvhdError, match=f"data.npz: .*{re.escape(message)}"):
        load(tmp_path, arrays)


def test_missing_and_damaged_files_are_named(tmp_path):
    path = tmp_path / "data.npz"
    with pytest.raises(RvhdError, match="cannot read: No such file"):
        load_dataset(path)
    load(tmp_path, CLEAN)
    whole = path.read_bytes()
    for damaged in (b"", b"1,2,3\n", whole[:-40], whole[:90] + bytes(40) + whole[130:]):
        path.write_bytes(damaged)
        with pytest.raises(RvhdError, match=r"data\.npz: "):
            load_dataset(path)
