import csv
import io
import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_blobs

from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.learn import Dataset, Model, Settings, load_dataset, load_samples, train
from rvhd.learn.data.archives import read_npz
from rvhd.learn.neural import NetworkSettings, train_network
from rvhd.learn.onlinehd.reference import OnlineHDReference
from rvhd.learn.onlinehd.settings import MODEL_BITS

OLD_MODELS = Path(__file__).parent / "models"
X, Y = make_blobs(120, 5, centers=4, cluster_std=3, random_state=0)
DATA = Dataset.split(X, np.array(["a", "b", "c", "d"])[Y])
QUICK = Settings(dim=300, epochs=1, bandwidth=0.5)


def rvhd(*arguments, status=0):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(name, labels=("a", "b", "c", "d"), rows=slice(None)):
    lines = [[f"r{i}", *x, labels[y]] for i, (x, y) in enumerate(zip(X.tolist(), Y, strict=True))]
    with open(name, "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([["who", *"pqrst", "kind"], *lines[rows]])


@pytest.mark.parametrize(
    "settings",
    [
        *(replace(QUICK, bits=bits) for bits in MODEL_BITS),
        replace(QUICK, encoder="gaussian", rule="paper", seed=2**64 - 1),
        NetworkSettings(hidden=8, epochs=1),
        NetworkSettings(hidden=0, epochs=1),
    ],
)
def test_a_saved_model_predicts_as_it_did_and_trains_on(settings):
    result = train(DATA, settings)
    Model.of(result).save("m.rvhd")
    model = Model.load("m.rvhd")
    prediction = model.predict(DATA.x_test)
    assert prediction.matches_numpy
    assert prediction.labels.tolist() == result.predictions.tolist()
    tested = result.run.phases["inference"]
    # `predict` may go without the second scratch memory, which adds conflicts to these alone.
    may_wait = ()
    if getattr(settings, "encoder", None) == "hadamard":
        may_wait = "hv.copy.b", "hv.hadamard.h", "hv.lookup.h"
    assert prediction.report.instructions == tested.instructions
    for name, cost in prediction.report.by_instruction.items():
        assert cost.cycles == tested.by_instruction[name].cycles or name in may_wait
    as_in_training = model.classifier.predict(DATA.x_test, as_in_training=True).report
    assert as_in_training.cycles == tested.cycles
    further = model.train_on(DATA)
    assert further.matches_numpy
    assert further.run.learned.differences(result.run.learned)
    assert not further.run.learned.differences(Model.of(result).train_on(DATA).run.learned)


@pytest.mark.parametrize("path", sorted(OLD_MODELS.rglob("*.rvhd")), ids=lambda path: path.name)
def test_stored_models_still_predict_the_same(path):
    """Never make these files again: they stand for those that users have.

    Those in long/ have several parts, and probes on which a race and full scoring disagree.
    """
    model = Model.load(path)
    samples = load_samples(path.with_name("probe.csv"), model.schema)
    expected = json.loads(path.with_name("predictions.json").read_text())[path.name]
    assert "".join(model.predict(samples.x).labels) == expected


def test_predicting_holds_only_what_inference_needs():
    x = np.random.default_rng(0).random((52, 617))
    data = Dataset.from_arrays(x, np.arange(52) % 26, x[:2], [0, 1])
    result = train(data, Settings(epochs=0, bandwidth=1), check=False)
    prediction = Model.of(result).predict(x[:2])
    assert prediction.matches_numpy and list(prediction.labels) == list(result.predictions)
    sizes = prediction.report.to_json()
    assert sizes["memory_bytes"] + sizes["scratch_bytes"] <= 72 << 10


def test_training_on_adds_a_class_and_keeps_the_others():
    model = Model.of(train(Dataset.split(X[Y > 0], Y[Y > 0]), Settings(dim=1024)))
    new = (Y == 0) | (np.arange(len(Y)) < 30)
    later = Model.of(model.train_on(Dataset.from_arrays(X[new], Y[new], X, Y)))
    assert later.classes.tolist() == [1, 2, 3, 0]
    assert all(np.mean(later.predict(X[k == Y]).labels == k) > 0.75 for k in range(4))
    with pytest.raises(RvhdError, match="needs a few samples of '2', '3' too, since a new class"):
        model.train_on(Dataset.split(X[Y < 2], Y[Y < 2]))


def test_classes_that_only_the_model_knows_still_count_in_testing():
    model = Model.of(train(Dataset.split(X, Y), QUICK))
    result = model.train_on(Dataset.from_arrays(X[Y < 2], Y[Y < 2], X, Y))
    assert result.accuracy == np.mean(result.predictions == Y) > 0.85


def test_a_network_needs_its_own_classes_and_all_of_them():
    model = Model.of(train_network(Dataset.split(X[Y < 3], Y[Y < 3]), NetworkSettings(8, 0)))
    with pytest.raises(RvhdError, match="needs a few samples of '2' too"):
        model.train_on(Dataset.split(X[Y < 2], Y[Y < 2]))
    with pytest.raises(RvhdError, match="has no output for the class 3"):
        model.train_on(Dataset.split(X, Y))


def test_bit_errors_are_not_saved():
    clean, damaged = (train(DATA, replace(QUICK, bits=16, bit_error_rate=r)) for r in (0, 0.2))
    np.testing.assert_equal(*(Model.of(r).classifier.to_arrays() for r in (clean, damaged)))


@pytest.mark.parametrize(
    "options", ["--dim 256 --bits 4 --seed 3", "--model mlp", "--model softmax"]
)
def test_the_commands(options):
    write_table("train.csv", rows=slice(80))
    write_table("test.csv", rows=slice(80, None))
    common = "train", "train.csv", "--test", "test.csv", "--epochs", 1, "--save", "m.rvhd"
    rvhd(*common, *options.split(), "--json", "first.json")
    rvhd(*common, "--resume", "m.rvhd", "--json", "train.json")
    outcome = rvhd("predict", "m.rvhd", "test.csv", "--json", "predict.json")
    first, trained, predicted = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("first", "train", "predict")
    )
    assert (first["bits"], first["seed"]) == (trained["bits"], trained["seed"])
    rows = list(csv.DictReader(io.StringIO(outcome.stdout)))
    assert [row["who"] for row in rows] == [f"r{i}" for i in range(80, 120)]
    right = np.mean([row["label"] == row["prediction"] for row in rows])
    assert right == predicted["accuracy"] == trained["accuracy"] > 0.8


