"""Logs and texts in tables: where windows lie, and what a split keeps apart."""

import csv
import io
import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import pytest

from rvhd.errors import RvhdError
from rvhd.learn import DataOptions, Dataset, cut_windows, load_dataset, load_samples
from rvhd.learn.data.dataset import checksums
from rvhd.learn.sampling import validation_split

ROW = np.arange(600)
#: Three subjects make two gestures each. The signal is the row's number, which finds it again.
LOG = {
    "time": 10 * ROW,
    "subject": np.repeat(["ann", "bob", "cy"], 200),
    "signal": ROW,
    "gesture": np.tile(np.repeat(["fist", "wave"], 100), 3),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(columns, order=slice(None), **options):
        rows = np.array([[*map(str, row)] for row in zip(*columns.values(), strict=True)], object)
        text = io.StringIO()
        csv.writer(text).writerows([columns, *rows[order]])
        (tmp_path / "data.csv").write_bytes(text.getvalue().encode())
        numeric = ["signal"] if "signal" in columns else []
        return load_dataset("data.csv", DataOptions(numeric=numeric, **options))

    return load


def rows_of(*parts):
    return np.array([window[:, 0] for part in parts for window in part], int)


def without(*names):
    return {name: column for name, column in LOG.items() if name not in names}


@pytest.mark.parametrize("step", [1, 7, 20])
@pytest.mark.parametrize(
    "options", [{}, {"split": "time"}, {"split": "time", "split_seed": 3}, {"split": "subject"}]
)
def test_no_row_is_on_both_sides_of_a_test_or_a_validation(load, step, options):
    data = load(LOG, window_length=10, window_step=step, **options)
    assert not np.isin(rows_of(data.x_train), rows_of(data.x_test)).any()
    assert set(data.y_train) == set(data.y_test) == {0, 1}
    kept, held = validation_split(data.x_train, data.y_train, 0.2, 0)
    assert not np.isin(rows_of(data.x_train[kept]), rows_of(data.x_train[held])).any()


def test_a_random_split_of_windows_leaves_out_those_that_overlap(load):
    data = load(LOG, window_length=10, split="random")
    assert not np.isin(rows_of(data.x_train), rows_of(data.x_test)).any()
    with pytest.raises(RvhdError, match="overlaps a test window"):
        load(LOG, window_length=80, window_step=1, split="random")


def test_the_default_split_is_by_subject_or_else_by_time(load):
    data = load(LOG, window_length=10)
    tested, trained = ({*LOG["subject"][rows_of(x)].flat} for x in (data.x_test, data.x_train))
    assert len(tested) == 1 and len(trained - tested) == 2 and data.x_train.shape[1] == 1
    data = load(without("subject"), window_length=10, window_step=10)
    assert {*rows_of(data.x_test).flat} == {*range(440, 500), *range(540, 600)}


def test_subjects_with_one_class_each_are_tested_in_every_class():
    subjects = ROW // 60
    data = Dataset.split(*cut_windows(ROW, subjects % 2, 10, subjects=subjects))
    assert len({*data.x_test.subjects}) == 2 and {*data.y_test} == {0, 1}


def test_single_rows_of_a_log_are_not_split_at_random(load):
    assert load(LOG).split_by == "subject" and load(LOG).x_train.shape[1] == 1
    assert {*load(without("subject")).x_test.flat} == {*range(440, 500), *range(540, 600)}
    noise = np.random.default_rng(0).normal(size=600)
    assert load({"a": noise.cumsum(), "gesture": LOG["gesture"]}).split_by == "time"
    assert load({"a": noise, "gesture": LOG["gesture"]}).split_by == "random"
    assert load({"a": np.sort(noise), "gesture": LOG["gesture"]}).split_by == "random"
    assert load(LOG, split="random").split_by == "random"


def roles(data):
    return {column.name: column.role for column in data.schema.columns}


@pytest.mark.parametrize("window", [10, None])
@pytest.mark.parametrize("who", [LOG["subject"], np.repeat([31, 7, 19], 200)])
def test_a_subject_is_found_under_any_name(load, who, window):
    data = load({"who": who} | without("subject"), window_length=window)
    assert roles(data)["who"] == "subject" and data.split_by == "subject"


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (np.repeat([4, 1, 5, 9, 2, 6], 100), "recording"),
        (np.repeat([21, 24, 22, 25], 150), "number"),  # a slow measurement
        (np.repeat([1, 2, 3, 1, 3, 2], 100), "number"),  # a state that comes back
        (np.repeat([0, 1], 300), "number"),  # a switch
    ],
)
def test_only_what_tells_recordings_apart_is_left_out(load, values, role):
    assert roles(load({"v": values} | without("subject"), window_length=10))["v"] == role


