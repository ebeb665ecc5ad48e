import gzip
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.errors import RvhdError
from rvhd.learn import DataOptions, Dataset, load_dataset, load_samples
from rvhd.learn.data import formats
from rvhd.learn.data.tables import numbers
from rvhd.learn.data.tables.cells import number

random = np.random.default_rng(0)
X = np.round(random.normal(0, [1, 30, 4000], (30, 3)), 2)
Y = np.repeat(["ant", "bee", "écrevisse"], 10)
HEADER = ["body length", "mass", "depth", "kind"]
ROWS = [[*map(str, x), y] for x, y in zip(X.tolist(), Y.tolist(), strict=True)]
EXPECTED = Dataset.split(X, Y)


def text(rows=ROWS, header=HEADER, separator=","):
    return "".join(separator.join(row) + "\n" for row in ([header] if header else []) + rows)


def columns(*order, rows=ROWS, header=HEADER):
    return text([[row[i] for i in order] for row in rows], header and [header[i] for i in order])


def cell(row, column, value, rows=ROWS):
    changed = [list(cells) for cells in rows]
    changed[row][column] = value
    return changed


def written(notation):
    return [[*map(notation, x), y] for x, y in zip(X.tolist(), Y.tolist(), strict=True)]


def before(name, values, header=HEADER):
    rows = [[str(value), *row] for value, row in zip(values, ROWS, strict=True)]
    return text(rows, header and [name, *header])


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(contents, test=None, name="data.csv", **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        if test:
            (tmp_path / "test.csv").write_text(test, "utf-8")
        return load_dataset(name, DataOptions(test=test and "test.csv", **options))

    return load


def assert_clean(data):
    for part in ("x_train", "y_train", "x_test", "y_test", "classes"):
        np.testing.assert_array_equal(getattr(data, part), getattr(EXPECTED, part))


GERMAN = str.maketrans(".,", ",.")
SAVED_AS = {
    "plain": text(),
    "no header": text(header=None),
    "Excel": "\ufeff" + text().replace("\n", "\r\n") + ",,,\r\n",
    "old Mac": text().replace("\n", "\r").rstrip(),
    "tabs": text(separator="\t"),
    "semicolons": text(separator=";"),
    "spaces": text(header=None, separator="   "),
    "spaces and quotes": text(header=['"body length"', *HEADER[1:]], separator=" "),
    "padded": text(separator=" , "),
    "quoted": text([[f'"{c}"' for c in row] for row in ROWS], [f'"{c}"' for c in HEADER], ", "),
    "separator line": "sep=;\n" + text(separator=";"),
    "Markdown": re.sub("(?m)^(.+)$", r"|\1|", text([["---"] * 4, *ROWS], separator="|")),
    "fenced": f"```csv\n{text()}```\n",
    "title": "Insects, 2020\n\n" + text(),
    "padded title": "Insects,,,\n,,,\n" + text(),
    "title and no header": "Insects\n" + text(header=None),
    "groups and units": "Sizes,,Where,\n" + text([["cm", "g", "cm", ""], *ROWS]),
    "comments": '# by "me\n' + text(ROWS[:9]) + "# a pause\n" + text(ROWS[9:], None),
    "NumPy's header": "# " + text(),
    "NumPy's header with spaces": "# a b c d\n" + text(header=None, separator=" "),
    "joined files": text(ROWS[:9]) + text(ROWS[9:]),
    "totals and source": text([*ROWS, ["Total", "1.5", "2.5", ""]]) + "Source: a pond\n",
    "trailing separators": text().replace("\n", ",\n"),
    "trailing separators below the header": text([[*row, ""] for row in ROWS]),
    "numbered columns": text(header=["0", "1", "2", "3"]),
    "wavelengths": text(header=["400", "410.5", "420", "kind"]),
    "decimal commas": text(written(lambda v: str(v).translate(GERMAN)), separator=";"),
    "decimal commas, no header": text(written(lambda v: str(v).translate(GERMAN)), None, ";"),
    "decimal commas, quoted": text(written(lambda v: f'"{v}"'.translate(GERMAN))),
    "decimal commas, spaces": text(written(lambda v: str(v).translate(GERMAN)), None, " "),
    "thousands": text(written(lambda v: f'"{v:,}"')),
    "German thousands": text(written(lambda v: f"{v:,}".translate(GERMAN)), separator=";"),
    "French thousands": text(written(lambda v: f"{v:_}".replace("_", "\u202f"))),
    "accounting": text(written(lambda v: f"(${-v})" if v < 0 else f"${v}")),
    "units": text(written(lambda v: f"{v} cm".replace("-", "\u2212"))),
    "exponents": text(written("{:.10E}".format)),
    "label first": columns(3, 0, 1, 2),
    "label first, no header": columns(3, 0, 1, 2, header=None),
    "label named": columns(0, 3, 1, 2, header=[*HEADER[:3], "Class"]),
    "remarks": text([[*row, "seen"] for row in ROWS], [*HEADER, "Remarks"]),
    "label spellings": text(cell(1, 3, " Ant ", cell(12, 3, "bee."))),
    "detached accent": text(cell(29, 3, unicodedata.normalize("NFD", Y[29]))),
    "row without a label": text([*ROWS[:5], ["1", "2", "3", ""], *ROWS[5:]]),
    "pandas index": before("", range(30)),
    "row numbers": before("n", range(1, 31), None),
    "R's row names": text([[f'"{i + 1}"', *row] for i, row in enumerate(ROWS)]),
    "filtered index": before("", [3 * i + i * i % 3 for i in range(30)]),
    "joined index": before("", [i % 12 for i in range(30)]),
    "index saved again": text(
        [[str(i), str(i + 1), str(7 * i % 31), *row] for i, row in enumerate(ROWS)],
        ["", "X", "Unnamed: 0.1", *HEADER],
    ),
    "identifier": before("PatientId", random.permutation(9000)[:30]),
    "names": before("who", [f"Ann {i}" for i in range(30)]),
    "dates": before("seen", [f"2020-03-0{i // 10 + 1}" for i in range(30)]),
    "empty column": before("spare", [""] * 30),
}


@pytest.mark.parametrize("contents", SAVED_AS.values(), ids=SAVED_AS)
def test_ways_of_saving_give_the_same_data(load, contents):
    assert_clean(load(contents))


@pytest.mark.parametrize(
    ("contents", "options"),
    [
        (gzip.compress(text().encode()), {"name": "data.csv.gz"}),
        (text().encode("cp1252"), {"encoding": "cp1252"}),
        (text(separator="\t").encode("utf-16"), {"encoding": "utf-16"}),
        (text(separator=":"), {"separator": ":"}),
        (text(header=["7", "5", "9", "ant"]), {"header": True}),
        (columns(0, 3, 1, 2), {"label": "KIND"}),
        (columns(0, 3, 1, 2, header=None), {"label": "2"}),
        (columns(0, 1, 3, 2), {"label": -2}),
        (columns(0, 1, 2, 3, 0, 1, header=None), {"ignore": ["5,6"]}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_options_say_what_the_file_does_not(load, contents, options):
    assert_clean(load(contents, **options))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "data.csv: is empty"),
        (text([]), "needs two or more rows"),
        (text().encode("cp1252"), "is not utf-8 text; save it as CSV in UTF-8, or give --encoding"),
        (text(header=None).replace("é", "e").encode("utf-16-le"), "is not utf-8 text"),
        (text(separator=":"), "give --separator"),
        (text(cell(4, 1, "about 5")), ":6: column 'mass': 'about 5' is not a number"),
        (text(cell(0, 1, "5x5"), None), ":1: column 2: '5x5' is not a number"),
        (text(cell(4, 1, "inf")), ":6: column 'mass': 'inf' is infinite"),
        (text(cell(4, 1, "1,5")), ":6: has 5 cells, but most rows have 4"),
        (text(cell(0, 1, "1,5")), ":2: has 5 cells, but most rows have 4"),
        (text()[:-14], ":31: has 3 cells"),
        (text(written(lambda v: str(v).translate(GERMAN))), ":2: has 7 cells, but line 1 has 4"),
        (text(cell(4, 3, '"ant')), ":6: a quote is not closed"),
        (text(cell(4, 1, "9 g", written("{} kg".format))), ":6: column 'mass': '9 g' is not in"),
        (text(cell(4, 1, "1.234", written("{:.0f}".format)), separator=";"), "give --decimal"),
        (text(cell(4, 1, '"1,234"', written("{:.0f}".format))), ":6: column 'mass': '1,234' may"),
        (text(ROWS[:10]), "every training label is 'ant'"),
        (columns(0, 1, 2), "different values, such as"),
        (columns(3, 0, 1, rows=written(lambda v: str(int(v * 100) % 5))), "give --label kind or"),
    ],
    ids=lambda value: value if len(value) < 50 and isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(load, contents, message):
    with pytest.raises(
        RvhdError, match=f"^data.csv.*{re.escape(message.removeprefix('data.csv'))}"
    ):
        load(contents)


def test_an_unknown_column_lists_the_known(load):
    with pytest.raises(RvhdError, match=r"no column 'sort'; .* 1 to 4, or one of 'body length'"):
        load(text(), label="sort")


@pytest.mark.parametrize(("mark", "value"), [(".", 1.234), (",", 1234)])
def test_the_decimal_option_settles_a_doubt(load, mark, value):
    table = text(cell(0, 1, "1.234", written("{:.0f}".format)), separator=";")
    assert load(table, table, decimal=mark).x_train[0, 1] == value


@pytest.mark.parametrize(
    ("written", "value"),
    [("12%", 0.12), ("1,23,456.5", 123456.5), ("1'234", 1234), ("5-", -5), ("\uff15.\uff11", 5.1)],
)
def test_notations(written, value):
    assert number(written).value == value


@pytest.mark.parametrize("written", ["1,2", "1_0", "(5", "1-2", "0x1f", "1.2.3", "2020-03-01"])
def test_what_is_no_number(written):
    assert number(written) is None


@pytest.mark.parametrize("gap", ["", "NA", "?", "#DIV/0!", "nan", "-"])
@pytest.mark.parametrize("header", [HEADER, None])
def test_missing_values_become_the_training_median(load, gap, header):
    table = text(cell(0, 1, gap), header)
    data = load(table, table)
    assert data.x_train[0, 1] == data.x_test[0, 1] == np.median(X[1:, 1])
    assert any(f"data.csv:{2 if header else 1}: column" in note for note in data.notes)


def test_categories_become_a_feature_each(load):
    doors = ["2", "4", "more"] * 10
    data = load(before("doors", doors), before("doors", ["More", "3", *doors[2:]]))
    assert data.x_train[:3, :3].tolist() == np.eye(3).tolist()
    assert data.x_test[:2, :3].tolist() == [[0, 0, 1], [0, 0, 0]]
    assert "test.csv:3: column 'doors' has '3', which is none of the model's" in data.notes[-1]


def test_a_table_of_words_alone(load):
    rows = [[a, b, "yes" if a == "red" else "no"] for a in ("red", "tan") for b in "xyz" * 2]
    for header in (["colour", "shape", "ripe"], None):
        table = text(rows, header)
        assert load(table, table).x_train.shape == (12, 5)


@pytest.mark.parametrize(
    "contents",
    [
        "good,1.5,a\npoor,2.5,b\npoor,3.5,a\naverage,4.5,b\n",
        '#a1,"1.5",a\n#a2,"2,500.5",b\n#a3,3.5,a\n#a4,4.5,b\n',
        "1,2,3,a\n4,5,6,b\n7,8,9,a\n5,5,5,b\n",
        "0,1,2,a\n4,5,6,b\n7,8,9,a\n5,5,5,b\n",
    ],
    ids=["summary", "comment", "from 1", "from 0"],
)
def test_samples_that_resemble_other_rows_are_kept(load, contents):
    assert len(load(contents, contents).x_train) == 4


@pytest.mark.parametrize("row", ["{x},{label}\n", "{label},{x}\n"])
def test_text_labels_above_numeric_ones_are_kept(load, row):
    table = "".join(row.format(x=i * i % 7 + 0.5, label=c) for i, c in enumerate("abab1212"))
    assert len(load(table, table).x_train) == 8


def test_rows_skipped_at_the_top_are_announced(load):
    assert load(SAVED_AS["title"]).notes[0] == "data.csv:4: the data starts here, below other text"
    assert load(text()).notes == ("labels from column 'kind'",)


def test_roles_can_be_set(load):
    assert load(before("id", range(30)), numeric=["id"]).x_train.shape[1] == 4
    assert load(before("zip", [10, 20, 30] * 10), categorical=["zip"]).x_train.shape[1] == 6


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["10", "2.0", "-1"], [-1, 2, 10]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["hid", "hId", "had"], ["hId", "had", "hid"]),
        (["Polish notation", "polish notation", "x"], ["Polish notation", "polish notation", "x"]),
        (["St", "St.", "x"], ["St", "St.", "x"]),
        (["1", "01", "2"], ["01", "1", "2"]),
        (["EU", "NA", "AS"], ["AS", "EU", "NA"]),
        (["None", "NA", "mild"], ["None", "mild"]),
        (["1.000000000000000000e+00", "0.000000000000000000e+00", "1"], [0, 1]),
    ],
)
def test_labels(load, labels, classes):
    rows = [[*row[:3], labels[i % 3]] for i, row in enumerate(ROWS)]
    assert load(text(rows)).classes.tolist() == classes