@pytest.fixture
def saved():
    write_table("data.csv")
    rvhd("train", "data.csv", "--dim", 256, "--epochs", 0, "--save", "m.rvhd")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train data.csv --resume m.rvhd --dim 512", "was built with dim 256, not 512"),
        ("train data.csv --resume m.rvhd --model mlp", "for another kind of model"),
        ("train data.csv --model mlp --method softmax", "mlp and --method softmax disagree"),
        ("train digits --resume m.rvhd", "takes rows of 5 features, not 64"),
        ("train data.csv --save data.csv", "is an input"),
        ("train data.csv --resume m.rvhd --json m.rvhd", "is an input"),
        ("predict m.rvhd data.csv -o m.rvhd", "is an input"),
        ("predict m.rvhd absent.csv --json data.csv", ".csv names another format"),
        ("export m.rvhd absent.csv -o data.csv", ".csv names another format"),
        ("predict m.rvhd digits", "has 64 features, but training had 5"),
        ("predict data.csv m.rvhd", "data.csv: not a model from rvhd train --save"),
        ("export m.rvhd data.csv -o data.csv", "is an input"),
    ],
)
def test_mistakes_are_named_and_change_no_file(saved, arguments, message):
    files = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = CliRunner().invoke(main, arguments.split(), catch_exceptions=False)
    assert outcome.exit_code and message in outcome.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


def test_a_difference_from_numpy_fails_and_saves_nothing(saved, monkeypatch):
    monkeypatch.setattr(OnlineHDReference, "predict", lambda self, s: np.zeros(len(s.rows), int))
    assert "FAILED" in rvhd("predict", "m.rvhd", "data.csv", status=1).stderr
    rvhd("train", "data.csv", "--resume", "m.rvhd", "--save", "new.rvhd", status=1)
    assert not Path("new.rvhd").exists()


def test_predictions_stay_text_in_a_spreadsheet():
    write_table("data.csv", ["=1+1", "-1", "@é\x1bc", "a;+A1"])
    rvhd("train", "data.csv", "--dim", 256, "--epochs", 0, "--save", "m.rvhd")
    rvhd("predict", "m.rvhd", "data.csv", "-o", "out.tsv")
    with open("out.tsv", encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    for column in ("label", "prediction"):
        assert {row[column] for row in rows} == {"'=1+1", "-1", "'@é\\x1bc", "a;'+A1"}


def test_missing_values_are_filled_as_in_training():
    x = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    result = train(Dataset.from_arrays(x, Y, x, Y), QUICK)
    assert result.accuracy > 0.8
    assert Model.of(result).predict(x).labels.tolist() == result.predictions.tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rvhd_model_format": 3}, "has format 3, and this rvhd reads up to 2"),
        ({"rvhd_model_format": None}, "is not a model"),
        ({"counters": None}, "lacks or misnames 'counters'"),
        ({"counters": np.zeros((3, 9), np.int16)}, "counters must be"),
        ({"classes": np.array([{}] * 3)}, "holds Python objects"),
        ({"classes": ["a", "a", "b"]}, "classes must be different"),
        ({"bits": 3}, "bits must be"),
        ({"scaling_bandwidth": np.nan}, "bandwidth must be"),
        ({"scaling_weight": np.full(5, np.inf)}, "scaling_weight must be 5 finite numbers"),
        ({"columns": b"[" * 100_000}, "is damaged"),
    ],
)
def test_a_damaged_model_is_named(changes, message):
    arrays = dict(np.load(OLD_MODELS / "hadamard-8.rvhd")) | changes
    np.savez("m.npz", **{name: value for name, value in arrays.items() if value is not None})
    with pytest.raises(RvhdError, match=f"^m.npz: .*{re.escape(message)}"):
        Model.load("m.npz")


