import datetime
import gzip
import re
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from openpyxl import Workbook

from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.learn import DataOptions, load_dataset

ARFF = r"""% Fruit, as Weka writes it
@RELATION 'some fruit'
@attribute class {apple, 'kiwi, gold'} % what it is
@attribute	'body mass'	INTEGER
@attribute grade {1,2,3}
@attribute picked date "yyyy-MM-dd HH:mm"
@attribute who string
@data
apple, 1.5, 2, "2024-03-01 10:00", 'Ann\'s 5%'
% a pause
'kiwi, gold',?,3,"2024-03-02 10:00",Bo % late
{1 4, 3 "2024-03-03 10:00", 4 Cy}
{0 'kiwi, gold', 2 2, 3 "2024-03-04 10:00", 4 Di}
"""


def whole(path, **options):
    return load_dataset(path, DataOptions(test=path, **options))


@pytest.mark.parametrize("name", ["a.arff", "a.ARFF.gz", "a.txt"])
def test_arff(tmp_path, name):
    contents = ARFF.replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / name).write_bytes(gzip.compress(contents) if "gz" in name else contents)
    data = whole(tmp_path / name)
    assert data.schema.names == ["class", "body mass", "grade", "picked", "who"]
    assert data.classes[data.y_test].tolist() == ["apple", "kiwi, gold"] * 2
    assert data.x_test.tolist() == [[1.5, 0, 1, 0], [1.5, 0, 0, 1], [4, 1, 0, 0], [0, 0, 1, 0]]
    assert any(":11: column 'body mass' has no value" in note for note in data.notes)


def test_declared_values_are_never_merged(tmp_path):
    path = tmp_path / "a.arff"
    rows = "1.5,hid\n" * 20 + "2.5,hId\n3.5,null\n"
    path.write_text("@relation r\n@attribute x real\n@attribute w {hid,hId,null}\n@data\n" + rows)
    data = whole(path)
    assert data.classes[data.y_test].tolist() == ["hid"] * 20 + ["hId", "null"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("apple, 1.5", "pear, 1.5", ":9: is not valid ARFF: Data value pear not found"),
        ("apple, 1.5", "apple, heavy", ":9: is not valid ARFF"),
        ("apple, 1.5", "apple", ":9: is not valid ARFF"),
        ("{1 4,", "{9 4,", ":12: is not valid ARFF"),
        ("{1,2,3}", "{" + "1," * 60 + "a b}", ":5: is not valid ARFF"),
        ("{1,2,3}", "relational", ":5: is not valid ARFF"),
        ("@attribute who string", "@attribute", ":7: is not valid ARFF"),
        ("@data", "", ":13: is not valid ARFF"),
    ],
)
def test_bad_arff_is_named(tmp_path, old, new, message):
    (tmp_path / "a.arff").write_text(ARFF.replace(old, new))
    with pytest.raises(RvhdError, match=re.escape("a.arff" + message)):
        load_dataset(tmp_path / "a.arff")


def test_sparse_rows_past_the_limit_are_refused_before_they_are_filled_in(tmp_path, monkeypatch):
    monkeypatch.setattr("rvhd.learn.data.tables.numbers.MAX_VALUES", 24)
    (tmp_path / "a.arff").write_text(ARFF + "{never read}")
    with pytest.raises(RvhdError, match="5 rows of 5 features are more than the limit"):
        load_dataset(tmp_path / "a.arff")


X = [[1.234 + row, row * row % 7] for row in range(8)]
KINDS = ["apple", "kiwi"] * 4
TABLE = [["picked", "mass", "spots", "kind"]]
TABLE += [[datetime.date(2024, 3, 1 + i), *X[i], KINDS[i]] for i in range(8)]
SHEET = "xl/worksheets/sheet1.xml"


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[SHEET], count = re.subn(old, new, parts[SHEET], count=1)
    assert count
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": TABLE},
        {"data": [["Orchard survey"], [], *TABLE, ["Total", 9, 9], [], ["Source: a tree"]]},
        {"data": [[], *([None, None, *row] for row in TABLE)]},
        {"data": [[*map(str, row)] for row in TABLE]},
        {"about": [["Read me"], ["Picked in March"]], "hidden": TABLE[:4], "data": TABLE, "x": []},
    ],
    ids=["plain", "title and totals", "margins", "numbers as text", "other sheets"],
)
def test_workbooks(tmp_path, sheets):
    data = whole(workbook(tmp_path / "a.xlsx", **sheets))
    assert data.schema.names == TABLE[0]
    np.testing.assert_equal((data.x_test, data.classes[data.y_test]), (X, KINDS))


def test_a_formula_gives_its_saved_result(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[*TABLE, [None, "=B2*2", 1, "kiwi"]])
    with pytest.raises(RvhdError, match="the formula in B10 has no result"):
        whole(path)
    rewrite(path, rb"</f><v ?/>|</f><v></v>", b"</f><v>2.468</v>")
    rewrite(path, rb'<dimension ref="[^"]*"', b'<dimension ref="A1"')
    assert whole(path).x_test[-1].tolist() == [2.468, 1]


def test_one_of_several_tables_is_chosen_by_name(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=TABLE, new=TABLE[:3])
    with pytest.raises(RvhdError, match=r"holds several tables; give --sheet .* 'old', 'new'"):
        whole(path, sheet="old")
    with pytest.raises(RvhdError, match="has no sheet 'older'"):
        whole(path, sheet="older")
    data = whole(path, sheet="old", test_sheet="new")
    assert (data.x_train.tolist(), data.x_test.tolist()) == (X, X[:2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"<sheetData>", lambda found: found[0] + b" " * 20_000_000, "unpacks to more than 10 MB"),
        (b"</sheetData>", b"", "is not an Excel workbook, or a damaged one"),
        (b'<row r="9"', b'<row r="2000000000"', "has cells far"),
        (b'<c r="D9"', b'<c r="XFD9"', "has cells far"),
    ],
    ids=["bomb", "damaged", "far down", "far right"],
)
def test_bad_workbooks_are_refused(tmp_path, monkeypatch, old, new, message):
    monkeypatch.setattr("rvhd.learn.data.formats.MAX_SHEET_ROWS", 1000)
    path = workbook(tmp_path / "a.xlsx", data=TABLE + TABLE[1:] * 2)
    rewrite(path, old, new)
    with pytest.raises(RvhdError, match=message):
        load_dataset(path)


def test_a_model_from_one_format_predicts_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [[i * i % 5 + 50.5 * (i % 2), ("hid", "hId")[i % 2]] for i in range(20)]
    workbook("a.xlsx", old=[["f1", "word"], *rows], new=[["f1"], [52]])
    header = "@relation r\n@attribute word string\n@attribute f1 real\n@data\n"
    (tmp_path / "a.arff").write_text(header + "hid,1\n" * 9 + "hId,52\n")

    def run(command):
        return CliRunner().invoke(main, command.split(), catch_exceptions=False).stdout

    run("train a.xlsx --dim 256 --save a.rvhd")
    assert run("predict a.rvhd a.arff").endswith("9,hid,hid\n10,hId,hId\n")
    assert run("predict a.rvhd a.xlsx --sheet new") == "row,prediction\n1,hId\n"