def labelled(**counts):
    labels = [label for label, count in counts.items() for _ in range(count)]
    return text([[str(i * i % 11), label] for i, label in enumerate(labels)], ["x", "word"])


def merges(data):
    return [note for note in data.notes if " is taken as " in note]


@pytest.mark.parametrize(
    ("counts", "merged"),
    [
        ({"hid": 500, "hId": 5}, False),
        ({"hid": 3, "hId": 2}, False),
        ({"AA": 20, "Aa": 3}, False),
        ({"hid": 12, "hId": 4}, True),
        ({"No": 12, "no": 2}, True),
        ({"1": 10, "1.0": 10}, True),
    ],
)
def test_only_rare_spellings_are_merged(load, counts, merged):
    data = load(labelled(**counts, had=5))
    assert (len(data.classes), len(merges(data))) == ((2, 1) if merged else (3, 0))


def test_every_merge_is_announced(load):
    data = load(labelled(ant=9, bee=9, Ant=2, ANT=1, Bee=1, BEE=1, bEE=1))
    assert len(merges(data)) == 5
    assert (
        merges(data)[0] == "data.csv:20: column 'word': 'Ant' (and 1 more cell) is taken as 'ant'"
    )


def test_a_test_file_is_spelled_as_training_was(load):
    data = load(labelled(hid=9, hId=9, had=9), labelled(hid=20, hId=1, HAD=6))
    assert data.classes[data.y_test].tolist() == ["hid"] * 20 + ["hId"] + ["had"] * 6
    assert len(merges(data)) == 1
    data = load(labelled(hid=9, had=9), labelled(hid=5, hId=5))
    assert data.y_test.tolist() == [1] * 5 + [-1] * 5


