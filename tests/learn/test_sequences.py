"""Windows and texts as models: their encoders, their files, and the commands."""

import csv
import io
import unicodedata

import numpy as np
import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.learn import (
    Dataset,
    Hardware,
    Model,
    Settings,
    TextSettings,
    WindowSettings,
    as_texts,
    cut_windows,
    train,
)
from rvhd.learn.neural.settings import NetworkSettings
from rvhd.learn.sequences import model as sequence_models

ALPHABETS = {"greek": "αβγδεζ", "kana": "あいうえお🙂", "latin": "abcdé"}


def rvhd(*arguments):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome


def waves(channels=2, rows=200):
    """Every class has the same values, and only their order tells them apart."""
    random, y = np.random.default_rng(0), np.repeat(["slow", "fast", "wild"], rows)
    turns = np.cumsum(np.repeat([0.2, 1.2, 2.9], rows))[:, None] + np.arange(channels)
    return np.sin(turns) + random.normal(0, 0.1, turns.shape), y


def sentences(count=20):
    random = np.random.default_rng(0)
    labels = [*ALPHABETS] * count
    return ["".join(random.choice([*ALPHABETS[label], " "], 25)) for label in labels], labels


@pytest.fixture(scope="module")
def gestures():
    return train(Dataset.split(*cut_windows(*waves(), 20, 5)), Settings(dim=1024, epochs=2))


@pytest.fixture(scope="module")
def languages():
    texts, labels = sentences()
    return train(Dataset.split(as_texts(texts), labels), Settings(dim=1024, epochs=2))


def test_order_alone_tells_windows_apart(gestures):
    assert gestures.matches_numpy and gestures.accuracy == 1
    assert {"hv.bind.p", "hv.permute.p", "hv.bundle.p"} <= set(gestures.run.total.by_instruction)


@pytest.mark.parametrize("bits", [4, pytest.param(1, marks=pytest.mark.slow)])
def test_strength_alone_tells_windows_apart(bits):
    y = np.arange(3).repeat(800)
    x = 3.0**y * np.random.default_rng(0).normal(size=len(y))
    data = Dataset.split(*cut_windows(x, y, 32), share=0.5)
    assert train(data, Settings(dim=1024, epochs=2, bits=bits), check=False).accuracy > 0.95


def test_any_script_trains(languages):
    assert languages.matches_numpy and languages.accuracy == 1
    assert "ngram_profile" in languages.run.total.by_function


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("channels", "length", "given"),
    [
        (4, 40, {"dim": 1100, "validation": 0.2, "bit_error_rate": 0.01}),
        slow(1, 3, {"dim": 33, "bits": 1, "levels": 2}),
        slow(2, 34, {"dim": 2049, "bits": 2, "levels": 256}),
        slow(5, 70, {"dim": 100, "bits": 8, "ngram": 1}),
        slow(9, 20, {"dim": 1025, "bits": 16, "ngram": 16}),
        slow(300, 4, {"dim": 64, "bits": 32, "ngram": 2}),
    ],
)
def test_both_kernels_encode_windows_as_numpy_does(channels, length, given):
    data = Dataset.split(*cut_windows(*waves(channels, 6 * length), length))
    assert train(data, WindowSettings(epochs=1, **given), baseline=True).matches_numpy


@pytest.mark.parametrize(
    "given",
    [{"dim": 100, "ngram": 4}, slow({"dim": 1025, "bits": 1}), slow({"dim": 64, "bits": 8})],
)
def test_both_kernels_encode_empty_and_saturating_texts_as_numpy_does(given):
    texts = ["", "a", "a" * 33_000 + "b" * 32_800, "\0\ud800é", None]
    data = Dataset.from_arrays(as_texts(texts), [0, 1, 0, 1, 0], as_texts(["", "ab"]), [0, 1])
    assert train(data, TextSettings(epochs=1, **given), baseline=True).matches_numpy


def test_encoding_again_at_every_visit_gives_the_same_model(gestures, monkeypatch):
    monkeypatch.setattr(sequence_models, "MAX_KEPT_BYTES", 0)
    again = train(gestures.data, gestures.settings, check=False, floating=True)
    assert not again.run.learned.differences(gestures.run.learned)
    assert again.run.training.cycles > gestures.run.training.cycles and again.float_accuracy == 1


def test_the_range_of_the_levels_comes_from_the_training_windows():
    x, y = waves()
    x[160:200] += 1000
    data = Dataset.split(*cut_windows(x, y, 20, 1))
    scaling = sequence_models.WindowClassifier.untrained(data, WindowSettings(), None).scaling
    assert data.x_test.compacted().values.max() > 1000 and scaling.high.max() < 2