@pytest.mark.parametrize("split", [None, "random"])
@pytest.mark.parametrize("prefix", ["", "P"])
def test_a_table_that_is_no_log_keeps_a_patient_on_one_side(load, prefix, split):
    patient = np.random.default_rng(0).permutation(ROW // 3)
    columns = {"patient": [f"{prefix}{n}" for n in patient], "signal": patient, "ill": patient % 2}
    data = load(columns, split=split)
    assert data.x_train.shape[1] == 1 and data.split_by == (split or "subject")
    assert not any("a log" in note for note in data.notes)
    if not split:
        assert not np.isin(data.x_train, data.x_test).any()
        kept, held = validation_split(data.x_train, data.y_train, 0.2, 0, data.grouping)
        assert not np.isin(data.x_train[kept], data.x_train[held]).any()


@pytest.mark.parametrize("grades", [ROW // 300, np.random.default_rng(1).random(600) < 0.04])
def test_an_ordinary_table_keeps_its_columns(load, grades):
    random = np.random.default_rng(0)
    columns = {
        "date": stamps(86400 * random.permutation(600), "%Y-%m-%d"),
        "subject": random.choice(["art", "law", "maths"], 600),
        "series": random.choice(["x", "y"], 600),
        "user": random.integers(0, 90, 600) / 10,
        "grade": grades,
    }
    data = load(columns)
    assert data.split_by == "random" and data.x_train.shape[1] == 6


@pytest.mark.parametrize("window", [10, None])
def test_training_on_tests_a_subject_whom_the_model_has_not_met(load, window):
    data = load(LOG, window_length=window)
    met, unmet = data.subjects[0][0], data.subjects[1][0]
    is_met = data.subjects[0] == met
    learned = np.r_[checksums(data.x_train[is_met]), checksums(data.x_test[:1])]
    further = data.after(learned)
    assert {*further.subjects[1]} == {"ann", "bob", "cy"} - {met, unmet}
    assert {*further.subjects[0]} == {met, unmet} and len(further.x_test) == len(data.x_test)


def test_a_subject_in_the_last_column_is_not_the_label(load):
    data = load(without("subject") | {"subject": LOG["subject"]})
    assert list(data.classes) == ["fist", "wave"] and data.split_by == "subject"


def test_a_class_that_no_test_subject_has_is_named(load):
    data = load(LOG | {"gesture": np.where(ROW < 50, "point", LOG["gesture"])}, window_length=10)
    assert "no test sample has the label 'point'" in data.notes


def stamps(seconds, form):
    start = datetime(2024, 2, 1, 12, 57)
    return [(start + timedelta(seconds=int(second))).strftime(form) for second in seconds]


PAUSED = ROW + 40 * (ROW >= 55)
BREAKS = {
    "a pause": {"time": PAUSED},
    "one lost row": {"time": 0.02 * (ROW + (ROW >= 55))},
    "a pause among jitter": {"time": 10 * PAUSED + np.random.default_rng(0).integers(0, 4, 600)},
    "a restart": {"time": np.where(ROW >= 55, ROW - 55, ROW)},
    "ISO dates": {"time": stamps(PAUSED, "%Y-%m-%dT%H:%M:%S")},
    "other dates": {"time": stamps(ROW + 86400 * (ROW >= 55), "%d/%m/%Y %H:%M:%S")},
    "times of day": {"time": stamps(PAUSED, "%I:%M:%S %p")},
    "a recording": {"Trial no": ROW >= 55},
    "a subject": {"user_id": np.where(ROW >= 55, 7, 3)},
    "a subject named once": {"person": ["ann", *[""] * 54, "bob", *[""] * 544]},
}


@pytest.mark.parametrize("columns", BREAKS.values(), ids=BREAKS)
def test_no_window_straddles_a_break_or_two_labels(load, columns):
    log = columns | without("time", "subject")
    data = load(log, window_length=10, window_step=10, split="time")
    starts = [*range(0, 50, 10), *range(55, 90, 10), *range(100, 600, 10)]
    assert sorted(rows_of(data.x_train, data.x_test)[:, 0]) == starts
    predicted = rows_of(load_samples("data.csv", data.schema).x)
    assert list(predicted[:, 0]) == [*range(0, 50, 10), *range(55, 591, 10)]


def test_a_row_without_a_label_ends_a_window(load):
    log = LOG | {"gesture": np.where(ROW == 55, "", LOG["gesture"])}
    data = load(log, window_length=10, window_step=1)
    rows = rows_of(data.x_train, data.x_test)
    assert (np.diff(rows) == 1).all() and 55 not in rows and 54 in rows


ORDERS = {
    "newest first": ROW[::-1],
    "subjects in turns": ROW.reshape(3, -1).T.ravel(),
    "subjects in bursts": ROW.reshape(3, -1, 5).swapaxes(0, 1).ravel(),
    "late rows": np.argsort(ROW + 3.5 * (ROW % 10 == 2)),
    "shuffled": np.random.default_rng(0).permutation(600),
}


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
def test_single_rows_are_split_by_time_in_any_order(load, order):
    data = load(without("subject"), ORDERS[order])
    assert {*data.x_test.flat} == {*range(440, 500), *range(540, 600)}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_rows_are_put_in_the_order_of_time(load, order):
    plain, data = (load(LOG, rows, window_length=10) for rows in (ROW, order))
    np.testing.assert_equal(rows_of(data.x_test), rows_of(plain.x_test))
    samples = load_samples("data.csv", data.schema)
    np.testing.assert_equal(order[samples.covered_rows], rows_of(samples.x)[:, [0, -1]])


def test_windows_at_every_row_take_no_more_memory_than_the_log():
    x = np.zeros((100_000, 8))
    tracemalloc.start()
    data = Dataset.split(*cut_windows(x, np.arange(len(x)) // 50_000, 500, 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(data.x_train) > 70_000 and peak < 4 * x.nbytes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window_length": 101}, "no window of 101 rows; the longest stretch .* has 100"),
        ({"window_length": 0}, "length is from 1"),
        ({"window_length": 5, "window_step": 0}, "step is a whole number"),
        ({"window_step": 5}, "need windows"),
        ({"window_length": 5, "max_gap": 9}, "the longest stretch .* has 1 "),
        ({"split": "subject"}, "name it with --subject"),
        ({"subject": "gesture", "label": "gesture"}, "both label and subject"),
    ],
)
def test_what_cannot_be_cut_or_split_is_refused(load, options, words):
    with pytest.raises(RvhdError, match=words):
        load(without("subject"), **options)


TEXTS = ["", 'say "hi", then\n# go, on\n"now", ok', "長い " * 50_000, "NA", "12", "a;b\tc|d\x1fe"]
TEXTS += [f"plain words, number {number}" for number in range(24)]
LABELS = ["ham", "spam"] * 15


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"message": TEXTS, "kind": LABELS}, {}),
        ({"kind": LABELS, "message": TEXTS}, {}),
        ({"id": range(30), "message": TEXTS, "kind": LABELS}, {}),
        ({"size": [*map(len, TEXTS)], "kind": LABELS, "comment": TEXTS}, {"text": "comment"}),
    ],
)
def test_a_column_of_text_is_read_whole(load, columns, options):
    data = load(columns, **options)
    found = [text.tobytes().decode() for part in (data.x_train, data.x_test) for text in part]
    assert sorted(found) == sorted(" ".join(text.lower().split()) for text in TEXTS)
    assert list(data.classes) == ["ham", "spam"]