def test_categories_are_merged_as_labels_are(load):
    data = load(before("gene", ["Abc", "ABC", "xyz"] * 9 + ["Abc", "ABC", "XYZ"]))
    assert data.schema.columns[0].categories == ("ABC", "Abc", "xyz")
    assert merges(data) == ["data.csv:31: column 'gene': 'XYZ' is taken as 'xyz'"]


@pytest.mark.parametrize(
    "test",
    [
        columns(3, 2, 0, 1),
        columns(2, 1, 0, 3, header=["Body_Length", "MASS ", "depth", "Kind"]),
        before("extra", range(30)),
        text(header=None, separator="\t"),
        text([[*row[:3], row[3].upper() + "."] for row in ROWS]),
    ],
    ids=["order", "spelling", "extra", "no header", "labels"],
)
def test_a_test_file_is_matched_to_the_training_file(load, test):
    data = load(text(), test)
    np.testing.assert_equal((data.x_test, data.y_test), (X, data.y_train))


def test_a_label_unseen_in_training_matches_no_prediction(load):
    assert load(text(), text(cell(1, 3, "wasp")[:2])).y_test.tolist() == [0, -1]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (columns(0, 2, 3), "test.csv: lacks the training column 'mass'"),
        (columns(0, 1, 2), "test.csv: has no labels to test against"),
        (columns(0, 3, header=None), "test.csv: has 2 columns, but training had 3 besides"),
    ],
    ids=["column", "labels", "width"],
)
def test_a_test_file_that_does_not_fit(load, test, message):
    with pytest.raises(RvhdError, match=message):
        load(text(), test)