@pytest.mark.parametrize("name", ["hadamard-32.rvhd", "mlp.rvhd"])
def test_no_member_of_the_wrong_shape_type_or_range_gets_past_loading(name):
    whole = dict(np.load(OLD_MODELS / name))
    not_unicode = np.array([65, 1 << 30, 66], "<u4").view("<U1")
    for key, good in whole.items():
        wrong = [
            [[1.5, 2]],
            good[None],
            np.full(good.shape, 1j),
            not_unicode,
            not_unicode[1:2].reshape(()),
        ]
        if key != "scaling_name":
            wrong.append(np.full(good.shape, np.nan))
        if good.ndim and key != "samples":
            wrong.append(good[1:])
        if good.dtype.kind in "if" and not key.startswith(("masters", "biases", "samples")):
            wrong.append(np.full_like(good, -(2**30) if good.dtype.kind == "i" else -np.inf))
        for value in wrong:
            np.savez("m.npz", **whole | {key: value})
            with pytest.raises(RvhdError, match=r"^m\.npz: "):
                Model.load("m.npz")


@pytest.mark.parametrize("packing", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_a_damaged_byte_of_an_archive_never_changes_the_data(packing):
    x, y = np.tile(X, (10, 3)), np.tile(Y, 10)
    with zipfile.ZipFile("d.npz", "w", packing) as archive:
        for name, array in (("x.npy", x), ("y.npy", y)):
            with archive.open(name, "w") as stream:
                np.save(stream, array)
    whole, refused = Path("d.npz").read_bytes(), 0
    for place in range(-130, 130):
        damaged = bytearray(whole)
        damaged[place] ^= 1
        Path("d.npz").write_bytes(damaged)
        try:
            np.testing.assert_equal(read_npz("d.npz", sorted).get("x", x), x)
        except RvhdError:
            refused += 1
    assert refused > 130


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--method mlp", {"model": "mlp"}),
        ("--model softmax --method softmax --share 0.5", {"model": "softmax", "trained_on": 48}),
        ("--model naive-single", {"method": "naive-single"}),
        ("--method naive-single --model onlinehd", {"method": "naive-single"}),
    ],
)
def test_model_and_method_take_the_same_names(options, expected):
    write_table("data.csv")
    rvhd("train", "data.csv", "--epochs", 0, "--json", "r.json", *options.split())
    assert expected.items() <= json.loads(Path("r.json").read_text()).items()


@pytest.mark.parametrize("options", ["--dim 64", "--model softmax"])
def test_a_model_is_not_tested_on_what_it_learned_before(options):
    learned = set()
    for size, more in ((50, options), (90, "--resume m.rvhd"), (120, "--resume m.rvhd")):
        write_table("data.csv", rows=slice(size))
        data = load_dataset("data.csv")
        fresh = {*data.x_test[:, 0]} - learned
        outcome = rvhd("train", "data.csv", "--epochs", 0, "--save", "m.rvhd", *more.split())
        assert f" of {len(fresh)})" in outcome.stdout
        assert ("so they are for training" in outcome.stderr) == (size > 50)
        learned |= {*data.x_train[:, 0]}


def test_training_on_keeps_the_same_split_and_any_given_test_samples():
    twins = Dataset.split(X.round(-1), Y)
    assert len(Model.of(train(twins, QUICK)).train_on(twins).predictions) == len(twins.y_test)
    model = Model.of(train(Dataset.from_arrays(X, Y, X + 1, Y), QUICK))
    assert len(model.train_on(Dataset.from_arrays(X, Y, X, Y)).predictions) == len(Y)
    with pytest.raises(RvhdError, match="has learned from every sample that would test it"):
        model.train_on(Dataset.split(X, Y))


def test_training_on_fills_gaps_as_predicting_does():
    model, x = Model.of(train(Dataset.split(X + 100, Y), QUICK)), X + 100
    x[:, 2] = np.nan
    data = model.train_on(Dataset.split(x, Y)).data
    assert {*data.x_train[:, 2], *data.x_test[:, 2]} == {model.fill[2]}