@pytest.mark.slow
def test_the_rows_of_a_log_do_not_validate_their_neighbours():
    """Each spell of 20 rows has its own place, so only a neighbour could give its class away."""
    spell = np.arange(2000) // 20
    x = np.random.default_rng(0).normal(size=(100, 8))[spell]
    settings = Settings(dim=1024, epochs=2, validation=0.25, bandwidth=2)
    results = (train(Dataset.split(x, spell % 2, by=by), settings) for by in ("time", "random"))
    by_time, at_random = (max(result.run.learned.validation) for result in results)
    assert by_time < 0.8 and at_random > 0.95


def test_a_saved_model_takes_a_log_or_its_windows(gestures, tmp_path):
    Model.of(gestures).save(tmp_path / "m.rvhd")
    model, x = Model.load(tmp_path / "m.rvhd"), waves()[0]
    np.testing.assert_equal(model.predict(gestures.data.x_test).labels, gestures.predictions)
    x[7, 0] = np.nan
    of_log = model.predict(x[:30])
    assert of_log.matches_numpy and list(of_log.labels) == ["slow"] * 3
    assert list(model.predict([x[:20], x[200:220]]).labels) == ["slow", "fast"]
    with pytest.raises(RvhdError, match="takes windows of 20 rows and 2 channels, not 10 and 2"):
        model.predict([x[:10]])


def test_case_spacing_and_accents_make_no_difference(languages, tmp_path):
    Model.of(languages).save(tmp_path / "m.rvhd")
    model = Model.load(tmp_path / "m.rvhd")
    plain, other = model.rows(["éa b", unicodedata.normalize("NFD", " ÉA\n\xa0B")])
    assert plain.tobytes() == other.tobytes() == " éa b ".encode()
    assert list(model.predict(["ΑΒΓΔ", "うえお"]).labels) == ["greek", "kana"]
    with pytest.raises(RvhdError, match="list of strings"):
        model.predict("abc")


def test_training_on_tests_no_row_that_was_learned_before(gestures):
    x, y = waves()
    recut = Dataset.split(*cut_windows(x, y, 20, 1), share=0.6)
    further = Model.of(gestures).train_on(recut, Settings(dim=1024, epochs=0))
    data = further.data
    assert further.matches_numpy and 0 < len(data.x_test) < len(recut.x_test)
    assert not (data.x_test.covered() & gestures.data.x_train.covered()).any()
    assert not (data.x_test.covered() & data.x_train.covered()).any()
    assert Model.of(further).schema.window.step == 1


def test_training_on_takes_in_a_new_class_of_text(languages):
    texts, labels = sentences(30)
    texts += [f"жзи {'клм' * n}" for n in range(10)]
    further = Model.of(languages).train_on(Dataset.split(as_texts(texts), labels + ["ru"] * 10))
    assert further.matches_numpy and further.accuracy == 1 and "ru" in further.predictions


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (NetworkSettings(), "windows need OnlineHD"),
        (TextSettings(), "windows need OnlineHD"),
        (Settings(encoder="gaussian"), "leave the encoder out"),
        (Settings(bandwidth=1), "without a bandwidth"),
        (WindowSettings(ngram=6), "a window of 5 rows holds no 6-gram"),
    ],
)
def test_settings_that_do_not_suit_windows_are_refused(settings, words):
    with pytest.raises(RvhdError, match=words):
        train(Dataset.split(*cut_windows(*waves(), 5)), settings, Hardware())


def test_the_commands_on_a_log(tmp_path):
    x, y = waves()
    rows = [f"{4 * t},{a:.3f},{b:.3f},{y[t]}" for t, (a, b) in enumerate(x)]
    log, new, model = tmp_path / "log.csv", tmp_path / "new.csv", tmp_path / "m.rvhd"
    log.write_text("\n".join(["time,a,b,gesture", *rows]))
    new.write_text("\n".join(["time,a,b,gesture", *rows[180:220], *rows[400:425]]))
    options = "--window-length", 20, "--dim", 1024, "--epochs", 2, "--save", model
    assert "20 rows at a step of 10" in rvhd("train", log, *options).stdout
    assert "100.00%" in rvhd("train", log, "--resume", model, "--epochs", 0).stdout
    found = list(csv.reader(io.StringIO(rvhd("predict", model, new).stdout)))
    assert found[0] == ["window", "first_row", "last_row", "time", "label", "prediction"]
    assert found[1] == ["1", "1", "20", "720", "slow", "slow"]
    assert found[2][:5] == ["2", "11", "30", "760", ""]
    assert found[3] == ["3", "21", "40", "800", "fast", "fast"]
    assert found[4:] == [["4", "41", "60", "1600", "wild", "wild"]]