@pytest.mark.parametrize("header", [HEADER, None])
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 1, 2, 3)])
def test_a_row_or_two_to_predict(load, tmp_path, header, count, order):
    schema = load(before("id", range(30))).schema
    (tmp_path / "new.csv").write_text(columns(*order, rows=ROWS[:count], header=header), "utf-8")
    np.testing.assert_equal(load_samples("new.csv", schema).x, X[:count])


def test_the_split_is_seeded_and_stratified(load):
    first, again, other = (load(text(), split_seed=s, test_share=0.3) for s in (1, 1, 2))
    assert np.bincount(first.y_test).tolist() == np.bincount(other.y_test).tolist() == [3, 3, 3]
    assert first.x_test.tolist() == again.x_test.tolist() != other.x_test.tolist()


def test_blocks_of_plain_and_odd_rows_join_up(load, monkeypatch):
    monkeypatch.setattr(numbers, "_BLOCK_CELLS", 16)
    assert_clean(load(text(cell(17, 2, f'"{X[17, 2]:,} "'.replace("-", "\u2212")))))


def test_a_file_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(formats, "MAX_CHARACTERS", 100)
    with pytest.raises(RvhdError, match="a table holds at most"):
        load(text())


PIECES = [*',;\t "\n#|-', "1", "2.5", "1,000", "a", "id", "class", "NA", "\n1,2,a", "\n3,4,b"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_data_or_a_message(tmp_path, contents):
    path = tmp_path / "any.csv"
    path.write_text(contents)
    try:
        data = load_dataset(path, DataOptions(test=path))
    except RvhdError as error:
        assert str(error).startswith(str(path))
    else:
        assert np.isfinite(data.x_train).all()


def test_a_frequent_word_among_numbers_is_pointed_out(load):
    rows = [[row[0], row[1] if i % 3 else "<0.1", *row[2:]] for i, row in enumerate(ROWS)]
    with pytest.raises(RvhdError, match=r"csv:2: column 'mass': '<0\.1' is not a number"):
        load(text(rows))


def test_a_counting_column_stays_if_it_is_the_only_feature(load):
    data = load(text([[f"r{i}", str(i), y] for i, y in enumerate(Y)], ["id", "x", "kind"]))
    assert sorted([*data.x_train[:, 0], *data.x_test[:, 0]]) == [*range(30)]


def test_fractions_are_no_identifiers_whatever_their_name(load):
    assert load(before("id", -abs(X[:, 0]))).x_train.shape[1] == 4