@pytest.mark.parametrize(
    "saved",
    ["Report,\n,\nmessage,kind\n{}", "```csv\nmessage,kind\n{}```\n", "message,kind,\n{}"],
)
def test_the_header_is_found_above_texts(tmp_path, saved):
    end = ",\n" if "kind," in saved else "\n"
    rows = "".join(f"some words and {n},{label}{end}" for n, label in enumerate(LABELS))
    (tmp_path / "t.csv").write_text(saved.format(rows))
    data = load_dataset(tmp_path / "t.csv")
    assert data.schema.names == ["message", "kind"] and len(data.x_train) + len(data.x_test) == 30


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("new.txt", 'a, b\n\n"c"; d\n'),
        ("new.csv", 'Message\na, b\n\n"""c""; d"\n\n'),
        ("new.csv", '"a,\nb"\n""\n"""c""; d"\n'),
        ("new.csv", 'id,message\n1,"a, b"\n2,\n3,"""c""; d"\n'),
    ],
)
def test_texts_to_predict_may_be_a_plain_list(load, tmp_path, name, saved):
    schema = load({"message": TEXTS, "kind": LABELS}).schema
    (tmp_path / name).write_text(saved)
    assert [text.tobytes() for text in load_samples(name, schema).x] == [b"a, b", b"", b'"c"; d']


def test_sentences_that_repeat_are_texts_and_stay_on_one_side(load):
    data = load({"message": TEXTS[6:] * 5, "kind": LABELS[6:] * 5})
    kept, held = validation_split(data.x_train, data.y_train, 0.2, 0)
    parts = data.x_train[kept], data.x_train[held], data.x_test
    assert [len({text.tobytes() for text in part}) for part in parts] == [16, 4, 4]


@pytest.mark.parametrize("fifth", ["and on it goes", 'it ends here"'])
def test_a_quote_in_plain_tsv_is_a_character(tmp_path, fifth):
    texts = [*TEXTS[6:9], '"it starts here', fifth, *TEXTS[11:]]
    rows = (f"{label}\t{text}\n" for label, text in zip(LABELS, texts, strict=False))
    (tmp_path / "t.tsv").write_text("".join(rows))
    samples = load_samples(tmp_path / "t.tsv", load_dataset(tmp_path / "t.tsv").schema)
    assert [text.tobytes().decode() for text in samples.x] == texts


def test_several_columns_of_text_need_a_choice(load):
    with pytest.raises(RvhdError, match="give --text title or --text body"):
        load({"title": TEXTS, "body": TEXTS, "kind": LABELS})
